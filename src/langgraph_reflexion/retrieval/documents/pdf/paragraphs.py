"""From a PDF's lines to its headings, paragraphs, code and tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise

from ....core.text import sentences, words
from ..structure import is_list_item
from .hyphens import HYPHENS, Spelling
from .lines import BREAK, Line, Page, usual_size

Outline = dict[int, list[tuple[str, int]]]
"""The headings on each page, with their levels."""
_LARGER = 1.15
_HEADING_CHARS = 120
_PROSE_WIDTH = 20  # In font sizes. A shorter line has probably been ended on purpose.
_SENTENCE_ENDS = tuple(".!?:。！？")


@dataclass
class Paragraph:
    text: str
    lines: Sequence[Line] = ()
    level: int = 0
    """A heading's."""
    rows: list[list[str]] = field(default_factory=list)

    @property
    def is_code(self) -> bool:
        return _is_code(self.lines)

    @property
    def is_prose(self) -> bool:
        return not (self.level or self.rows or self.is_code)


class Typography:
    """A document's usual font size and line spacing, by which its parts are told apart."""

    def __init__(self, pages: Sequence[Page], outline: Outline) -> None:
        lines = [line for page in pages for line in page.lines]
        self._size = usual_size(pages)
        steps = Counter(round((below.baseline - line.baseline) / line.size, 1) for line, below in pairwise(lines))
        self._spacing = max((step for step in steps if 0.9 < step < 2.6), key=lambda step: steps[step], default=1.2)
        larger = {line.size for line in lines if self._looks_like_heading(line)}
        self._levels = {} if outline else {size: level for level, size in enumerate(sorted(larger, reverse=True), 1)}
        self._outline = outline
        self._spelling = Spelling(line.text for line in lines)

    def paragraphs(self, page: Page) -> list[Paragraph]:
        found: list[Paragraph] = []
        done = 0
        for heading, level in self._outline.get(page.number, []):
            place = _lines_saying(heading, page.lines, done)
            if place:
                found += self._body(page.lines[done : place.start])
                printed = reduce(self._spelling.joined, (page.lines[number].text for number in place))
                heading, done = max(printed, heading, key=len), place.stop  # The one that has its number.
            found.append(Paragraph(heading, level=level))
        return [*found, *self._body(page.lines[done:])]

    def mend(self, page: list[Paragraph], following: list[Paragraph]) -> None:
        """A sentence that runs over the page's end is finished on the page where it began, and a table keeps its header."""
        if not page or not following:
            return
        opening = following[0]
        if opening.rows:
            header = page[-1].rows[:1]
            if header and len(header[0]) == len(opening.rows[0]) and header[0] != opening.rows[0]:
                opening.rows = header + opening.rows
            return
        # Footnotes, in a smaller font, may stand in between.
        sized = (
            x
            for x in reversed(page)
            if not (x.is_prose and opening.lines) or x.lines[-1].size > opening.lines[0].size / 1.05
        )
        last = next(sized, None)
        if last and self._runs_on(last, opening):
            rest = sentences(opening.text)[0]
            last.text = self._spelling.joined(last.text, rest)
            opening.text = opening.text.partition(rest)[2].lstrip()

    def _runs_on(self, paragraph: Paragraph, following: Paragraph) -> bool:
        if not (paragraph.is_prose and following.is_prose and paragraph.text and following.text):
            return False
        last = paragraph.lines[-1]
        if paragraph.text.rstrip("\"'”’)]").endswith(_SENTENCE_ENDS) or is_list_item(following.text):
            return False
        is_alike = abs(last.size - following.lines[0].size) < 0.5
        return is_alike and (following.text[0].islower() or last.text.endswith(HYPHENS) or _is_wide(last))

    def _body(self, lines: Sequence[Line]) -> list[Paragraph]:
        found: list[Paragraph] = []
        for group in self._groups(lines):
            paragraph = self._paragraph(group)
            is_new_column = bool(found) and paragraph.is_prose and group[0].baseline < found[-1].lines[-1].baseline
            if is_new_column and paragraph.text[:1].islower() and self._runs_on(found[-1], paragraph):
                found[-1] = Paragraph(self._spelling.joined(found[-1].text, paragraph.text), [*found[-1].lines, *group])
            else:
                found.append(paragraph)
        return found

    def _groups(self, lines: Sequence[Line]) -> Iterator[list[Line]]:
        group: list[Line] = []
        edge = max((line.right for line in lines), default=0)
        for line in lines:
            starts_item = bool(group) and is_list_item(line.text) and not _breaks_off(group[-1], line, edge)
            if group and (self._is_apart(group[-1], line) or (starts_item and not line.character_width)):
                yield group
                group = []
            group.append(line)
        if group:
            yield group

    def _is_apart(self, line: Line, below: Line) -> bool:
        if line.rows or below.rows or max(line.size, below.size) > _LARGER * min(line.size, below.size):
            return True
        step = (below.baseline - line.baseline) / line.size
        if line.character_width and below.character_width:
            return not 0 < step < 2.6 * self._spacing  # Code may have an empty line.
        return not 0 < step < 1.2 * self._spacing

    def _paragraph(self, lines: list[Line]) -> Paragraph:
        first = lines[0]
        if first.rows:
            rows = [[reduce(self._spelling.joined, cell.split("\n")) for cell in row] for row in first.rows]
            return Paragraph("", lines, rows=[[cell.replace(BREAK, "-") for cell in row] for row in rows])
        if _is_code(lines):
            return Paragraph(_as_code(lines), lines)
        text = first.text
        edge = max(line.right for line in lines)
        for line, below in pairwise(lines):
            goes_on = _is_full(line, below, edge) and (below.text[:1].islower() or _is_wide(line))
            is_wrapped = goes_on or line.text.endswith(HYPHENS)
            text = self._spelling.joined(text, below.text) if is_wrapped else f"{text}\n{below.text}"
        is_heading = len(text) <= _HEADING_CHARS and all(map(self._looks_like_heading, lines))
        return Paragraph(text, lines, self._levels.get(first.size, 0) if is_heading else 0)

    def _looks_like_heading(self, line: Line) -> bool:
        return line.size > _LARGER * self._size and any(map(str.isalpha, line.text)) and not line.text.endswith(".")


