"""Splitting a document into chunks along its structure. Each chunk becomes one passage of the index.

A chunk's text is as it was written, and its title is made of every heading above it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ...core import limits
from ...core.text import one_line, pieces
from .captions import caption_in, captions_below
from .document import Block, Document
from .tables import LONGEST_ROW

_TARGET_CHARS = 800
_LEAST_PART_CHARS = _TARGET_CHARS // 4
_UNSPLIT_CHARS = 1_200  # A section or block up to this size is never split.
_UNSPLIT_CODE_CHARS = 2_000


class Chunk(NamedTuple):
    """Text from the document's lines `start` up to `end`."""

    title: str
    content: str
    start: int
    end: int
    repeated_chars: int = 0
    """How many characters at the start are a table's header and other rows, which an earlier chunk has too."""


def chunks_of(document: Document) -> Iterator[Chunk]:
    """Split at every heading and page, and then by size."""
    end_of_document = Block(len(document.lines), len(document.lines), heading="")
    headings: list[Block] = []
    body: list[Block] = []
    for block in [*document.blocks, end_of_document]:
        if block.heading is None:
            body.append(block)
            continue
        # A heading ends the section before it.
        title = title_of(heading.heading or "" for heading in headings) or document.name
        for _, on_page in groupby(body, lambda part: document.page_at(part.start)):
            yield from _split_section(document.lines, list(on_page), title)
        if headings and not body:
            last = headings[-1]
            has_subheading = block.level > last.level
            if last.heading and last.level > 0 and not has_subheading:
                yield Chunk(title, last.heading, last.start, last.end)  # It has nothing under it, so it is text.
        headings = [heading for heading in headings if heading.level < block.level]
        headings.append(block)
        body = []


def title_of(headings: Iterable[str]) -> str:
    """Join the distinct headings, outermost first. A title that is too long loses its start."""
    distinct = dict.fromkeys(one_line(heading) for heading in headings)
    title = ": ".join(heading for heading in distinct if heading)
    if len(title) <= limits.LABEL_CHARS:
        return title
    return "…" + title[-(limits.LABEL_CHARS - 1) :]


def _split_section(lines: Sequence[str], blocks: list[Block], title: str) -> Iterator[Chunk]:
    """Gather blocks into chunks of about the target size. Only a long block is itself split."""
    if _chars(lines, blocks) <= _UNSPLIT_CHARS:
        yield from _as_one_chunk(lines, blocks, title)
        return
    captions = captions_below(lines, blocks)
    group: list[Block] = []
    for block in blocks:
        longest_unsplit = _UNSPLIT_CODE_CHARS if block.is_code else _UNSPLIT_CHARS
        if _chars(lines, [block]) > longest_unsplit or block in captions:
            line_above = caption_in(lines, group[-1]) if block.is_table and group else ""
            yield from _as_one_chunk(lines, group, title)
            yield from _split_block(lines, block, _with_caption(title, captions.get(block, line_above)))
            group = []
            continue
        if group and _chars(lines, [*group, block]) > _TARGET_CHARS:
            lead_in = [group.pop()] if _leads_into(lines, group[-1], block) else []
            yield from _as_one_chunk(lines, group, title)
            group = lead_in
        group.append(block)
    yield from _as_one_chunk(lines, group, title)


def _with_caption(title: str, caption: str) -> str:
    return title if caption in title else title_of([title, caption])


def _leads_into(lines: Sequence[str], previous: Block, block: Block) -> bool:
    """Code and tables mean little without the short paragraph before them, so that stays in their chunk."""
    needs_lead_in = block.is_code or block.is_table
    return needs_lead_in and not previous.is_code and _chars(lines, [previous]) <= _TARGET_CHARS


def _chars(lines: Sequence[str], blocks: Sequence[Block]) -> int:
    """The size of the text from the start of the first block to the end of the last."""
    return sum(len(line) + 1 for line in lines[blocks[0].start : blocks[-1].end])


def _as_one_chunk(lines: Sequence[str], blocks: Sequence[Block], title: str) -> list[Chunk]:
    """One chunk with the blocks' text, or none if they have no text."""
    if not blocks:
        return []
    start = blocks[0].start
    end = blocks[-1].end
    while end > start and not lines[end - 1].strip():
        end -= 1
    if end <= start:
        return []
    return [Chunk(title, "\n".join(lines[start:end]).rstrip(), start, end)]


def _leaders(block: Block) -> dict[int, set[int]]:
    """For each line of a table, the earlier lines that it may depend on."""
    leaders = defaultdict(set)
    for led in block.led_lines:
        for number in led[1:]:
            leaders[number].add(led.start)
    return leaders


def _split_block(lines: Sequence[str], block: Block, title: str) -> Iterator[Chunk]:
    """Split a long block, at line ends where it has any. Each part of a table starts with the rows that it depends on."""
    body_start = block.start + block.header_lines
    header = "".join(f"{line}\n" for line in lines[block.start : body_start])
    longest_unsplit_line = LONGEST_ROW + 1 if header else _TARGET_CHARS
    group_lines = set(block.group_lines)
    leaders = _leaders(block)
    group = ""
    lead = header
    text = ""
    first_line = last_line = block.start
    repeated_chars = 0
    for number in range(body_start, block.end):
        line = f"{lines[number]}\n"
        opens_group = number in group_lines and number - 1 not in group_lines
        if opens_group:
            group = ""
        line_pieces = [line] if len(line) <= longest_unsplit_line else pieces(line, _TARGET_CHARS)
        for piece in line_pieces:
            is_full = len(text) + len(piece) > _TARGET_CHARS
            ends_repeated_group = opens_group and lead != header
            if ends_repeated_group or ((is_full or opens_group) and len(text) > _LEAST_PART_CHARS):
                yield Chunk(title, (lead + text).rstrip(), first_line, last_line + 1, repeated_chars)
                leading_rows = "".join(f"{lines[leader]}\n" for leader in sorted(leaders.get(number, ())))
                lead = header + group + leading_rows
                text = ""
                first_line = number
                repeated_chars = len(lead)
            text += piece
            last_line = number
        if number in group_lines:
            group += line
    if text.strip() or header:
        yield Chunk(title, (lead + text).rstrip(), first_line, last_line + 1, repeated_chars)
