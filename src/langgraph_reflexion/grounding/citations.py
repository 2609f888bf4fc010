"""Holding an answer's citations to what was retrieved."""

import re
from collections.abc import Iterable, Sequence

from ..core.text import shorten, term_set, words
from ..graph.state import Source
from ..retrieval.evidence import canonical_url
from ..retrieval.results import URL
from ..runtime import ledger

_CODE = r"(?P<code>```.*?(?:```|\Z)|`[^`\n]+`)"
_NUMBERS = r"[1-9]\d{0,2}(?: ?[,;–-] ?[1-9]\d{0,2})*"
_MARKER = re.compile(
    rf"{_CODE}|(?P<space> ?)\[(?:\^|[Ss]ources? )?(?P<numbers>{_NUMBERS})\](?:\(https?://\S*\))?", re.DOTALL
)
_LINK = re.compile(
    rf"{_CODE}|\[(?P<label>[^\[\]\n]*)\]\((?P<target>{URL.pattern})\)| ?\((?P<aside>{URL.pattern})\)| ?(?P<url>{URL.pattern})",
    re.DOTALL,
)
_LABEL = re.compile(
    r"\s*(?:source\s*)?(?:\[(\d{1,3})\]|(\d{1,3})(?:[.):](?!\d)|\s*$))[\s:.-]*(.*)", re.IGNORECASE | re.DOTALL
)


def reference(source: Source) -> str:
    return f"[{source['id']}] {source['title']}" + (f" - {source['url']}" if source["url"] else "")


def markers(text: str) -> list[int]:
    """The source numbers that a text cites, outside code."""
    return [number for match in _MARKER.finditer(text) if match["numbers"] for number in _numbers(match["numbers"])]


def without_markers(text: str) -> str:
    return _MARKER.sub(lambda match: match["code"] or "", text)


def cited_ids(references: Iterable[str]) -> list[int]:
    """The source numbers of checked references."""
    return [int(match[1]) for text in references if (match := re.match(r"\[(\d+)\]", text))]


def check(answer: str, claimed: Sequence[str], sources: Sequence[Source], task: str) -> tuple[str, list[str]]:
    """The answer and its references, without any that was not retrieved or is beside the point. Nothing is added."""
    by_id = {source["id"]: source for source in sources}
    answer, linked = _check_links(answer, sources, task)
    claimed = [item for text in claimed for item in _bare_numbers(text) or [text]]
    named = [_resolve(text, sources, by_id) for text in claimed]
    # A model may number its references itself. Then a marker means that reference, not our source of that number.
    meaning: dict[int, Source | None] = {}
    for position, (text, source) in enumerate(zip(claimed, named, strict=True), 1):
        if source is None:
            ledger.warn(f"Dropped a reference that was not retrieved: {shorten(text, 120)!r}.")
        if label := _LABEL.match(text):
            number = int(label[1] or label[2])
            meaning[number] = meaning.get(number) or source
        elif by_id.get(position) not in [s for s in named if s] and max(markers(answer), default=0) <= len(claimed):
            meaning.setdefault(position, source)
    prose = without_markers(answer)
    kept: dict[int, Source] = {}

    def keep(source: Source) -> bool:
        if related := _bears_on(prose, source, task):
            kept[source["id"]] = source
        else:
            ledger.warn(f"Dropped a reference that has nothing to do with the answer: {reference(source)!r}.")
        return related

    def rewrite(match: re.Match[str]) -> str:
        ids = []
        for number in _numbers(match["numbers"] or ""):
            if (source := meaning.get(number, by_id.get(number))) is None:
                ledger.warn(f"Dropped the citation [{number}]: it names nothing that was retrieved.")
            elif keep(source):
                ids.append(source["id"])
        return match["code"] or (match["space"] + "".join(f"[{n}]" for n in dict.fromkeys(ids)) if ids else "")

    answer = _MARKER.sub(rewrite, answer).strip()
    for source in filter(None, [*named, *linked]):
        keep(source)
    return answer, [reference(kept[number]) for number in sorted(kept)]


def _numbers(text: str) -> list[int]:
    spans = [(int(first), int(last or first)) for first, last in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", text)]
    return [n for first, last in spans for n in (range(first, last + 1) if 0 <= last - first < 10 else (first, last))]


def _bare_numbers(text: str) -> list[str]:
    """The numbers of a reference that is nothing else, such as '[1], [3]'."""
    return list(map(str, _numbers(text))) if re.fullmatch(r"(?:[\[\],;\s]|\b\d{1,3}\b)+", text) else []


def _resolve(text: str, sources: Sequence[Source], by_id: dict[int, Source]) -> Source | None:
    label = _LABEL.match(text)
    numbered = by_id.get(int(label[1] or label[2])) if label else None
    name = label[3] if label else text
    if not name.strip() or (numbered and text == reference(numbered)):
        return numbered
    candidates = [*filter(None, [numbered]), *sources]
    if urls := {canonical_url(url) for url in URL.findall(name)}:
        return next((s for s in candidates if canonical_url(s["url"]) in urls), None)
    said = f" {' '.join(words(name))} "
    for field in ("title", "url"):
        for source in sorted(candidates, key=lambda s: (s is not numbered, -len(s["title"]))):
            own = f" {' '.join(words(canonical_url(source[field])))} "
            # A title inside a longer name counts only if the source accounts for the rest: "Paris" is not "Paris Match".
            rest = term_set(name) - term_set(f"{source['title']} {source['url']} {source['content']} source")
            if own.strip() and own in said and not rest:
                return source
    quotes = len(said.split()) >= 4
    return next((s for s in candidates if quotes and said in f" {' '.join(words(s['content']))} "), None)


def _check_links(answer: str, sources: Sequence[Source], task: str) -> tuple[str, list[Source]]:
    """A URL in the answer cites its source. One that appears in neither the sources nor the task is removed."""
    linked: list[Source] = []

    def rewrite(match: re.Match[str]) -> str:
        if match["code"]:
            return match[0]
        url = match["target"] or match["aside"] or match["url"]
        if source := next((s for s in sources if canonical_url(s["url"]) == canonical_url(url)), None):
            linked.append(source)
        elif not any(url in URL.findall(text) for text in (task, *(s["content"] for s in sources))):
            ledger.warn(f"Removed a link that was not retrieved: {shorten(url, 120)!r}.")
            return "" if (match["label"] or "0").isdigit() else match["label"]
        return match[0]

    return _LINK.sub(rewrite, answer), linked


def _bears_on(answer: str, source: Source, task: str) -> bool:
    """Shared words show that a source is on the subject, not that it supports the claim: `Grounded` checks that."""
    said, found = term_set(answer), term_set(source["content"]) | term_set(source["title"])
    if len(said) <= 2 and 3 * len(term_set(task) & found) >= len(term_set(task)) > 0:
        return True  # A bare yes, name or number may rest on a source that is only about the question.
    return len(said & found) >= (2 if min(len(said), len(found)) >= 8 else 1)
