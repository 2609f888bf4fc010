"""Cutting a document into passages along its structure. Each is as it was written, under every heading above it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ...core import limits
from ...core.text import one_line, pieces
from .document import Block, Document
from .tables import LONGEST_ROW

_CHARS = 800
_WHOLE_CHARS = 1_200
_WHOLE_CODE_CHARS = 2_000


class Cut(NamedTuple):
    title: str
    content: str
    start: int
    end: int
    repeated: int = 0
    """How many characters at the start are a table's header, which the passage before has too."""


def cut(document: Document) -> Iterator[Cut]:
    end = len(document.lines)
    above: list[Block] = []
    body: list[Block] = []
    for block in [*document.blocks, Block(end, end, "")]:
        if block.heading is None:
            body.append(block)
            continue
        title = title_of(heading.heading or "" for heading in above) or document.name
        for _, on_page in groupby(body, lambda part: document.page_at(part.start)):
            yield from _section(document.lines, list(on_page), title)
        if not body and above and above[-1].heading and above[-1].level >= max(block.level, 1):
            yield Cut(title, above[-1].heading, above[-1].start, above[-1].end)  # It heads nothing, so it is text.
        above, body = [*(heading for heading in above if heading.level < block.level), block], []


def title_of(headings: Iterable[str]) -> str:
    """If they are too long, the nearest headings are the ones to keep."""
    title = ": ".join(filter(None, dict.fromkeys(map(one_line, headings))))
    return title if len(title) <= limits.LABEL_CHARS else f"…{title[1 - limits.LABEL_CHARS :]}"


def _section(lines: Sequence[str], blocks: list[Block], title: str) -> Iterator[Cut]:
    def size(start: int, end: int) -> int:
        return sum(len(line) + 1 for line in lines[start:end])

    def joined(group: list[Block]) -> Iterator[Cut]:
        start, end = (group[0].start, group[-1].end) if group else (0, 0)
        while end > start and not lines[end - 1].strip():
            end -= 1
        if end > start:
            yield Cut(title, "\n".join(lines[start:end]).rstrip(), start, end)

    if size(blocks[0].start, blocks[-1].end) <= _WHOLE_CHARS:
        yield from joined(blocks)
        return
    group: list[Block] = []
    for block in blocks:
        if size(block.start, block.end) > (_WHOLE_CODE_CHARS if block.is_code else _WHOLE_CHARS):
            yield from joined(group)
            yield from _parts(lines, block, title)
            group = []
            continue
        if group and size(group[0].start, block.end) > _CHARS:
            # Code and tables mean little without the paragraph that leads up to them.
            is_led_in = (block.is_code or block.header) and size(group[-1].start, group[-1].end) <= _CHARS
            split = len(group) - bool(is_led_in and not group[-1].is_code)
            yield from joined(group[:split])
            group = group[split:]
        group.append(block)
    yield from joined(group)


def _parts(lines: Sequence[str], block: Block, title: str) -> Iterator[Cut]:
    """A long block, cut at line ends where it has any. Each part of a table has the header."""
    header = "".join(f"{line}\n" for line in lines[block.start : block.start + block.header])
    longest_line = LONGEST_ROW + 1 if header else _CHARS
    text, start, last, repeated = "", block.start, block.start, 0
    for number in range(block.start + block.header, block.end):
        line = f"{lines[number]}\n"
        for piece in [line] if len(line) <= longest_line else pieces(line, _CHARS):
            if len(text) + len(piece) > _CHARS and len(text) > _CHARS // 4:
                yield Cut(title, (header + text).rstrip(), start, last + 1, repeated)
                text, start, repeated = "", number, len(header)
            text, last = text + piece, number
    if text.strip() or header:
        yield Cut(title, (header + text).rstrip(), start, last + 1, repeated)
