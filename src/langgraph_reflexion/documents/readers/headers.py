"""Finding each table's header, with the notes above it.

Rows are fused into one header only where the file has merged cells, or marks them as its header.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from .breaks import breaks_in, role_after
from .repeats import subheader_rows
from .rows import Covered, Row, blank_rows_between, share_a_figure_column

_ROWS_SEARCHED_FOR_HEADER = 20
_SAMPLE_ROWS = 200


class Table(NamedTuple):
    notes: Sequence[Row]
    """What stands above the header. The last of these may be its caption."""
    header: Sequence[Row]
    subheader: Sequence[Row]
    """Units or further names, which stay rows of their own."""
    body: Sequence[Row]


def tables_on_sheet(rows: Sequence[Row]) -> Iterator[Table]:
    """A sheet may have several tables, each under a title and notes. `rows` has none that is blank."""
    for run in _runs(rows):
        start = _header_start(run)
        end = _header_end(run, start)
        # Rows of merged cells just above the header name groups of its columns.
        while start > 0 and _names_columns_of(run[start - 1], run[start]):
            start -= 1
        if start > 0 and end == start + 1 and _tells_columns_apart(run[start - 1], run[start]):
            yield _table(run, start - 1, start, subheader_end=end)
        else:
            yield _table(run, start, end)


def tables_in_grid(rows: Sequence[Row], marked_rows: int) -> Iterator[Table]:
    """A page's table starts with its header, or its caption. `marked_rows` is how many the file marks as the header."""
    for run in _runs(rows):
        captions = takewhile(lambda row: row.is_banner, run[:-1])
        start = len(list(captions))
        marked = takewhile(lambda row: not row.is_name_alone, run[start:marked_rows])
        marked_end = start + len(list(marked)) if marked_rows < len(run) else 0
        yield _table(run, start, max(marked_end, _header_end(run, start)))
        marked_rows = 0


def _table(rows: Sequence[Row], start: int, end: int, subheader_end: int = 0) -> Table:
    """The first group's name may stand above the header, where it would pass for the caption of every group."""
    body_start = max(end + subheader_rows(rows[end:]), subheader_end)
    notes, header, subheader, body = rows[:start], rows[start:end], rows[end:body_start], rows[body_start:]
    has_later_group = any(row.is_banner for row in body[1:-1]) and not body[0].is_banner
    if notes and notes[-1].is_banner and has_later_group:
        return Table(notes[:-1], header, subheader, [notes[-1], *body])
    return Table(notes, header, subheader, body)


def _runs(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Cut before each further header and its notes."""

    @lru_cache(maxsize=1)
    def header_and_body_start(start: int, end: int) -> tuple[Row, int]:
        top = rows[start:end]
        if sum(len(row.values) > 1 for row in top) == 1:
            return top[-1], len(rows)  # There is a header, and no body yet.
        header_start = _header_start(top)
        header_end = _header_end(top, header_start)
        return top[header_start], start + header_end + subheader_rows(top[header_end:])

    start = 0
    for place in breaks_in(rows):
        header, body_start = header_and_body_start(start, min(place.last + 1, start + _ROWS_SEARCHED_FOR_HEADER))
        if body_start <= place.last and role_after(place, header, body_start) == "header":
            # Rows of one value are the first table's up to a blank row, and all the second's if there is none.
            cut = place.first_after_blank or place.last + 1
            yield rows[start:cut]
            start = cut
    if rows:
        yield rows[start:]


def _header_start(rows: Sequence[Row]) -> int:
    """The first row that is as wide as the table. One that lacks a few names counts if the data follows at once."""
    columns = _table_columns(rows)
    candidates = [(number, row) for number, row in enumerate(rows[:_ROWS_SEARCHED_FOR_HEADER]) if len(row.values) > 1]
    for (number, row), (next_number, following) in pairwise(candidates):
        below = rows[min(next_number + 1, len(rows) - 1)]
        names_figures = below.figures.keys() & following.filled_columns and not following.figures
        if names_figures and len(following.values) > len(row.values) and not blank_rows_between(following, below):
            continue  # The header is the next row.
        named = columns & (row.filled_columns | {min(columns, default=0)})  # A header's corner is often empty.
        is_nearly_full = len(named) >= max(len(columns) * 2 / 3, 3) and len(row.cells) > max(columns)
        if named == columns or (is_nearly_full and not blank_rows_between(row, rows[number + 1])):
            return number
        # Unnamed notes in the margin make the data wider than its header.
        names_every_figure = following.figures.keys() <= row.filled_columns - row.figures.keys()
        if names_every_figure and share_a_figure_column(following, below):
            return number
    return candidates[0][0] if len(candidates) > 1 else 0


def _table_columns(rows: Sequence[Row]) -> set[int]:
    """The columns that most rows fill, which leaves out a note in the margin."""
    sample = [row for row in rows[:_SAMPLE_ROWS] if len(row.values) > 1]
    counts = Counter(column for row in sample for column in row.filled_columns)
    return {column for column, count in counts.items() if count > max(len(sample) / 2, 1)}


def _header_end(rows: Sequence[Row], start: int) -> int:
    end = start + 1
    while end + 1 < len(rows) and _names_columns_of(rows[end - 1], rows[end]):
        end += 1
    return end


def _tells_columns_apart(upper: Row, header: Row) -> bool:
    """Whether a header uses a name twice, under a row that has several, as a merged header does once it is saved as CSV."""
    repeats_a_name = len(set(header.values)) < len(header.values)
    return repeats_a_name and len(upper.values) > 1 and not blank_rows_between(upper, header)


def _names_columns_of(upper: Row, lower: Row) -> bool:
    """Whether two rows are one header, as a year above its quarters is.

    The upper has a merged cell above different names, and wherever it has a name of its own the lower has no other.
    """
    if upper.is_banner and upper.cells[0].strip():
        return False
    if len(lower.values) < 2 or blank_rows_between(upper, lower):
        return False
    covered = {column for column, cell in enumerate(upper.cells) if isinstance(cell, Covered) and cell.strip()}
    if all(isinstance(lower.cells[column], Covered) for column in covered & lower.filled_columns):
        return False
    merged = covered | {column - 1 for column in covered}
    for column, (above, below) in enumerate(zip_longest(upper.cells, lower.cells, fillvalue="")):
        if column not in merged and above.strip() and below.strip() and above != below:
            return False
    return True
