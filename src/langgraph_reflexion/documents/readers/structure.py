"""A text's headings and blocks."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.front_matter import front_matter_plugin

from .document import Block, table_block
from .repeats import led_rows, subheader_rows
from .rows import Row, group_names

# What the parser takes for a heading is only a paragraph above a rule if it is longer than these.
_HEADING_LINES = 2
_HEADING_CHARS = 200
_LIST_MARKER = re.compile(
    r"\s*(?:[•◦▪■●‣☐☒\uf0a7\uf0b7]|(?:[-–*+]|\(?(?:\d{1,3}|[a-z]|[ivx]+)[.)]|\d+(?:\.\d+)+\.?)\s)"
)


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable("table").use(front_matter_plugin).disable("inline")


def markdown_blocks(lines: Sequence[str]) -> Iterator[Block]:
    """Yield the top-level blocks. Lines that the parser passes over become paragraphs, so that no text is lost."""
    lines_done = 0
    tokens = _parser().parse("\n".join(lines))
    for index, token in enumerate(tokens):
        opens_top_level_block = token.level == 0 and token.nesting >= 0
        if token.map is None or not opens_top_level_block:
            continue
        start, end = token.map
        yield from paragraphs(lines, lines_done, start)
        lines_done = end
        if token.type == "front_matter":
            yield _front_matter(token.content, end)
        elif token.type == "heading_open" and _is_heading(tokens[index + 1], end - start):
            yield Block(start, end, heading=tokens[index + 1].content, level=int(token.tag.removeprefix("h")))
        elif token.type == "table_open":
            yield _table(lines, start, end)
        elif token.type in {"fence", "code_block"}:
            yield Block(start, end, is_code=True)
        else:
            yield from paragraphs(lines, start, end, is_list=token.type.endswith("_list_open"))
    yield from paragraphs(lines, lines_done, len(lines))


def _table(lines: Sequence[str], start: int, end: int) -> Block:
    rows = [_row(line) for line in lines[start + 2 : end]]
    subheader = subheader_rows(rows)
    body = rows[subheader:]
    names = group_names(body)
    return table_block(start, end, 2 + subheader, names, led_rows(_row(lines[start]), body, set(names)))


def _row(line: str) -> Row:
    cells = line.strip().removeprefix("|").removesuffix("|").split("|")
    return Row([cell.strip() for cell in cells])


def _is_heading(text: Token, line_count: int) -> bool:
    return line_count <= _HEADING_LINES and len(text.content) <= _HEADING_CHARS


def _front_matter(text: str, end: int) -> Block:
    """Front matter gives the document its title, and is not searched. If it is no YAML mapping, it is ordinary text."""
    try:
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return Block(0, end)
    title = fields.get("title")
    return Block(0, end, heading=title if isinstance(title, str) else "")


def rst_blocks(lines: Sequence[str]) -> Iterator[Block]:
    """A heading is an underlined line. Its level is the order in which its style of underline first appears."""
    level_by_style: dict[tuple[str, bool], int] = {}
    for block in paragraphs(lines, 0, len(lines)):
        first_line = lines[block.start]
        is_overlined = _is_rule(first_line)
        title_at = block.start + 1 if is_overlined else block.start
        underline_at = title_at + 1
        if underline_at < block.end and _is_rule(lines[underline_at]) and not _is_rule(lines[title_at]):
            style = (lines[underline_at][0], is_overlined)
            level = level_by_style.setdefault(style, len(level_by_style) + 1)
            yield Block(block.start, underline_at + 1, heading=lines[title_at].strip(), level=level)
            yield from paragraphs(lines, underline_at + 1, block.end)
        else:
            is_indented = first_line.startswith((" ", "\t"))
            yield Block(block.start, block.end, is_code=is_indented, is_list=is_list_item(first_line))


def is_list_item(line: str) -> bool:
    """Whether a line opens with a bullet, or with a number or letter as lists have them."""
    return _LIST_MARKER.match(line) is not None


def _is_rule(line: str) -> bool:
    return re.fullmatch(r"([^\w\s])\1{2,}\s*", line) is not None


def paragraphs(lines: Sequence[str], start: int, end: int, is_list: bool = False) -> Iterator[Block]:
    """Yield a block for each run of lines, from `start` up to `end`, that are not blank."""
    for is_text, group in groupby(range(start, end), lambda number: bool(lines[number].strip())):
        if is_text:
            numbers = list(group)
            yield Block(numbers[0], numbers[-1] + 1, is_list=is_list)
