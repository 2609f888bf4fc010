"""Tables, written so that each value stays under its own column."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from ...core.text import one_line
from .document import Document, Span

LONGEST_ROW = 2_000
_ROWS_ABOVE_HEADER = 20
_SAMPLE_ROWS = 200
_LONGEST_NAME = 600


class Row(NamedTuple):
    cells: Sequence[str]
    text: str
    """The row as a passage shows it."""
    span: Span = (0, 0)

    @property
    def filled(self) -> int:
        """A cell that is merged with the one before it does not count."""
        return sum(1 for cell, _ in groupby(self.cells) if cell.strip())

    @property
    def is_merged(self) -> bool:
        return any(cell.strip() and cell == following for cell, following in pairwise(self.cells))

    @property
    def words(self) -> str:
        """The row as a line of text, for a title or a note."""
        return " ".join(cell for cell, _ in groupby(self.cells) if cell.strip())


def markdown_row(cells: Iterable[str], span: Span = (0, 0)) -> Row:
    texts = [one_line(cell) for cell in cells]
    return Row(texts, "| " + " | ".join(text.replace("|", "\\|") for text in texts) + " |", span)


def markdown_header(rows: Sequence[Row]) -> Row:
    """One header out of one or several rows, such as a year above its quarters."""
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    header = markdown_row((" ".join(dict.fromkeys(column)) for column in columns), (rows[0].span[0], rows[-1].span[1]))
    return header._replace(text=f"{header.text}\n|{' --- |' * len(header.cells)}")


def is_layout(grid: Sequence[Sequence[str]]) -> bool:
    """Whether a table only arranges running text. No column has so long a name."""
    return any(len(one_line(cell)) > _LONGEST_NAME for row in grid[:1] for cell in row)


def add_grid(document: Document, grid: Sequence[Sequence[str]], header_rows: int = 1) -> None:
    """A table of a page or slide. A merged cell stands in every place that it covers."""
    if is_layout(grid):
        for text in dict.fromkeys(cell for row in grid for cell in row):
            document.add(text)
        return
    rows = [markdown_row(cells) for cells in grid if any(cell.strip() for cell in cells)]
    if len(rows) > 1 and rows[0].is_merged and rows[0].filled == 1:
        document.add(rows.pop(0).words)
        header_rows -= 1
    if rows:
        end = max(header_rows if header_rows < len(rows) else 1, _header_end(rows, 0))
        _add_rows(document, markdown_header(rows[:end]), rows[end:])


def add_sheet(document: Document, rows: Sequence[Row], header_of: Callable[[Sequence[Row]], Row]) -> list[Span]:
    """Rows whose header may stand under a title and notes. Gives the span of each line that was added."""
    if not rows:
        return []
    start = _header_place(rows)
    end = _header_end(rows, start)
    while start and rows[start - 1].is_merged and rows[start - 1].filled > 1:
        start -= 1
    spans = [span for row in rows[:start] for span in _add_text(document, row.words, row.span)]
    return spans + _add_rows(document, header_of(rows[start:end]), rows[end:])


def _header_place(rows: Sequence[Row]) -> int:
    """The first row that is as wide as the table. One that lacks a few names counts if the data follows at once."""
    sample = rows[:_SAMPLE_ROWS]
    widths = Counter(map(_width, sample))
    widest = max(widths)
    repeated = max((filled for filled in widths if widths[filled] > 1 and filled > 1), default=widest)
    length = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
    for place, (row, following) in enumerate(pairwise(rows[:_ROWS_ABOVE_HEADER])):
        is_nearly_full = _width(row) >= min(repeated, max(widest * 2 / 3, 3)) and len(row.cells) >= length
        if _width(row) >= widest or (is_nearly_full and following.span[0] == row.span[1] + 1):
            return place
    return 0


def _width(row: Row) -> int:
    """A header's corner is often empty."""
    return row.filled + (row.filled > 1 and not row.cells[0].strip())


def _header_end(rows: Sequence[Row], start: int) -> int:
    """A name over several columns has theirs below it."""
    if start + 2 >= len(rows):
        return start + 1
    neighbours = zip(pairwise(rows[start].cells), pairwise(rows[start + 1].cells), strict=False)
    is_divided = any(left and left == right and below[0] != below[1] for (left, right), below in neighbours)
    return start + 1 + is_divided


def _add_rows(document: Document, header: Row, rows: Sequence[Row]) -> list[Span]:
    if not rows and len(header.text) > LONGEST_ROW:
        return _add_text(document, header.words, header.span)
    spans: list[Span] = []
    runs = [(is_long, list(run)) for is_long, run in groupby(rows, lambda row: len(row.text) > LONGEST_ROW)]
    for is_long, run in runs or [(False, [])]:
        if is_long:
            for row in run:
                spans += _add_fields(document, header, row)
            continue
        document.add_table(header.text, (row.text for row in run))
        spans += [row.span for row in (header, *run)]
        spans.append(spans[-1])
    return spans


def _add_fields(document: Document, header: Row, row: Row) -> list[Span]:
    """A row too long for one passage has a name beside each value. The short ones come first, and stay together."""
    named = zip_longest(header.cells, row.cells, fillvalue="")
    fields = [f"{name}: {value}" if name else value for name, value in named if value.strip()]
    short = "\n".join(field for field in fields if len(field) <= LONGEST_ROW // 4)
    long = [field for field in fields if len(field) > LONGEST_ROW // 4]
    return [span for text in (short, *long) for span in _add_text(document, text, row.span)]


def _add_text(document: Document, text: str, span: Span) -> list[Span]:
    before = len(document.lines)
    document.add(text)
    return [span] * (len(document.lines) - before)
