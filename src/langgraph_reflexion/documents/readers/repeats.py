"""What a part of a long table repeats: the rows above it that a reader would scroll up to see.

They are repeated as they stand, so one that was not needed does no harm.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from .breaks import breaks_in, role_after
from .rows import Row, share_a_figure_column

_MOST_SUBHEADER_ROWS = 2
_SAMPLE_ROWS = 20
_LONGEST_SUBHEADER = 600
_DEEPEST_INDENT = 3


def subheader_rows(body: Sequence[Row]) -> int:
    """How many rows just under the header may be units or further names."""
    for count in range(_MOST_SUBHEADER_ROWS, 0, -1):
        data = [row for row in body[count : count + _SAMPLE_ROWS] if len(row.values) > 1]
        if data and all(_may_describe(row, data) for row in body[:count]):
            return count
    return 0


def _may_describe(row: Row, data: Sequence[Row]) -> bool:
    """A row that has a label, as the data has, must stand above several columns that hold nothing but figures."""
    first = data[0]
    if len(row.values) < 2 and _indent(row) <= _indent(first) + 1:  # It may name a group.
        return False
    if share_a_figure_column(row, first) or row.has_merged_cell or sum(map(len, row.values)) > _LONGEST_SUBHEADER:
        return False
    if _indent(row) > _indent(first):
        return True
    described = row.filled_columns & first.figures.keys()
    for other in data:
        described -= other.filled_columns - other.figures.keys()
    return len(described) > 1


def led_rows(header: Row, body: Sequence[Row], group_names: Collection[int]) -> list[range]:
    """Each range of rows that may depend on its first row. A group's name is repeated anyway, and leads none."""
    ranges = [*_after_breaks(header, body, group_names), *_indented(body)]
    return [rows for rows in ranges if rows.start not in group_names]


def _after_breaks(header: Row, body: Sequence[Row], group_names: Collection[int]) -> Iterator[range]:
    """The row after a break may be a further header. After a blank row in a group, it may open the next group."""
    first_name = min(group_names, default=len(body))
    starts = set(group_names)
    for place in breaks_in(body):
        may_end_group = first_name < place.next and place.first_after_blank == place.next == place.last + 1
        if may_end_group or role_after(place, header, body_start=0) != "data":
            starts.add(place.next)
    for start, end in pairwise([*sorted(starts), len(body)]):
        yield range(start, end)


def _indented(body: Sequence[Row]) -> Iterator[range]:
    """A pivot table names a region in its first row only, and leaves that cell blank in the rest."""
    indents = [*map(_indent, body), 0]
    open_rows: list[int] = []
    for number, indent in enumerate(indents):
        while open_rows and indents[open_rows[-1]] >= indent:
            start = open_rows.pop()
            if number > start + 1:
                yield range(start, number)
        open_rows.append(number)


def _indent(row: Row) -> int:
    """How many blank cells it starts with."""
    for column, cell in enumerate(row.cells[:_DEEPEST_INDENT]):
        if cell.strip():
            return column
    return _DEEPEST_INDENT
