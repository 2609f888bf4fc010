"""A table's row, the form of its cells, and the rows that name a group."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .document import Span

NO_SPAN = Span(0, 0)
_LONGEST_GROUP_NAME = 200
_WORDS_IN_A_FIGURE = 3
_AROUND_A_FIGURE = " $€£¥₹%()+-−"
_WITHOUT_SEPARATORS = str.maketrans("", "", ".,' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")

Form = Literal["empty", "words", "number", "year", "other figure"]
"""An "other figure" is a date, a time, a number with its unit, or a unit such as £000."""


class Covered(str):
    """The text of a merged cell, where it stands again in each further column that it covers."""


class Row(NamedTuple):
    cells: Sequence[str]
    """A merged cell has its text in every place that it covers."""
    span: Span = NO_SPAN
    as_written: str = ""
    """Its text in the file, if a passage is to show that."""

    @property
    def values(self) -> list[str]:
        """The cells that are not blank. A merged cell counts once."""
        return [cell for cell in self.cells if cell.strip() and not isinstance(cell, Covered)]

    @property
    def filled_columns(self) -> set[int]:
        return {column for column, cell in enumerate(self.cells) if cell.strip()}

    @property
    def has_merged_cell(self) -> bool:
        return any(isinstance(cell, Covered) and cell.strip() for cell in self.cells)

    @property
    def is_banner(self) -> bool:
        """Whether it is one merged cell, as a caption or the name of a group is."""
        return self.has_merged_cell and len(self.values) == 1

    @property
    def has_one_short_value(self) -> bool:
        values = self.values
        return len(values) == 1 and len(values[0]) <= _LONGEST_GROUP_NAME

    @property
    def is_name_alone(self) -> bool:
        """Whether it has one short value, which is merged or in the first column."""
        return self.has_one_short_value and (self.is_banner or self.cells[0] == self.values[0])

    @property
    def figures(self) -> dict[int, Form]:
        """The form of each cell that is a figure, by its column."""
        forms = enumerate(map(form_of, self.cells))
        return {column: form for column, form in forms if form not in ("empty", "words")}


def form_of(cell: str) -> Form:
    bare = cell.strip(_AROUND_A_FIGURE)
    if not any(map(str.isalnum, bare)):
        return "empty"
    if not bare[0].isdigit() or len(bare.split()) > _WORDS_IN_A_FIGURE:
        return "words"
    if len(cell) == 4 and cell.isdecimal() and cell.startswith(("19", "20")):
        return "year"
    if bare.translate(_WITHOUT_SEPARATORS).isdecimal() and not bare.startswith("000"):
        return "number"
    return "other figure"


def share_a_figure_column(row: Row, other: Row) -> bool:
    """Whether some column has the same form of figure in both, as it has in two rows of data."""
    return bool(row.figures.items() & other.figures.items())


def blank_rows_between(upper: Row, lower: Row) -> int:
    return max(lower.span.first - upper.span.last - 1, 0)


def group_names(body: Sequence[Row]) -> list[int]:
    """The positions of the rows that name the group below them, such as "Adults" and "Children".

    A row of one value could be data with values missing. It counts if it is merged, is bold or follows a blank row, or if
    the table opens with such a row.
    """
    short = [number for number, row in enumerate(body) if row.has_one_short_value]
    opens_with_group = 0 in short and len(short) <= len(body) / 2
    names = []
    for number in short:
        row = body[number]
        is_like_the_first = opens_with_group and (row.is_name_alone or row.filled_columns == body[0].filled_columns)
        if is_like_the_first or row.is_banner or _is_bold(row) or _opens_block(body, number):
            names.append(number)
    return names


def _is_bold(row: Row) -> bool:
    return len(row.cells) > 1 and row.cells[0].startswith("**") and row.cells[0].endswith("**")


def _opens_block(body: Sequence[Row], number: int) -> bool:
    """Whether a name has a blank row above it, and a wider row just below it."""
    if number in (0, len(body) - 1):
        return False
    above, row, below = body[number - 1 : number + 2]
    is_set_apart = blank_rows_between(above, row) > blank_rows_between(row, below)
    return row.is_name_alone and is_set_apart and len(below.values) > 1
