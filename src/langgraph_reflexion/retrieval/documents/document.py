"""What every reader takes, a `File`, and what it gives: a `Document` of lines, in blocks, each with its place."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from typing_extensions import TypedDict

from ...core.files import decode
from ...core.text import one_line


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    encoding: str | None = None
    """That of a text which is not Unicode."""
    faults: list[str] = field(default_factory=list)
    """A sentence on each part that could not be read."""

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    def text(self) -> str:
        return decode(self.data, self.name, self.encoding)


class Place(TypedDict, total=False):
    """The fields of a result that say where it stands."""

    url: str
    page: int
    lines: list[int]
    metadata: dict[str, Any]


Span = tuple[int, int]
"""The first and the last line of a file, or row of a sheet, counted from 1."""
Locate = Callable[[int, int], Place]
"""The place of a document's lines, from the first up to the second."""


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
    header: int = 0
    """How many of a table's lines are its header."""


@dataclass
class Document:
    name: str
    """The title of what has no heading above it."""
    lines: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    locate: Locate | None = None
    pages: list[tuple[int, Place]] = field(default_factory=list)
    """The line at which each page or slide starts. No passage lies on two."""
    is_record: bool = False
    """It stands alone, as a row of a database does, and has no sections."""

    def add(self, text: str, *, is_code: bool = False, is_list: bool = False) -> None:
        if text.strip():
            start, end = self._append(text.split("\n"))
            self.blocks.append(Block(start, end, is_code=is_code, is_list=is_list))

    def add_table(self, header: str, rows: Iterable[str]) -> None:
        """A row counts as one line, whatever it holds, so that it is never cut."""
        start, end = self._append([header, *rows])
        self.blocks.append(Block(start, end, header=1))

    def add_heading(self, text: str, level: int) -> None:
        if text.strip():
            start, end = self._append([one_line(text)])
            self.blocks.append(Block(start, end, one_line(text), level))

    def turn_page(self, place: Place) -> None:
        self.pages.append((len(self.lines), place))

    def page_at(self, line: int) -> int:
        """How many pages have started by this line."""
        return bisect_right(self.pages, line, key=lambda page: page[0])

    def place_of(self, start: int, end: int) -> Place:
        if self.locate:
            return self.locate(start, end)
        page = self.page_at(start)
        return self.pages[page - 1][1] if page else {}

    def _append(self, lines: list[str]) -> tuple[int, int]:
        start = len(self.lines)
        self.lines += [*lines, ""]
        return start, len(self.lines) - 1


Reader = Callable[[File], Iterable[Document]]
"""One that raises `ConfigError` keeps the documents that it has given so far."""


def running_text(file: File, lines: Iterable[str]) -> Document:
    """What a file's headers and footers say, each thing once. A page number alone says nothing."""
    document = Document(f"{file.stem}: headers and footers", is_record=True)
    document.add("\n".join(dict.fromkeys(line for line in lines if not line.isdigit() and line.strip())))
    return document


def own_lines(start: int, end: int) -> Place:
    """For a document whose lines are those of its file."""
    return {"lines": [start + 1, end]}


def lines_by(spans: Sequence[Span]) -> Locate:
    """For a converted text. `spans` has the lines of the file that each of its lines came from."""
    return lambda start, end: {"lines": covering(spans[start:end])}


def covering(spans: Sequence[Span]) -> list[int]:
    return [min(first for first, _ in spans), max(last for _, last in spans)]
