"""What every reader takes, a `File`, and what it gives: a `Document` of lines, in blocks, each with its place."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from ...core.files import decode
from ...core.sources import Place
from ...core.text import one_line

# A terminal's colours and cursor movements, its links and titles, and its choice of a character set.
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|\([0B])")


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    encoding: str | None = None
    """The encoding to assume if the text is not Unicode."""
    faults: list[str] = field(default_factory=list)
    """A sentence on each part that could not be read."""

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    def text(self) -> str:
        return _TERMINAL_CODE.sub("", decode(self.data, self.name, self.encoding))


class Span(NamedTuple):
    """A range of a file's lines, or of a sheet's rows, counted from 1."""

    first: int
    last: int


class PageStart(NamedTuple):
    line: int
    place: Place


Locate = Callable[[int, int], Place]
"""Takes the `start` and `end` of some of a document's lines, and returns where they stand in the file."""


@dataclass(frozen=True, slots=True)
class Block:
    """The lines from `start` up to `end`."""

    start: int
    end: int
    heading: str | None = None
    level: int = 0
    """A heading's depth. A document's own title has 0."""
    is_code: bool = False
    is_list: bool = False
    """It is a list, or some items of one."""
    header_lines: int = 0
    """How many of a table's lines are its header."""
    group_lines: tuple[int, ...] = ()
    """The lines of a table that name the group of rows below them."""
    led_lines: tuple[range, ...] = ()
    """Each range of a table's lines that may depend on its first."""

    @property
    def is_table(self) -> bool:
        return self.header_lines > 0


def title_block(title: str) -> Block:
    """A document's own title, which stands above all its headings and takes up none of its lines."""
    return Block(0, 0, heading=title)


def table_block(start: int, end: int, header_lines: int, group_rows: Iterable[int], led_rows: Iterable[range]) -> Block:
    """The rows are counted from the first below the header."""
    body = start + header_lines
    group_lines = tuple(body + row for row in group_rows)
    led_lines = tuple(range(body + rows.start, body + rows.stop) for rows in led_rows)
    return Block(start, end, header_lines=header_lines, group_lines=group_lines, led_lines=led_lines)


@dataclass
class Document:
    name: str
    """The title of what has no heading above it."""
    lines: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    locate: Locate | None = None
    """Without it, a line's place is that of its page."""
    pages: list[PageStart] = field(default_factory=list)
    """The line at which each page or slide starts. No passage lies on two."""
    is_record: bool = False
    """It stands alone, as a row of a database does, and has no sections."""

    def add(self, text: str, *, is_code: bool = False, is_list: bool = False) -> None:
        if text.strip():
            start, end = self._append(text.split("\n"))
            self.blocks.append(Block(start, end, is_code=is_code, is_list=is_list))

    def add_table(
        self, header: str, rows: Iterable[str], group_rows: Iterable[int] = (), led_rows: Iterable[range] = ()
    ) -> None:
        """A row counts as one line, whatever it holds, so that it is never cut."""
        start, end = self._append([header, *rows])
        self.blocks.append(table_block(start, end, 1, group_rows, led_rows))

    def add_heading(self, text: str, level: int) -> None:
        if text.strip():
            start, end = self._append([one_line(text)])
            self.blocks.append(Block(start, end, one_line(text), level))

    def start_page(self, place: Place) -> None:
        self.pages.append(PageStart(len(self.lines), place))

    def page_at(self, line: int) -> int:
        """How many pages have started by this line."""
        return bisect_right(self.pages, line, key=lambda page: page.line)

    def place_of(self, start: int, end: int) -> Place:
        """Where the lines from `start` up to `end` stand in the file."""
        if self.locate:
            return self.locate(start, end)
        page = self.page_at(start)
        return self.pages[page - 1].place if page else {}

    def _append(self, lines: list[str]) -> tuple[int, int]:
        """Add lines with a blank one after them, and return their start and end."""
        start = len(self.lines)
        self.lines += [*lines, ""]
        return start, start + len(lines)


Reader = Callable[[File], Iterable[Document]]
"""Reads one kind of file. If it raises, the documents that it has yielded so far are kept."""


def headers_and_footers(file: File, lines: Iterable[str]) -> Document:
    """A document of the distinct lines in a file's headers and footers, without those that are only a page number."""
    distinct = dict.fromkeys(line for line in lines if line.strip() and not line.isdigit())
    document = Document(f"{file.stem}: headers and footers", is_record=True)
    document.add("\n".join(distinct))
    return document


def locate_directly(start: int, end: int) -> Place:
    """The `Locate` of a document whose lines are those of its file."""
    return {"lines": [start + 1, end]}


def locate_by_spans(spans: Sequence[Span]) -> Locate:
    """The `Locate` of a converted text. For each of its lines, `spans` has the file's lines that it came from."""
    return lambda start, end: {"lines": covering(spans[start:end])}


def covering(spans: Sequence[Span]) -> list[int]:
    """The first and the last line of all these spans together."""
    return [min(span.first for span in spans), max(span.last for span in spans)]
