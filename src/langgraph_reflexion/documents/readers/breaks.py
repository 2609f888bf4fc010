"""The places at which a table may end and another begin.

Only the form of the cells is known here, and it cannot tell the header "Client, Age" from the data "Tea, free". So a
table is cut only on clear signs. A row in doubt stays where it is, and is repeated under the header for the reader to judge.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Literal

from .rows import Form, Row, blank_rows_between, form_of, share_a_figure_column

_ROWS_ABOVE = 5
_ROWS_BELOW = 2
_DIGIT = re.compile(r"\d")

Role = Literal["data", "header", "in doubt"]


@dataclass(frozen=True)
class Break:
    """Two rows of several values, by their positions. Whatever lies between them is blank, or has one value."""

    rows: Sequence[Row]
    last: int
    next: int

    @property
    def first_after_blank(self) -> int | None:
        """The position of the first row in the break that has a blank one above it."""
        positions = range(self.last + 1, self.next + 1)
        return next((at for at in positions if blank_rows_between(self.rows[at - 1], self.rows[at])), None)


def breaks_in(rows: Sequence[Row]) -> Iterator[Break]:
    """Each blank row, row of one value, and row of words among figures. Evenly spaced rows have no break between them."""
    gaps = [0, *starmap(blank_rows_between, pairwise(rows)), 0]
    has_digit = [_DIGIT.search("".join(row.cells)) is not None for row in rows]
    wide_rows = [number for number, row in enumerate(rows) if len(row.values) > 1]
    for last, number in pairwise(wide_rows):
        has_blank = gaps[number] > 0 and not gaps[last] == gaps[number] == gaps[number + 1]
        if has_blank or number > last + 1 or (has_digit[last] and not has_digit[number]):
            yield Break(rows, last, number)


def role_after(place: Break, header: Row, body_start: int) -> Role:
    """What the row after a break is. `header` and `body_start` are those of the table before it."""
    rows = place.rows
    candidate = _Candidate(
        row=rows[place.next],
        header=header,
        above=rows[max(body_start, place.last + 1 - _ROWS_ABOVE) : place.last + 1],
        below=rows[place.next + 1 : place.next + 1 + _ROWS_BELOW],
        blank_rows=sum(starmap(blank_rows_between, pairwise(rows[place.last : place.next + 1]))),
        table_has_groups=len(rows[body_start].values) == 1,
    )
    if not candidate.below:
        return "data"
    if candidate.has_new_columns and candidate.is_set_apart:
        return "header"
    if candidate.has_figures_of_data:
        is_header_alike = share_a_figure_column(header, rows[place.last])
        return "in doubt" if is_header_alike and candidate.follows_blank else "data"
    if not candidate.follows_blank and place.next == place.last + 1:
        return _role_inside_table(candidate)
    if candidate.has_new_columns or candidate.repeats([header]):
        return "header"
    if candidate.repeats(candidate.above):
        return "data"
    if candidate.table_has_groups and not candidate.follows_blank:
        return _role_inside_table(candidate)
    if candidate.names_of_figures:
        return _role_among_figures(candidate)
    return _role_among_words(candidate)


@dataclass(frozen=True)
class _Candidate:
    """A row that could be a header, and what stands around it."""

    row: Row
    header: Row
    above: Sequence[Row]
    below: Sequence[Row]
    blank_rows: int
    table_has_groups: bool

    @property
    def follows_blank(self) -> bool:
        return self.blank_rows > 0

    @property
    def is_set_apart(self) -> bool:
        """Two blank rows stand above it, or one and a caption."""
        return self.row.span.first - self.above[-1].span.last > 2 and not self.table_has_groups

    @property
    def has_new_columns(self) -> bool:
        columns = self.row.filled_columns.intersection(*(other.filled_columns for other in self.below))
        return len(self.below) == _ROWS_BELOW and bool(columns - self.header.filled_columns - {0})

    @property
    def has_figures_of_data(self) -> bool:
        return share_a_figure_column(self.row, self.above[-1]) or share_a_figure_column(self.row, self.below[0])

    @property
    def names_of_figures(self) -> set[str]:
        """What it has in the columns where the rows beside it have figures."""
        columns = self.above[-1].figures | self.below[0].figures
        return {cell for column, cell in enumerate(self.row.cells) if column in columns and form_of(cell) != "empty"}

    @property
    def is_written_like_header(self) -> bool:
        return set(map(_style, self.names_of_figures)) <= set(map(_style, self.header.values))

    @property
    def table_mixes_words_and_figures(self) -> bool:
        """Then words in a column of figures are no sign of a header."""
        columns = {column for other in self.above for column in other.figures}
        wide_rows = [other for other in self.above if len(other.values) > 1]
        cells = [cell for other in wide_rows for column, cell in enumerate(other.cells) if column in columns]
        return "words" in map(form_of, cells)

    def repeats(self, others: Sequence[Row]) -> bool:
        """Whether one of these has the same value in some column."""
        pairs = (pair for other in others for pair in zip(self.row.cells, other.cells, strict=False))
        return any(cell.strip() and cell == other_cell for cell, other_cell in pairs)


def _role_inside_table(candidate: _Candidate) -> Role:
    """Nothing sets the row apart from the table, so it never starts another."""
    interrupts_figures = share_a_figure_column(candidate.above[-1], candidate.below[0])
    if not interrupts_figures or candidate.row.has_merged_cell or candidate.table_mixes_words_and_figures:
        return "data"
    is_further_header = candidate.is_written_like_header and candidate.row.cells != candidate.header.cells
    return "in doubt" if candidate.names_of_figures and is_further_header else "data"


def _role_among_figures(candidate: _Candidate) -> Role:
    if candidate.table_mixes_words_and_figures:
        return "in doubt"
    return "header" if len(candidate.names_of_figures) > 1 or candidate.is_written_like_header else "in doubt"


def _role_among_words(candidate: _Candidate) -> Role:
    if candidate.below[0].figures or candidate.table_has_groups or not candidate.follows_blank:
        return "data"
    return "header" if candidate.blank_rows > 1 else "in doubt"


def _style(text: str) -> tuple[Form, bool, bool, bool]:
    """How a text is written. The names on one sheet agree in this, and "n/a" or "TBD" seldom agrees with them."""
    first_word = text.split()[0]
    return form_of(text), first_word[0].isupper(), first_word.isupper(), first_word.isalnum()
