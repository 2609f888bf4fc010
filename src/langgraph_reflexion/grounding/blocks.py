"""The blocks of a Markdown answer, with where each stands in it."""

import re
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")

Kind = Literal["paragraph", "item", "heading", "header", "row", "code"]


@dataclass(frozen=True)
class Block:
    kind: Kind
    """An "item" is a paragraph in a list, and a "header" is a table's first row."""
    start: int
    end: int
    code: str = ""
    language: str = ""


def blocks_of(text: str) -> list[Block]:
    line_starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    blocks: list[Block] = []
    opened: list[str] = []
    for token in _PARSER.parse(text):
        if token.nesting == 1:
            opened.append(token.tag)
        elif token.nesting == -1:
            opened.pop()
        if token.map is None:
            continue
        start = line_starts[token.map[0]]
        end = start + len(text[start : line_starts[token.map[1]]].rstrip())
        if token.type in {"fence", "code_block"}:
            blocks.append(Block("code", start, end, token.content, token.info.strip().partition(" ")[0].lower()))
        elif token.type == "tr_open":
            blocks.append(Block("header" if "thead" in opened else "row", start, end))
        elif token.type == "inline" and token.content and "table" not in opened:
            first_line = token.content.partition("\n")[0].strip()
            after_bullet = max(text.find(first_line, start, end), start)
            blocks.append(Block(_kind_inside(opened), after_bullet, end))
    return blocks


def _kind_inside(tags: list[str]) -> Kind:
    if tags[-1] != "p":
        return "heading"
    return "item" if "li" in tags else "paragraph"
