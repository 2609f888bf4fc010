"""A whole as sources: all its text if that fits, else its outline, else as much as there is room for."""

from collections.abc import Sequence
from itertools import accumulate, groupby, takewhile

from ...core.records import Result
from ...core.text import estimate_tokens, one_line, sentences, shorten
from ..documents.sections import Section
from ..index.entries import Passage
from ..index.lookup import Lookup
from .extent import Extent, as_whole
from .subject import Closeness, Question

_LABEL_TOKENS = 20  # Beside its title.
_LEAST_PASSAGE_TOKENS = 5
_OPENING_CHARS = 160
_SHARE_IF_NOT_ALL = 0.7
"""The rest of the room is left to the best passages."""


def whole_for(lookup: Lookup, question: str, hits: Sequence[int], tokens: int, closeness: Closeness) -> list[Result]:
    """Empty for an ordinary question. Otherwise one source, or one for each page, of about `tokens` at most."""
    asked = Question(lookup, question, hits)
    section = asked.section(closeness)
    if section:
        return _section(lookup, section, tokens)
    newest = asked.newest_entry()
    if newest:
        return _section(lookup, newest, tokens // 2)
    if not asked.matches_nothing():
        return []
    documents = lookup.documents(limit=tokens)
    if len(documents) > 1:
        return _catalogue(lookup, documents, tokens)
    return _section(lookup, documents[0], tokens) if documents and lookup.sections_in(documents[0]) else []


def _section(lookup: Lookup, section: Section, tokens: int) -> list[Result]:
    passages = lookup.passages(section.first, min(section.last, section.first + tokens // _LEAST_PASSAGE_TOKENS))
    subsections = [] if section.is_list else lookup.sections_in(section)
    texts = _texts(passages, section, subsections)
    pages = {passage.result.get("page") for passage in passages}
    labels = len(pages) * (estimate_tokens(section.title) + _LABEL_TOKENS)
    if _fitting(texts, tokens - labels) == section.last - section.first + 1:
        return _by_page(passages, texts, section.title, "all")
    room = int(tokens * _SHARE_IF_NOT_ALL)
    if len(subsections) > 1:
        return [_outline(lookup, section, subsections, room)]
    count = max(_fitting(texts, room), 1)
    return _by_page(passages[:count], texts[:count], section.title, "part")


def _texts(passages: Sequence[Passage], section: Section, subsections: Sequence[Section]) -> list[str]:
    """Each passage with what leads up to it in the document. Joined, they are its text again."""
    headings: dict[int, str] = {}
    for inner in subsections:
        headings[inner.first] = headings.get(inner.first, "\n\n") + f"{'#' * inner.depth} {inner.heading}\n\n"
    return [
        headings.get(row, passage.joint) + passage.result["content"][passage.repeated :]
        for row, passage in enumerate(passages, section.first)
    ]


def _by_page(passages: Sequence[Passage], texts: Sequence[str], title: str, extent: Extent) -> list[Result]:
    sources = []
    for _, group in groupby(zip(passages, texts, strict=True), lambda pair: pair[0].result.get("page")):
        own = list(group)
        content = "".join(text for _, text in own).strip("\n")
        sources.append(as_whole(_spanning(own[0][0].result, own[-1][0].result, content), title, extent))
    return sources


def _spanning(first: Result, last: Result, content: str) -> Result:
    result = first | {"content": content}
    if "lines" in first and "lines" in last:
        result["lines"] = [first["lines"][0], last["lines"][1]]
    if "rows" in first.get("metadata", {}):
        result["metadata"] = first["metadata"] | {"rows": [first["metadata"]["rows"][0], last["metadata"]["rows"][1]]}
    return result


def _outline(lookup: Lookup, section: Section, subsections: Sequence[Section], tokens: int) -> Result:
    """As many levels of headings as fit, each with its opening words if those take little room."""
    first, last = lookup.results([section.first, section.last])
    top = min(inner.depth for inner in subsections)
    depths = sorted({inner.depth for inner in subsections}, reverse=True)
    for depth in depths:
        listed = [inner for inner in subsections if inner.depth <= depth]
        lines = [f"{'  ' * (inner.depth - top)}- {inner.heading}\n" for inner in listed]
        if _fitting(lines, tokens) == len(lines) > 1:
            break
        if depth != top and sum(inner.depth < depth for inner in subsections) < 2:
            break  # Above this there is only a title.
    if _fitting(lines, tokens) < len(lines):
        return as_whole(
            _spanning(first, last, "".join(lines[: _fitting(lines, tokens)]).rstrip()), section.title, "part"
        )
    described = [
        line.rstrip() + _opening(lookup, inner, subsections) for line, inner in zip(lines, listed, strict=True)
    ]
    lines = described if _fitting(described, tokens // 2) == len(described) else lines
    return as_whole(_spanning(first, last, "".join(lines).rstrip()), section.title, "outline")


def _opening(lookup: Lookup, section: Section, others: Sequence[Section]) -> str:
    """Nothing if a subsection follows the heading at once."""
    if any(other.first == section.first and other.depth > section.depth for other in others):
        return "\n"
    paragraph = one_line(lookup.results([section.first])[0]["content"].partition("\n\n")[0])
    return f": {shorten(sentences(paragraph)[0], _OPENING_CHARS)}\n" if paragraph else "\n"


def _catalogue(lookup: Lookup, documents: Sequence[Section], tokens: int) -> list[Result]:
    lines = list(dict.fromkeys(f"- {lookup.label(document.first)}\n" for document in documents))
    count = _fitting(lines, int(tokens * _SHARE_IF_NOT_ALL))
    listing = Result(title="", url="", content="".join(lines[:count]).rstrip())
    return [as_whole(listing, "The documents", "outline" if count == len(lines) else "part")] if count else []


def _fitting(texts: Sequence[str], tokens: int) -> int:
    """How many of the first texts fit."""
    return sum(1 for _ in takewhile(lambda total: total <= tokens, accumulate(map(estimate_tokens, texts))))
