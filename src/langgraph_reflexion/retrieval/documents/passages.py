"""Cutting a text into passages along its structure. Each is as it was written, under every heading above it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...core import limits
from ...core.text import one_line, pieces
from .structure import Block

_CHARS = 800
_WHOLE_CHARS = 1_200
_WHOLE_CODE_CHARS = 2_000


class Cut(NamedTuple):
    title: str
    content: str
    start: int
    end: int


def cut(lines: Sequence[str], blocks: Iterable[Block], name: str) -> Iterator[Cut]:
    """`name` is the title of what has no heading above it."""
    above: list[Block] = []
    body: list[Block] = []
    for block in [*blocks, Block(len(lines), len(lines), "")]:
        if block.heading is None:
            body.append(block)
            continue
        title = title_of([heading.heading or "" for heading in above]) or name
        if body:
            yield from _section(lines, body, title)
        elif above and above[-1].heading and above[-1].level >= max(block.level, 1):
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
        if group and (text := "\n".join(lines[group[0].start : group[-1].end]).rstrip()):
            yield Cut(title, text, group[0].start, group[0].start + text.count("\n") + 1)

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
    text, start, last = "", block.start, block.start
    for number in range(block.start + block.header, block.end):
        line = f"{lines[number]}\n"
        for piece in [line] if len(line) <= (_WHOLE_CODE_CHARS if header else _CHARS) else pieces(line, _CHARS):
            if len(text) + len(piece) > _CHARS and len(text) > _CHARS // 4:
                yield Cut(title, (header + text).rstrip(), start, last + 1)
                text, start = "", number
            text, last = text + piece, number
    if text.strip() or header:
        yield Cut(title, (header + text).rstrip(), start, last + 1)
