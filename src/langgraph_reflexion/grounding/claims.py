"""An answer's claims: its sentences, each with the sources that it cites and what a judge makes of them."""

from collections.abc import Sequence

from ..core.prompts import NOT_ANSWERED
from ..core.records import Claim, Source
from ..core.text import sentence_spans, words
from ..runtime.steps import Steps
from .judges import Judging
from .markers import find_markers, prose_of, replaced
from .quotes import holder_of, locator, nearest_sentences
from .references import cited_ids


def claims_in(answer: str, references: Sequence[str], sources: Sequence[Source]) -> list[Claim]:
    return [claim for *_, claim in located(answer, references, sources)]


def located(answer: str, references: Sequence[str], sources: Sequence[Source]) -> list[tuple[int, int, Claim]]:
    """Each claim with its start and end.

    A sentence with no marker rests on all the answer's references, and a reference with no marker serves every sentence.
    Code, headings and lead-ins claim nothing.
    """
    known, declared = {source["id"] for source in sources}, cited_ids(references)
    markers = [marker for marker in find_markers(answer, declared) if known.issuperset(marker.numbers)]
    prose = list(prose_of(answer))
    for marker in markers:
        prose[marker.start : marker.end] = " " * (marker.end - marker.start)
    spans, found = sentence_spans("".join(prose)), list[tuple[int, int, Claim]]()
    every = [number for number in declared if number in known] or [n for marker in markers for n in marker.numbers]
    unplaced = [number for number in every if not any(number in marker.numbers for marker in markers)]
    for (start, end), (following, _) in zip(spans, [*spans[1:], (len(answer), 0)], strict=False):
        own = [marker for marker in markers if (start if found else 0) <= marker.start < following]
        inside = [marker.moved(-start) for marker in own if start <= marker.start < end]
        text = replaced(answer[start:end], dict.fromkeys(inside, ""))
        if own or (
            text != NOT_ANSWERED
            and len(words(text)) > 1
            and not text.startswith("#")
            and not text.rstrip("*_").endswith((":", "："))
        ):
            numbers = [*(number for marker in own for number in marker.numbers), *unplaced] if own else every
            found.append((start, end, _unchecked(text, numbers)))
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
