"""An answer's claims: its sentences, each with the sources that it cites and what a judge makes of them."""

import re
from collections.abc import Sequence

from ..core.prompts import NOT_ANSWERED
from ..core.records import Claim, Run, Source
from ..core.text import words
from ..runtime.steps import Steps
from .judges import Judging
from .markers import find_markers, prose_of, replaced
from .quotes import holder_of, locator, nearest_sentences
from .references import cited_ids
from .sentences import sentence_spans

_HEADING = re.compile(r"#.*|\*\*[^*.!?]*\*\*|.*[:：][*_]*", re.DOTALL)
_TABLE_RULE = re.compile(r"\s*\|[\s:|-]*-[\s:|-]*\n")
_ITEM_WORDS = 3


def claims_in(answer: str, references: Sequence[str], sources: Sequence[Source]) -> list[Claim]:
    return [claim for *_, claim in located(answer, references, sources)]


def located(answer: str, references: Sequence[str], sources: Sequence[Source]) -> list[tuple[int, int, Claim]]:
    """Each claim with its start and end.

    A sentence with no marker rests on all the answer's references.
    Code, headings and lead-ins claim nothing, but a table's row or a short item is read with the one above it.
    """
    known, declared = {source["id"] for source in sources}, cited_ids(references)
    markers = [marker for marker in find_markers(answer, declared) if known.issuperset(marker.numbers)]
    prose = list(prose_of(answer))
    for marker in markers:
        prose[marker.start : marker.end] = " " * (marker.end - marker.start)
    spans, found = sentence_spans("".join(prose)), list[tuple[int, int, Claim]]()
    every = [number for number in declared if number in known] or [n for marker in markers for n in marker.numbers]
    lead = ""
    for (start, end), (following, _) in zip(spans, [*spans[1:], (len(answer), 0)], strict=False):
        own = [marker for marker in markers if (start if found else 0) <= marker.start < following]
        inside = [marker.moved(-start) for marker in own if start <= marker.start < end]
        text = replaced(answer[start:end], dict.fromkeys(inside, ""))
        is_lead = _HEADING.fullmatch(text) or _TABLE_RULE.match(answer, end)
        is_bare_opening = start == spans[0][0] and len(words(text)) == 1  # Such as "Yes."
        if own or not (is_lead or is_bare_opening or text == NOT_ANSWERED or not words(text)):
            numbers = [number for marker in own for number in marker.numbers] or every
            is_short_item = len(words(text)) <= _ITEM_WORDS and lead.rstrip("*_").endswith((":", "："))
            needs_lead = lead and not is_lead and (text.startswith("|") or is_short_item)
            found.append((start, end, _unchecked(f"{lead} {text}" if needs_lead else text, numbers)))
        lead = text if is_lead else lead if text[0] in "-*+|0123456789" else ""
    bare = replaced(answer, dict.fromkeys(markers, "")).strip()
    return found or [(0, len(answer), _unchecked(bare, every))] * bool(bare)


def _unchecked(text: str, numbers: list[int]) -> Claim:
    return Claim(text=text, sources=list(dict.fromkeys(numbers)), verdict="unchecked", quote="")


def checked(claims: Sequence[Claim], sources: Sequence[Source], judge: Judging) -> Steps[list[Claim]]:
    """A quote is always verbatim. Where the judge's own is not, the nearest sentence stands in."""
    by_id, found = {source["id"]: source for source in sources}, []
    for claim in claims:
        if not (cited := [by_id[number] for number in claim["sources"]]):
            found.append(claim | {"verdict": "unsupported"})
            continue
        support = yield from judge(claim["text"], cited)
        quote = support.quote.strip() if any(support.quote.strip() in source["content"] for source in cited) else ""
        if support and not quote:
            quote = next((sentence for _, sentence in nearest_sentences(claim["text"], cited, 1)), "")
        claim = claim | {"verdict": support.verdict, "quote": quote}
        found.append(claim | locator(holder, quote) if (holder := holder_of(claim, cited)) else claim)
    return found


def failed(claims: Sequence[Claim]) -> list[str]:
    return [claim["text"] for claim in claims if claim["verdict"] in {"unsupported", "contradicted"}]


def caveat(run: Run) -> str:
    """What a reader should know of a judged answer that is not complete, and why."""
    judged = [claim for claim in run["claims"] if claim["verdict"] != "unchecked"]
    if run["success_achieved"] or not judged:
        return ""
    if count := len(failed(judged)):
        why = f"The judge confirmed {len(judged) - count} of {len(judged)} claims."
    elif run.get("short_answer"):
        why = "The short answer could not be confirmed from the cited passages."
    else:
        why = "The answer leaves a part of it open."
    return f"The sources do not settle this question. {why}"
