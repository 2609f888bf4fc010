"""Holding an answer's references to what was retrieved."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..core.records import Source
from ..core.text import contains, shorten, term_set, words
from ..retrieval.pool import canonical_url
from ..retrieval.results import URL
from ..runtime import ledger
from .markers import find_markers, numbers_in, prose_of, replaced

_LABEL = re.compile(
    r"\s*(?:source\s*)?(?:\[(\d{1,3})\]|(\d{1,3})(?:[.):](?!\d)|\s*$))[\s:.-]*(.*)", re.IGNORECASE | re.DOTALL
)


def reference(source: Source) -> str:
    return f"[{source['id']}] {source['title']}" + (f" - {source['url']}" if source["url"] else "")


def cited_ids(references: Iterable[str]) -> list[int]:
    """The source numbers of checked references."""
    return [int(match[1]) for text in references if (match := re.match(r"\[(\d+)\]", text))]


def check(answer: str, claimed: Sequence[str], sources: Sequence[Source], task: str) -> tuple[str, list[str]]:
    """The answer, and those of its references that were retrieved.

    The text changes only at a marker that is sure to be one: it stands free, and it names a source, is in the reply's
    own list, or adjoins such a marker. It then loses what was not retrieved, and takes our numbers. Any other marker is
    left as it is, and reported.
    """
    by_id = {source["id"]: source for source in sources}
    claimed = [item for text in claimed for item in _bare_numbers(text) or [text]]
    named = [_resolve(text, sources, by_id) for text in claimed]
    for text in (text for text, source in zip(claimed, named, strict=True) if source is None):
        ledger.warn(f"Dropped a reference that was not retrieved: {shorten(text, 120)!r}.")
    kept = {source["id"]: source for source in [*named, *_linked(answer, sources, task)] if source}
    listed = {int(label[1] or label[2]) for text in claimed if (label := _LABEL.match(text))}
    meaning, rewritten, is_sure = _numbering(answer, claimed, named, by_id), {}, False
    for marker in find_markers(answer, {*listed, *kept}):
        written = answer[marker.start : marker.end]
        meant = [source for number in marker.numbers if (source := meaning.get(number, by_id.get(number)))]
        ids = tuple(source["id"] for source in meant)
        kept.update(zip(ids, meant, strict=True))
        is_sure = bool(ids) or set(marker.numbers) <= meaning.keys() or (marker.follows_marker and is_sure)
        if is_sure and marker.stands_free and not (ids == marker.numbers and written[1].isdigit()):
            if len(ids) < len(marker.numbers):
                ledger.warn(f"Dropped a citation from {written}: it names nothing that was retrieved.")
            written = "".join(f"[{number}]" for number in dict.fromkeys(ids))
        elif not ids and not _is_quoted(written, sources, task):
            ledger.warn(f"{written} in the answer names no source, so it is no citation. It was left as written.")
        rewritten[marker] = written
    return replaced(answer, rewritten), [reference(kept[number]) for number in sorted(kept)]


def _numbering(
    answer: str, claimed: list[str], named: list[Source | None], by_id: dict[int, Source]
) -> dict[int, Source | None]:
    """What each number means in the reply's own list. A model may number its references itself, or go by their order."""
    highest = max((n for marker in find_markers(answer) for n in marker.numbers), default=0)
    meaning: dict[int, Source | None] = {}
    for position, (text, source) in enumerate(zip(claimed, named, strict=True), 1):
        if label := _LABEL.match(text):
            number = int(label[1] or label[2])
            meaning[number] = meaning.get(number) or source
        elif by_id.get(position) not in [source for source in named if source] and highest <= len(claimed):
            meaning.setdefault(position, source)
    return meaning


def _bare_numbers(text: str) -> list[str]:
    """The numbers of a reference that is nothing else, such as '[1], [3]'."""
    return list(map(str, numbers_in(text))) if re.fullmatch(r"(?:[\[\],;\s]|\b\d{1,3}\b)+", text) else []


def _resolve(text: str, sources: Sequence[Source], by_id: dict[int, Source]) -> Source | None:
    """The source that a reference names: by number, URL, title or path, or by quoting it."""
    label = _LABEL.match(text)
    numbered = by_id.get(int(label[1] or label[2])) if label else None
    name = label[3] if label else text
    if not name.strip() or (numbered and text == reference(numbered)):
        return numbered
    candidates = [*filter(None, [numbered]), *sorted(sources, key=lambda source: -len(source["title"]))]
    if urls := URL.findall(name):
        return next(filter(None, (_at(url, candidates) for url in urls)), None)
    said = words(name)
    for field in ("title", "url"):
        for source in candidates:
            # A title inside a longer name counts only if the source accounts for the rest: "Paris" is not "Paris Match".
            rest = term_set(name) - term_set(f"{source['title']} {source['url']} {source['content']} source")
            if contains(said, words(canonical_url(source[field]))) and not rest:
                return source
    return next((source for source in candidates if len(said) >= 4 and contains(words(source["content"]), said)), None)


def _at(url: str, sources: Sequence[Source]) -> Source | None:
    """A link to a part of a page is a link to the page. So is one that runs on into a script with no spaces."""
    for form in (url, url.partition("#")[0], re.sub(r"[^\x00-\x7f].*", "", url)):
        if found := next((s for s in sources if canonical_url(s["url"]) == canonical_url(form)), None):
            return found
    return None


def _linked(answer: str, sources: Sequence[Source], task: str) -> Iterator[Source]:
    for url in URL.findall(prose_of(answer)):
        if source := _at(url, sources):
            yield source
        elif not _is_quoted(url, sources, task):
            ledger.warn(f"The answer has a link that was not retrieved, and is no reference: {shorten(url, 120)!r}.")


def _is_quoted(text: str, sources: Sequence[Source], task: str) -> bool:
    return text in task or any(text in source["content"] for source in sources)
