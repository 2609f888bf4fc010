"""Tables and forms. liteparse finds them, on the pages that look as if they had any, and they get our own words."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from ....core import limits
from ....core.errors import require
from ..structure import is_list_item
from .lines import Line, Page, Word, cells_of, gap, line_of, text_of

if TYPE_CHECKING:
    from liteparse.types import AnnotationRect, FormField, LayoutBlock

_WORDS_OF_PROSE = 5
_COLUMN_GAP = 0.45  # Of the text's height. A space is about half of this.


def add_tables_and_fields(data: bytes, pages: Sequence[Page]) -> None:
    """For the pages that `needs_layout` picks."""
    wanted = {page.number: page for page in pages}
    if not wanted:
        return
    parser = require("liteparse", "documents").LiteParse(
        target_pages=",".join(map(str, wanted)),
        max_pages=limits.PDF_PAGES,
        page_orientation_corrections=[(number, page.turn) for number, page in wanted.items() if page.turn],
        extract_blocks=True,
        extract_form_fields=any(page.has_fields for page in pages),
        keep_headers_footers=True,
        continue_on_page_error=True,
        ocr_enabled=False,
        quiet=True,
    )
    for parsed in parser.parse(data).pages:
        page = wanted[parsed.page_num]
        for field in parsed.form_fields or []:
            _add_field(page, field)
        for block in parsed.blocks or []:
            if block.kind == "table":
                _add_table(page, block)


def needs_layout(page: Page) -> bool:
    """Whether it is a form, or has short texts side by side on lines near each other. Long ones are columns of prose."""
    if page.has_fields:
        return True
    lengths: dict[int, list[int]] = defaultdict(list)
    for line in page.lines:
        cells = [line.words] if line.character_width else cells_of(line.words)
        has_marker = len(cells) > 1 and len(cells[0]) == 1 and is_list_item(line.text)
        lengths[round(line.baseline / 3)] += map(len, cells[1:] if has_marker and len(cells) < 4 else cells)
    rows = [lengths[height] for height in sorted(lengths)]
    short = [sum(length < _WORDS_OF_PROSE for length in row) if len(row) > 1 else 0 for row in rows]
    for place, row in enumerate(rows):
        neighbours = short[max(place - 4, 0) : place] + short[place + 1 : place + 5]
        if len(row) > 2 and short[place] > 1 and any(neighbours):
            return True
        if len(short[place : place + 3]) == 3 and all(short[place : place + 3]):
            return True
    return False


def _add_field(page: Page, field: "FormField") -> None:
    """A value goes beside the nearest text, which is its label."""
    box = field.rect
    if field.checked is not None:
        value = "☒" if field.checked else "☐"
    else:
        value = " ".join((", ".join(field.selected_options) or field.value or "").split())
    if box is None or not value:
        return

    def distance(line: Line) -> float:
        across = min(max(box.x - word.right, word.left - box.x - box.width, 0) for word in line.words)
        down = max(box.y - line.baseline, 2 * (line.baseline - line.size / 2 - box.y - box.height), 0)
        is_after = line.left > box.x and field.checked is None  # Only a tick box has its label after it.
        return 10 * down + across * (4 if is_after else 1)

    label = min(page.lines, key=distance, default=None)
    if label is None:
        word = Word(f"{field.alternate_name or field.name}: {value}", box.x, box.x + box.width, box.y, box.height)
        page.lines.append(line_of([word], box.height))
        return
    is_under_label = label.baseline < box.y
    left = box.x
    if is_under_label:
        left = min(cells_of(label.words), key=lambda cell: abs(cell[0].left - box.x))[-1].right
    word = Word(value, left, left + min(box.width, label.size), label.baseline, label.size)
    words = sorted([*label.words, word], key=lambda word: word.left)
    page.lines[page.lines.index(label)] = line_of(words, label.size)


def _add_table(page: Page, block: "LayoutBlock") -> None:
    """The table takes the place of its lines, unless it is code or prose that only looked like one."""
    grid = [[cell.bbox for cell in row] for row in [block.header, *(block.rows or [])] if row]
    boxes = {(r, c): box for r, row in enumerate(grid) for c, box in enumerate(row) if box}
    area = block.bbox
    if area is None or not boxes or len(grid) < 2 or len(grid[0]) < 2:
        return
    inside = [(line, [word for word in line.words if _distance(word, area) < word.height / 2]) for line in page.lines]
    inside = [(line, words) for line, words in inside if words]
    if all(line.character_width for line, _ in inside):
        return
    texts: dict[tuple[int, int], list[str]] = defaultdict(list)
    column_gaps: list[bool] = []
    for _, words in inside:
        near = {place: box for place, box in boxes.items() if _is_level(words[0], box)} or boxes
        runs = groupby(words, lambda word: min(near, key=lambda place: _distance(word, near[place])))  # noqa: B023
        cells = [(place, list(run)) for place, run in runs]
        for place, run in cells:
            texts[place].append(text_of(run))
        column_gaps += [
            gap(left[-1], right[0]) > _COLUMN_GAP * right[0].height for (_, left), (_, right) in pairwise(cells)
        ]
    if sum(column_gaps) < 0.8 * len(column_gaps):
        return
    rows = [["\n".join(texts[r, c]) for c in range(len(row))] for r, row in enumerate(grid)]
    first = inside[0][0]
    table = Line("", area.x, area.x + area.width, first.baseline, first.size, rows=rows)
    page.lines = _replaced(page.lines, {id(word) for _, words in inside for word in words}, table)


def _replaced(lines: Sequence[Line], taken: set[int], table: Line) -> list[Line]:
    kept: list[Line] = []
    is_placed = False
    for line in lines:
        rest = [word for word in line.words if id(word) not in taken]
        if len(rest) == len(line.words):
            kept.append(line)
            continue
        if rest:
            kept.append(line_of(rest, line.size))
        if not is_placed:
            kept.append(table)
            is_placed = True
    return kept


def _is_level(word: Word, box: "AnnotationRect") -> bool:
    return box.y <= word.baseline - word.height / 4 <= box.y + box.height


def _distance(word: Word, box: "AnnotationRect") -> float:
    x, y = (word.left + word.right) / 2, word.baseline - word.height / 4
    return max(box.x - x, x - box.x - box.width, 0) + max(box.y - y, y - box.y - box.height, 0)