def _is_wide(line: Line) -> bool:
    return line.right - line.left > _PROSE_WIDTH * line.size


def _is_full(line: Line, below: Line, edge: float) -> bool:
    """Whether the next word would not have fitted."""
    return line.right + line.size + below.first_word_width > edge


def _breaks_off(line: Line, below: Line, edge: float) -> bool:
    """Then what opens the next line may only look like a list's marker: "see section", and then "7.3 for more"."""
    is_open = line.text[-1:].isalpha() and not is_list_item(line.text)
    return is_open and _is_wide(line) and _is_full(line, below, edge)


def _is_code(lines: Sequence[Line]) -> bool:
    """A line of one word does not show whether its letters have one width."""
    telling = [line for line in lines if " " in line.text]
    return 2 * sum(line.character_width > 0 for line in telling) > len(telling)


def _as_code(lines: Sequence[Line]) -> str:
    margin, width = min(line.left for line in lines), max(line.character_width for line in lines)
    return "\n".join(" " * round((line.left - margin) / width) + line.text for line in lines)


def _lines_saying(heading: str, lines: Sequence[Line], start: int) -> range | None:
    """The line of a heading, or its two. They may have a number before it."""
    said = "".join(words(heading))
    for count in (1, 2) if said else ():
        for first in range(start, len(lines) - count + 1):
            text = " ".join(line.text for line in lines[first : first + count])
            if len(text) < len(heading) + 15 and "".join(words(text)).endswith(said):
                return range(first, first + count)
    return None
