"""Which passages belong together: those under one heading, and those of one long list or table."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ...core.text import one_line
from .document import Block, Document
from .passages import Cut, title_of

_LEAD_IN_CHARS = 300


class Section(NamedTuple):
    title: str
    """Every heading above it, and its own."""
    heading: str
    """For a list or table, the words that lead up to it and its header."""
    depth: int
    """0 for a whole document."""
    is_list: bool
    first: int
    last: int
    """Its first and last passage."""


def sections_of(document: Document, cuts: Sequence[Cut]) -> Iterator[Section]:
    """The document, then what its headings head in their order, then its lists."""
    if not cuts or document.is_record:
        return
    starts, ends = [cut.start for cut in cuts], [cut.end for cut in cuts]

    def passages(start: int, end: int) -> tuple[int, int]:
        return bisect_right(ends, start), bisect_left(starts, end) - 1

    own_title = next((block.heading for block in document.blocks if block.heading and not block.level), None)
    name = title_of([own_title or document.name])
    yield Section(name, name, 0, False, 0, len(cuts) - 1)
    for headings, end in _headed(document):
        first, last = passages(headings[-1].start, end)
        texts = [heading.heading or "" for heading in headings]
        if first <= last:
            yield Section(title_of([own_title or "", *texts]), one_line(texts[-1]), len(headings), False, first, last)
    for lead_in, start, end in _lists(document):
        first, last = passages(start, end)
        if first < last:
            yield Section(cuts[first].title, lead_in, 0, True, first, last)


def _headed(document: Document) -> list[tuple[list[Block], int]]:
    """Each heading under those above it, with the line at which its section ends."""
    paths: list[list[Block]] = []
    ends: dict[Block, int] = {}
    above: list[Block] = []
    for block in document.blocks:
        if block.heading and block.level:
            while above and above[-1].level >= block.level:
                ends[above.pop()] = block.start
            above.append(block)
            paths.append(list(above))
    return [(path, ends.get(path[-1], len(document.lines))) for path in paths]


def _lists(document: Document) -> Iterator[tuple[str, int, int]]:
    """Each list or table with the paragraph before it: what those say that it holds, and where they start and end."""
    before: Block | None = None
    for is_list, group in groupby(document.blocks, lambda block: block.is_list or block.header > 0):
        blocks = list(group)
        if is_list:
            first = blocks[0]
            lead_in = before if before and before.heading is None else Block(first.start, first.start)
            said = one_line(" ".join(document.lines[lead_in.start : lead_in.end]))[-_LEAD_IN_CHARS:]
            header = " ".join(document.lines[first.start : first.start + first.header])[:_LEAD_IN_CHARS]
            yield one_line(f"{said} {header}"), lead_in.start, blocks[-1].end
        before = blocks[-1]
