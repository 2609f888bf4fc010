"""A page's words and lines, each where it stands. Distances are in points, from the top left of the upright page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ..scripts import lowered, raised, spelled_out

BREAK = "\ufffe"
"""PDFium's sign for a hyphen at the end of a line."""
_SCRIPT_SHIFT = (0.12, 0.7)  # Of the height of the text beside it.
_WIDE_GAP = 0.9


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    baseline: float
    height: float
    is_attached: bool = False
    """No space comes before it, as before an exponent."""


@dataclass(slots=True)
class Line:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    """That of its font."""
    first_word_width: float = 0
    character_width: float = 0
    """Zero unless all have the same, as in code."""
    words: list[Word] = field(default_factory=list)
    """Emptied once the page's tables are found."""
    rows: list[list[str]] = field(default_factory=list)
    """A table stands among the lines as one that has these."""


@dataclass
class Page:
    number: int
    label: str
    height: float
    lines: list[Line]


def usual_size(pages: Sequence[Page]) -> float:
    """The font size that most of a document's text has."""
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page.lines):
        sizes[line.size] += len(line.text) + sum(len(cell) for row in line.rows for cell in row)
    return max(sizes, key=lambda size: sizes[size], default=10.0)


def line_of(words: list[Word], size: float) -> Line:
    first, last, width = words[0], words[-1], _character_width(words)
    baseline = first.baseline if first.baseline == last.baseline else _main_word(words).baseline
    left, right = min(first.left, last.left), max(first.right, last.right)
    return Line(text_of(words, width), left, right, baseline, size, first.right - first.left, width, words)


def cells_of(words: Sequence[Word], least_gap: float = _WIDE_GAP) -> list[list[Word]]:
    """The runs of words between gaps that are wider than any space."""
    cells = [[words[0]]]
    for before, word in pairwise(words):
        if _gap(before, word) > least_gap * word.height:
            cells.append([])
        cells[-1].append(word)
    return cells


def _gap(before: Word, word: Word) -> float:
    return word.left - before.right if word.left >= before.left else before.left - word.right


def text_of(words: Sequence[Word], character_width: float = 0) -> str:
    """Words of one line. Given a `character_width`, they keep their spacing."""
    if not character_width and len({word.baseline for word in words}) == 1:
        return " ".join([word.text for word in words])
    parts: list[str] = []
    before = words[0]
    for cell in cells_of(words):
        main = _main_word(cell)
        for word in cell:
            text = _as_script(word, main)
            is_touching = word.baseline != before.baseline and _gap(before, word) < 0.12 * main.height
            if parts and not word.is_attached and not is_touching:
                parts.append(" " * (max(round(_gap(before, word) / character_width), 1) if character_width else 1))
            parts.append(text)
            before = word
    return spelled_out("".join(parts))


def _main_word(words: Sequence[Word]) -> Word:
    """One on the baseline that most of the text has. In `10` and its exponent `-12`, that is the first."""
    weights: dict[int, float] = defaultdict(float)
    for word in words:
        weights[round(word.baseline)] += len(word.text) * word.height**2 * (0.3 if word.is_attached else 1)
    return max(words, key=lambda word: (weights[round(word.baseline)], len(word.text)))


def _as_script(word: Word, main: Word) -> str:
    """A word that stands apart must also be smaller. Some fonts just sit higher than others."""
    shift = (main.baseline - word.baseline) / (main.height or 1)
    is_shifted = _SCRIPT_SHIFT[0] < abs(shift) < _SCRIPT_SHIFT[1]
    if not is_shifted or not (word.is_attached or word.height < 0.9 * main.height):
        return word.text
    return raised(word.text) if shift > 0 else lowered(word.text)


def _character_width(words: Sequence[Word]) -> float:
    width = (words[0].right - words[0].left) / len(words[0].text)
    if width <= 0 or any(abs((word.right - word.left) / len(word.text) - width) > 0.01 * width for word in words):
        return 0
    # Digits have one width in most fonts, and so have Chinese characters.
    letters = {word.text for word in words if word.text.isascii() and word.text.lower() != word.text.upper()}
    return width if len(letters) > 1 else 0
