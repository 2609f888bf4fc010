"""Tables, found by how their texts line up. Rules are not needed, and many tables have none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from ..structure import is_list_item
from .lines import Line, Page, cells_of, text_of

_CELL_GAP = 0.6  # Of the text's height, as are the next two. A space is about 0.25.
_CLEAR_GAP = 1.0
_LONGEST_STEP = 3.2
_WORDS_OF_PROSE = 6
_LINES_OF_PROSE = 5
_MARGIN = 0.09  # Of the page's height. What stands apart there is a header or a footer.


@dataclass(slots=True)
class _Cell:
    text: str
    left: float
    right: float
    line: Line


@dataclass(slots=True)
class _Band:
    """The cells at one height, from left to right."""

    baseline: float
    height: float
    cells: list[_Cell]


Column = tuple[float, float]


def find_tables(page: Page) -> None:
    """Each table takes the place of its lines."""
    for region in _regions(_bands(page)):
        for bands, columns in _tables_in(region):
            taken = {id(cell.line) for band in bands for cell in band.cells}
            place = next(number for number, line in enumerate(page.lines) if id(line) in taken)
            first = page.lines[place]
            table = Line("", columns[0][0], columns[-1][1], first.baseline, first.size, rows=_rows(bands, columns))
            page.lines[place:] = [table, *(line for line in page.lines[place:] if id(line) not in taken)]


def _bands(page: Page) -> list[_Band]:
    """Without long runs of prose, which may stand beside a table on a page of two columns."""
    # Prose has wide spaces after its sentences, and wherever it is justified.
    split = [(x, cells_of(x.words, _CELL_GAP if len(x.words) <= _WORDS_OF_PROSE else _CLEAR_GAP)) for x in page.lines]
    bands: list[_Band] = []
    kept = []
    for is_plain, group in groupby(split, lambda pair: len(pair[1]) == 1 and len(pair[0].words) >= _WORDS_OF_PROSE):
        run = list(group)
        if not is_plain or len(run) < _LINES_OF_PROSE:
            kept += run
    for line, cells in sorted(kept, key=lambda pair: pair[0].baseline):
        if not bands or line.baseline - bands[-1].baseline > 0.35 * line.size:
            bands.append(_Band(line.baseline, 1.15 * line.size, []))
        for words in cells:
            left, right = min(words[0].left, words[-1].left), max(words[0].right, words[-1].right)
            bands[-1].cells.append(_Cell(text_of(words) if len(cells) > 1 else line.text, left, right, line))
        bands[-1].cells.sort(key=lambda cell: cell.left)
    if len(bands) > 1 and _is_running(bands[0], bands[1], page):
        bands.pop(0)
    if len(bands) > 1 and _is_running(bands[-1], bands[-2], page):
        bands.pop()
    return bands


def _is_running(band: _Band, neighbour: _Band, page: Page) -> bool:
    is_in_margin = not _MARGIN < band.baseline / page.height < 1 - _MARGIN
    return is_in_margin and abs(band.baseline - neighbour.baseline) > 2 * band.height


def _regions(bands: Sequence[_Band]) -> Iterator[list[_Band]]:
    region: list[_Band] = []
    for band in bands:
        if region and band.baseline - region[-1].baseline > _LONGEST_STEP * band.height:
            yield region
            region = []
        region.append(band)
    yield region


def _tables_in(region: Sequence[_Band]) -> Iterator[tuple[Sequence[_Band], list[Column]]]:
    """A table starts where texts stand side by side, and ends before a line that runs across its columns."""
    start = 0
    while start < len(region):
        end = start + 1
        if len(region[start].cells) > 1:
            end = _table_end(region, start)
            bands = region[start:end]
            columns = _columns(bands)
            if _is_table(bands, columns):
                yield bands, columns
        start = end


def _table_end(region: Sequence[_Band], start: int) -> int:
    end, widest = start + 1, region[start]
    for place in range(start + 1, len(region)):
        band = region[place]
        if len(band.cells) > 1:
            end, widest = place + 1, max(band, widest, key=lambda other: len(other.cells))
            continue
        cell, second = band.cells[0], widest.cells[1]
        in_first_column = cell.left < widest.cells[0].right
        if cell.right < widest.cells[0].left or (in_first_column and cell.right > second.left):
            break
        is_aligned = any(abs(cell.left - other.left) < 3 for other in region[place - 1].cells)
        if is_aligned and not in_first_column and end == place:  # In the first column, it may be the next text.
            end = place + 1
    return end


def _columns(bands: Sequence[_Band]) -> list[Column]:
    """The fullest rows set them. A cell over several of them moves none."""
    columns: list[Column] = []
    for band in sorted(bands, key=lambda band: (len(band.cells), band.baseline), reverse=True):
        for cell in band.cells:
            under = _columns_under(cell, columns)
            if not under:
                columns = sorted([*columns, (cell.left, cell.right)])
            elif len(under) == 1:
                left, right = columns[under[0]]
                columns[under[0]] = min(left, cell.left), max(right, cell.right)
    return _with_names(columns, bands)


def _with_names(columns: Sequence[Column], bands: Sequence[_Band]) -> list[Column]:
    """A name on the left of its column need not reach the numbers on the right. Such two never share a line."""
    merged: list[Column] = []
    before: set[int] = set()
    for column in columns:
        users = {number for number, band in enumerate(bands) if any(_columns_under(x, [column]) for x in band.cells)}
        if merged and not before & users and 0 in before | users:
            merged[-1], before = (merged[-1][0], column[1]), before | users
        else:
            merged.append(column)
            before = users
    return merged


def _columns_under(cell: _Cell, columns: Sequence[Column]) -> list[int]:
    return [place for place, (left, right) in enumerate(columns) if cell.left < right and cell.right > left]


def _is_table(bands: Sequence[_Band], columns: Sequence[Column]) -> bool:
    """As against code, a list, a form, terms with their definitions, two columns of prose, or justified text with wide spaces."""
    full = [band for band in bands if len(band.cells) > 1]
    cells = [cell for band in full for cell in band.cells]
    is_code = 2 * sum(cell.line.character_width > 0 for cell in cells) > len(cells)
    if is_code or len(columns) < 2 or len(full) < (3 if len(columns) == 2 else 2):
        return False
    if len(columns) == 2:
        labels = sum(is_list_item(f"{band.cells[0].text} ") or band.cells[0].text.endswith(":") for band in full)
        words = sum(band.cells[1].text.count(" ") + 1 for band in full) / len(full)
        if 2 * labels > len(full) or words > 1.5 * _WORDS_OF_PROSE:
            return False
    wordy = sum(all(cell.text.count(" ") >= _WORDS_OF_PROSE - 2 for cell in band.cells) for band in full)
    spanning = sum(len(_columns_under(cell, columns)) > 1 for cell in cells)
    gaps = [(right.left - left.right) / band.height for band in full for left, right in pairwise(band.cells)]
    is_spaced = 2 * sum(gap > _CLEAR_GAP for gap in gaps) > len(gaps) or (len(full) > 2 and not spanning)
    return is_spaced and 2 * wordy < len(full) and 5 * spanning <= len(cells)


def _rows(bands: Sequence[_Band], columns: Sequence[Column]) -> list[list[str]]:
    """A line that is closer than any two rows are, or a lone one that opens in lower case, goes on with its cells."""
    steps = [0.0, *(below.baseline - band.baseline for band, below in pairwise(bands))]
    opens_row = [len(band.cells) > 1 and band.cells[0].left < columns[0][1] for band in bands]
    row_step = min((step for step, opens in zip(steps[1:], opens_row[1:], strict=True) if opens), default=0)
    rows: list[list[str]] = []
    for band, step in zip(bands, steps, strict=True):
        is_lone_rest = len(band.cells) == 1 and band.cells[0].text[:1].islower() and band.cells[0].left > columns[0][1]
        goes_on = is_lone_rest or step < max(0.9 * row_step, 0.75 * band.height)
        placed = [(cell, _columns_under(cell, columns)) for cell in band.cells]
        figures = [place for cell, under in placed if not any(map(str.isalpha, cell.text)) for place in under]
        if not rows or not goes_on or any(rows[-1][place] for place in figures):  # Two figures are never one cell.
            rows.append([""] * len(columns))
        for cell, under in placed:
            for place in under if len(rows) == 1 else under[:1]:  # A name over several columns is that of each.
                rows[-1][place] = f"{rows[-1][place]}\n{cell.text}".lstrip()
    return rows
