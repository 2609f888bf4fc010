"""A text's headings and blocks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby, pairwise

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin

from .document import Block

_LIST_MARKER = re.compile(
    r"\s*(?:[•◦▪■●‣☐☒\uf0a7\uf0b7]|(?:[-–*+]|\(?(?:\d{1,3}|[a-z]|[ivx]+)[.)]|\d+(?:\.\d+)+\.?)\s)"
)


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable("table").use(front_matter_plugin).disable("inline")


def of_markdown(lines: Sequence[str]) -> Iterator[Block]:
    """Every line but front matter is in some block, so that no text is lost to the parser."""
    done = 0
    for token, following in pairwise([*_parser().parse("\n".join(lines)), None]):
        if token is None or token.map is None or token.level or token.nesting < 0:
            continue
        start, end = token.map
        yield from paragraphs(lines, done, start)
        done = end
        if token.type == "front_matter":
            yield _front_matter(token.content, end)
        elif token.type == "heading_open" and following and end - start <= 2 and len(following.content) <= 200:
            yield Block(start, end, following.content, int(token.tag[1]))
        elif token.type == "table_open":
            yield Block(start, end, header=2)
        elif token.type in {"fence", "code_block"}:
            yield Block(start, end, is_code=True)
        else:
            yield from paragraphs(lines, start, end, is_list=token.type.endswith("_list_open"))
    yield from paragraphs(lines, done, len(lines))


def _front_matter(text: str, end: int) -> Block:
    with suppress(yaml.YAMLError, RecursionError):
        fields = yaml.load(text, yaml.BaseLoader)
        if isinstance(fields, dict):
            title = fields.get("title")
            return Block(0, end, title if isinstance(title, str) else "")
    return Block(0, end)  # Only a text that opens with a rule.


def of_rst(lines: Sequence[str]) -> Iterator[Block]:
    """A heading is an underlined line. Its depth is the order in which its kind of line first appears."""
    styles: list[tuple[str, bool]] = []
    for block in paragraphs(lines, 0, len(lines)):
        is_overlined = _is_rule(lines[block.start])
        title = block.start + is_overlined
        if title + 1 < block.end and _is_rule(lines[title + 1]) and not _is_rule(lines[title]):
            style = (lines[title + 1][0], is_overlined)
            if style not in styles:
                styles.append(style)
            yield Block(block.start, title + 2, lines[title].strip(), styles.index(style) + 1)
            yield from paragraphs(lines, title + 2, block.end)
        else:
            first = lines[block.start]
            yield Block(block.start, block.end, is_code=first.startswith((" ", "\t")), is_list=is_list_item(first))


def is_list_item(line: str) -> bool:
    """Whether a line opens with a bullet, or with a number or letter as lists have them."""
    return _LIST_MARKER.match(line) is not None


def _is_rule(line: str) -> bool:
    return re.fullmatch(r"([^\w\s])\1{2,}\s*", line) is not None


def paragraphs(lines: Sequence[str], start: int, end: int, is_list: bool = False) -> Iterator[Block]:
    for is_text, group in groupby(range(start, end), lambda number: bool(lines[number].strip())):
        if is_text:
            numbers = list(group)
            yield Block(numbers[0], numbers[-1] + 1, is_list=is_list)
