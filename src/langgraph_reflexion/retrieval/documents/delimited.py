"""CSV and TSV as people save them: whole rows as they were written, under their header."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence

from ...core import limits
from .document import Document, File, lines_by
from .tables import Row, add_sheet

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 100


def read_delimited(file: File) -> Iterator[Document]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))  # The module has one for all its readers.
    lines = file.text().split("\n")
    if lines[0].startswith("sep=") and len(lines[0]) == len("sep=;"):  # Excel's own way of saying it.
        delimiter, lines[0] = lines[0][-1], ""
    else:
        candidates = f"\t{_DELIMITERS}" if file.suffix == ".tsv" else _DELIMITERS
        delimiter = max(candidates, key=lambda candidate: _regularity(lines[:_SAMPLE_LINES], candidate))
    document = Document(file.stem)
    spans = add_sheet(document, list(_rows(lines, delimiter)), _as_written)
    document.locate = lines_by(spans)
    yield document


def _as_written(header: Sequence[Row]) -> Row:
    return Row(header[0].cells, "\n".join(row.text for row in header), (header[0].span[0], header[-1].span[1]))


def _regularity(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """How many rows this delimiter splits into the same number of cells, and that number."""
    widths = Counter(len(row.cells) for row in _rows(lines, delimiter))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[Row]:
    start, width = 0, 0
    while start < len(lines):
        cells, end = _record(lines, start, delimiter, width)
        if any(cell.strip() for cell in cells):
            yield Row(cells, "\n".join(lines[start:end]), (start + 1, end))
            width = len(cells)
        start = end


def _record(lines: Sequence[str], start: int, delimiter: str, width: int) -> tuple[list[str], int]:
    """The cells of the row at this line, and where it ends. A quotation mark that opens no proper cell is text."""
    plain = lines[start].split(delimiter)
    if '"' not in lines[start]:
        return plain, start + 1
    following = (f"{lines[number]}\n" for number in range(start, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:
        return plain, start + 1
    end = start + reader.line_num
    swallows_rows = end > start + 1 and all(line.count(delimiter) + 1 == width > 1 for line in lines[start:end])
    return (plain, start + 1) if swallows_rows else (cells, end)
