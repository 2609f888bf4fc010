"""The short line beside a table that says what its figures are."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from ...core.text import one_line
from .document import Block

_LONGEST_CAPTION = 120


def caption_in(lines: Sequence[str], block: Block) -> str:
    """The block's text, if it is a paragraph that is short enough."""
    if block.is_code or block.is_list or block.is_table:
        return ""
    text = one_line(" ".join(lines[block.start : block.end])).removesuffix(":")
    return text if len(text) <= _LONGEST_CAPTION else ""


def captions_below(lines: Sequence[str], blocks: Sequence[Block]) -> dict[Block, str]:
    """Each table's caption, in a section that puts them below. A line between two tables is otherwise the second's.

    That shows in a label such as "Table 2" below every table, and none above the first.
    """
    tables = [number for number, block in enumerate(blocks) if block.is_table]
    has_line_between_tables = any(second == first + 2 for first, second in pairwise(tables))
    if not has_line_between_tables or tables[-1] == len(blocks) - 1:
        return {}
    captions = {blocks[number]: caption_in(lines, blocks[number + 1]) for number in tables}
    labels = set(map(_label, captions.values()))
    above_first = caption_in(lines, blocks[tables[0] - 1]) if tables[0] > 0 else ""
    if len(labels) > 1 or "" in labels or _label(above_first) in labels:
        return {}
    return captions


def _label(caption: str) -> str:
    """What stands before its number, or nothing if it has no number."""
    label = "".join(takewhile(lambda character: not character.isdigit(), caption))
    return "" if label == caption else label
