"""Tables, written so that each value stays under its own column, and each row with its group."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest

from ...core.text import one_line
from .document import Document, Span, title_block
from .headers import Table, tables_in_grid, tables_on_sheet
from .repeats import led_rows
from .rows import Row, group_names

LONGEST_ROW = 2_000
_LONGEST_SHORT_FIELD = LONGEST_ROW // 4
_LONGEST_COLUMN_NAME = 600
Grid = Sequence[Sequence[str]]


def is_layout(grid: Grid) -> bool:
    """Whether a table only arranges running text, which shows in a first row too long to be the columns' names."""
    first_row = grid[0] if grid else []
    return any(len(one_line(cell)) > _LONGEST_COLUMN_NAME for cell in first_row)


def add_grid(document: Document, grid: Grid, header_rows: int = 1) -> list[Span]:
    """Add a table of a page or slide. `header_rows` is how many rows the file marks as its header.

    Returns, for each new line, the positions in `grid` of the rows that it came from.
    """
    spans = []
    if is_layout(grid):
        for text in dict.fromkeys(cell for row in grid for cell in row):
            spans += _add_text(document, text, Span(0, len(grid) - 1))
        return spans
    rows = [Row(cells, Span(number, number)) for number, cells in enumerate(grid) if any(map(str.strip, cells))]
    for table in tables_in_grid(rows, header_rows):
        spans += _add_table(document, table)
    return spans


def sheet_documents(title: str, rows: Sequence[Row]) -> Iterator[tuple[Document, list[Span]]]:
    """A document for each table on a sheet, with the span of each of its lines. Its caption is in its title."""
    for table in tables_on_sheet(rows):
        captions = [one_line(note.values[0]) for note in table.notes if len(note.values) == 1]
        document = Document(title, blocks=[title_block(": ".join([title, *captions]))] if captions else [])
        yield document, _add_table(document, _without_empty_columns(table))


def _without_empty_columns(table: Table) -> Table:
    if table.header[0].as_written:
        return table
    used = sorted({column for row in (*table.header, *table.subheader, *table.body) for column in row.filled_columns})

    def narrowed(rows: Sequence[Row]) -> list[Row]:
        return [row._replace(cells=[row.cells[column] for column in used]) for row in rows]

    return Table(table.notes, narrowed(table.header), narrowed(table.subheader), narrowed(table.body))


def _add_table(document: Document, table: Table) -> list[Span]:
    """Add the notes and the table, which is interrupted at any row that is too long. Returns each new line's span."""
    spans = []
    for note in table.notes:
        spans += _add_text(document, " ".join(note.values), note.span)
    header = _with_subheader(_joined(table.header), table.subheader)
    if not table.body:
        if len(header.as_written) > LONGEST_ROW:
            return spans + _add_text(document, " ".join(header.values), header.span)
        return spans + _add_rows(document, header, [], [])

    groups = set(group_names(table.body))
    open_group: list[Row] = []
    texts = [_text(row) for row in table.body]
    for is_too_long, run in groupby(range(len(texts)), lambda number: len(texts[number]) > LONGEST_ROW):
        numbers = list(run)
        if is_too_long:
            for number in numbers:
                spans += _add_as_fields(document, header, table.body[number], open_group)
            continue
        rows = [] if numbers[0] in groups else list(open_group)
        group_rows = list(range(len(rows)))
        for number in numbers:
            if number in groups:
                group_rows.append(len(rows))
                open_group = [table.body[number]]
            rows.append(table.body[number])
        spans += _add_rows(document, header, rows, group_rows)
    return spans


def _joined(header: Sequence[Row]) -> Row:
    """One header, out of one or several rows, such as a year above its quarters."""
    if header[0].as_written:
        return header[0]
    columns = zip_longest(*(row.cells for row in header), fillvalue="")
    names = [" ".join(dict.fromkeys(column)) for column in columns]
    rule = "|" + " --- |" * len(names)
    return Row(names, Span(header[0].span.first, header[-1].span.last), f"{_markdown(names)}\n{rule}")


def _with_subheader(header: Row, subheader: Sequence[Row]) -> Row:
    """The rows are written one below the other. Only a row that is written as fields has their names joined."""
    if not subheader:
        return header
    columns = zip_longest(header.cells, *(row.cells for row in subheader), fillvalue="")
    names = [" ".join(filter(None, column)) for column in columns]
    text = "\n".join([header.as_written, *map(_text, subheader)])
    return Row(names, Span(header.span.first, subheader[-1].span.last), text)


def _text(row: Row) -> str:
    """A row as a passage shows it. One merged cell is no value of any column, so it is written once, in bold."""
    if row.as_written:
        return row.as_written
    if row.is_banner:
        return _markdown([f"**{one_line(row.values[0])}**", *[""] * (len(row.cells) - 1)])
    return _markdown(row.cells)


def _markdown(cells: Iterable[str]) -> str:
    escaped = [one_line(cell).replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(escaped)} |"


def _add_rows(document: Document, header: Row, rows: Sequence[Row], group_rows: Sequence[int]) -> list[Span]:
    document.add_table(header.as_written, map(_text, rows), group_rows, led_rows(header, rows, set(group_rows)))
    spans = [row.span for row in (header, *rows)]
    return [*spans, spans[-1]]  # The blank line after the table needs a span too.


def _add_as_fields(document: Document, header: Row, row: Row, group: Sequence[Row]) -> list[Span]:
    """Write a row with its column's name beside each value. The short fields come first, and stay together."""
    fields = [name_row.values[0] for name_row in group]
    for name, value in zip_longest(map(one_line, header.cells), row.cells, fillvalue=""):
        if value.strip():
            fields.append(f"{name}: {value}" if name else value)
    short_fields = [field for field in fields if len(field) <= _LONGEST_SHORT_FIELD]
    spans = _add_text(document, "\n".join(short_fields), row.span, is_list=True)
    for field in fields:
        if len(field) > _LONGEST_SHORT_FIELD:
            spans += _add_text(document, field, row.span, is_list=True)
    return spans


def _add_text(document: Document, text: str, span: Span, is_list: bool = False) -> list[Span]:
    """Text that `is_list` counts as a part of the table around it."""
    lines_before = len(document.lines)
    document.add(text, is_list=is_list)
    return [span] * (len(document.lines) - lines_before)
