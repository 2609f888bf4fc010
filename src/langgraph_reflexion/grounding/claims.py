"""An answer's claims: its sentences, table rows and code blocks, each with the sources that its markers cite."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..core.prompts import NOT_ANSWERED
from ..core.records import Claim, Source
from ..core.sentences import Span, spans_in_paragraph
from ..core.text import STOP_WORDS, exact_words
from .blocks import Block, blocks_of
from .markers import Marker, find_markers, prose_of
from .references import cited_ids

_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3}(?=[^_]*\s))(?=[^\s*])(.+?)(?<=\S)\1(?![\w*])", re.DOTALL)
_FRAGMENT_WORDS = 3
"""With no more words than these, an item, a bold line or an opening says nothing by itself."""


@dataclass(frozen=True)
class Statement:
    """A part of an answer that can be true or false."""

    start: int
    end: int
    text: str
    """Without markers or emphasis. A table's row, a short item or a code block comes after the line that leads to it."""
    marked: list[int]
    """The sources that its own markers cite."""
    is_bare: bool = False
    """It is an opening such as "Bern." or "Yes.", which means something only after its question."""
    code: Block | None = None

    def as_claim(self, sources: Iterable[int]) -> Claim:
        return Claim(text=self.text, sources=list(dict.fromkeys(sources)), verdict="unchecked", quote="")


def statements_in(answer: str, references: Sequence[str], sources: Sequence[Source]) -> list[Statement]:
    """Headings, questions and lines that lead to a list state nothing, unless they cite a source."""
    known = {source["id"] for source in sources}
    markers = [marker for marker in find_markers(answer, cited_ids(references)) if known.issuperset(marker.numbers)]
    reader = _Reader(answer, markers)
    blocks = blocks_of(answer)
    for block in blocks:
        reader.read(block, is_last=block is blocks[-1])
    return reader.statements


def failed(claims: Sequence[Claim]) -> list[str]:
    return [claim["text"] for claim in claims if claim["verdict"] in {"unsupported", "contradicted"}]


class _Reader:
    """Goes through an answer's blocks in order, and remembers the line that leads to the present one."""

    def __init__(self, answer: str, markers: list[Marker]) -> None:
        self.statements: list[Statement] = []
        self._answer = answer
        self._markers = markers
        self._lead = ""
        prose = prose_of(answer).replace(
            "`", "X"
        )  # The splitter would take all between two code spans for a quotation.
        self._emphasis = _emphasis_in(prose)
        self._prose = _blanked(prose, [*self._emphasis, *((marker.start, marker.end) for marker in markers)])

    def read(self, block: Block, is_last: bool) -> None:
        if block.kind == "code":
            text = f"{self._lead}\n{block.code}".strip()
            self.statements.append(Statement(block.start, block.end, text, [], code=block))
            self._lead = ""
        elif block.kind in {"heading", "header"}:
            self._lead = self._text(block.start, block.end)
            self._add_if_marked(block.start, block.end)
        elif block.kind == "row":
            self._add(block.start, block.end, f"{self._lead} {self._text(block.start, block.end)}")
        else:
            self._read_paragraph(block, is_last)

    def _read_paragraph(self, block: Block, is_last: bool) -> None:
        lead = self._lead
        if block.kind == "paragraph":
            self._lead = ""
        starts = [block.start + start for start, _ in spans_in_paragraph(self._prose[block.start : block.end])]
        # Each sentence runs up to the next, so that a marker after its stop is its own.
        for start, end in pairwise([block.start, *starts[1:], block.end]):
            text = self._text(start, end)
            word_count = len(exact_words(text))
            is_fragment = 0 < word_count <= _FRAGMENT_WORDS
            is_whole_block = (start, end) == (block.start, block.end)
            is_bold_line = is_fragment and is_whole_block and self._is_emphasised(block) and text[-1].isalnum()
            is_opening = not self._answer[:start].strip()
            if end == block.end and not is_last and (text.endswith((":", "：")) or is_bold_line):
                self._lead = text
                self._add_if_marked(start, end)
            elif text == NOT_ANSWERED or text.endswith(("?", "？")):
                self._add_if_marked(start, end)
            elif is_fragment and is_whole_block and lead:
                self._add(start, end, f"{lead} {text}")
            elif word_count == 0 or (word_count == 1 and block.kind == "paragraph" and not is_opening):
                self._give_markers_to_last(start, end)  # Such as "or" between two commands, or "Sources: [1]".
            else:
                self._add(start, end, text, is_bare=is_opening and _is_bare(text))

    def _give_markers_to_last(self, start: int, end: int) -> None:
        if self.statements:
            self.statements[-1].marked.extend(self._marked(start, end))

    def _add(self, start: int, end: int, text: str, is_bare: bool = False) -> None:
        marked = self._marked(start, end)
        next_opens_at = next((first for first, last in self._emphasis if last == end and first > start), end)
        if self._answer[next_opens_at - 1].isspace():
            end = next_opens_at
        end = start + len(self._answer[start:end].rstrip())
        self.statements.append(Statement(start, end, text, marked, is_bare))

    def _add_if_marked(self, start: int, end: int) -> None:
        if self._marked(start, end) and len(exact_words(self._text(start, end))) > 1:
            self._add(start, end, self._text(start, end))

    def _marked(self, start: int, end: int) -> list[int]:
        return [number for marker in self._markers if start <= marker.start < end for number in marker.numbers]

    def _is_emphasised(self, block: Block) -> bool:
        return any(start == block.start for start, _ in self._emphasis)

    def _text(self, start: int, end: int) -> str:
        """A part of the answer without emphasis, and without markers or the space before them."""
        text = ""
        cuts = [(first, last, False) for first, last in self._emphasis]
        cuts += [(marker.start, marker.end, True) for marker in self._markers]
        for first, last, is_marker in sorted(cuts):
            if start <= first and last <= end:
                text += self._answer[start:first]
                text = text.removesuffix(" ") if is_marker else text
                start = last
        return (text + self._answer[start:end]).strip()


def _emphasis_in(prose: str) -> list[Span]:
    """Where the signs are that open and close bold or italic text."""
    spans: list[Span] = []
    for match in _EMPHASIS.finditer(prose):
        spans += [match.span(1), (match.end(2), match.end())]
    return spans


def _blanked(text: str, spans: Iterable[Span]) -> str:
    letters = list(text)
    for start, end in spans:
        letters[start:end] = " " * (end - start)
    return "".join(letters)


def _is_bare(text: str) -> bool:
    said = exact_words(text)
    return len(said) == 1 or (len(said) <= _FRAGMENT_WORDS and STOP_WORDS.isdisjoint(said))
