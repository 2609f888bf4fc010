"""The words that a page holds as text, from PDFium, in the order in which they were written."""

import ctypes
import math
import re
from collections import Counter
from contextlib import closing
from typing import Any

from ....core.errors import require
from .lines import BREAK, Line, Page, Word, line_of

_WORD = re.compile(f"[^\\s{BREAK}]+{BREAK}?")
_SAME_LINE = 0.7  # Of the text's height: the most that a word can be raised or lowered.
_ANGLES_SAMPLED = 15


def read_page(page: Any, number: int, label: str) -> Page:
    """PDFium orders words as a viewer would show them, so the page is first turned until its text is upright."""
    raw = require("pypdfium2.raw", "documents")
    shown = page.get_rotation()
    with closing(page.get_textpage()) as text_page:
        upright = _upright_rotation(raw, text_page, shown)
        lines = _TextLayer(raw, page, text_page).lines() if upright == shown else []
    if upright != shown:
        page.set_rotation(upright)
        with closing(page.get_textpage()) as text_page:
            lines = _TextLayer(raw, page, text_page).lines()
    return Page(number, label, page.get_height(), lines, turn=(shown - upright) % 360)


def _upright_rotation(raw: Any, text_page: Any, shown: int) -> int:
    count = text_page.count_chars()
    sample = range(0, count, count // _ANGLES_SAMPLED + 1)
    drawn = (index for index in sample if not raw.FPDFText_IsGenerated(text_page, index))
    quarters = Counter(round(raw.FPDFText_GetCharAngle(text_page, index) / (math.pi / 2)) for index in drawn)
    return int(-90 * quarters.most_common(1)[0][0] % 360) if quarters else shown


class _TextLayer:
    """Asks for a few characters of each word only: each question is a call into C, and there are millions."""

    def __init__(self, raw: Any, page: Any, text_page: Any) -> None:
        self._raw, self._handle = raw, text_page.raw
        self._rotation, self._bounds = page.get_rotation(), page.get_bbox()
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        text, count = text_page.get_text_range(), text_page.count_chars()
        if len(text) != count:  # Some characters were left out or took two places, and the indexes must agree.
            text = "".join(chr(raw.FPDFText_GetUnicode(self._handle, index) or 32) for index in range(count))
        self._text: str = text.replace("\x02", BREAK)

    def lines(self) -> list[Line]:
        groups: list[list[Word]] = []
        middles: list[list[int]] = []
        end = 0
        for match in _WORD.finditer(self._text):
            words = self._words(*match.span())
            if not groups or not _continues(groups[-1], words[0], "\n" in self._text[end : match.start()]):
                groups.append([])
                middles.append([])
            groups[-1] += words
            middles[-1].append(match.start())
            end = match.end()
        return [
            line_of(words, self._font_size(starts[len(starts) // 2]))
            for words, starts in zip(groups, middles, strict=True)
        ]

    def _words(self, start: int, end: int) -> list[Word]:
        """One, unless some of it is raised or lowered."""
        word = self._word(start, end, is_attached=False)
        if end - start == 1:
            return [word]
        last_shift = abs(self._origin(end - 1)[1] - word.baseline)
        runs_downwards = last_shift > 1.5 * word.height
        if runs_downwards or (last_shift < 0.5 and word.text.isalpha()):
            return [word]
        words: list[Word] = []
        baseline = word.baseline
        for index in range(start + 1, end):
            own = self._origin(index)[1]
            if abs(own - baseline) > 0.5:
                words.append(self._word(start, index, is_attached=bool(words)))
                start, baseline = index, own
        return [*words, self._word(start, end, is_attached=True)] if words else [word]

    def _word(self, start: int, end: int, is_attached: bool) -> Word:
        left, baseline = self._origin(start)
        box = self._box
        self._raw.FPDFText_GetLooseCharBox(self._handle, end - 1, box)
        x1, y1 = self._upright(box.left, box.top)
        x2, y2 = self._upright(box.right, box.bottom)
        return Word(self._text[start:end], min(left, x1, x2), max(left, x1, x2), baseline, abs(y2 - y1), is_attached)

    def _origin(self, index: int) -> tuple[float, float]:
        self._raw.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._upright(self._x.value, self._y.value)

    def _upright(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self._bounds
        if self._rotation == 0:
            return x - left, top - y
        if self._rotation == 90:
            return y - bottom, x - left
        return (right - x, y - bottom) if self._rotation == 180 else (top - y, right - x)

    def _font_size(self, index: int) -> float:
        matrix = self._raw.FS_MATRIX()
        self._raw.FPDFText_GetMatrix(self._handle, index, matrix)
        size: float = self._raw.FPDFText_GetFontSize(self._handle, index) * math.hypot(matrix.c, matrix.d)
        return round(abs(size), 1) or 1.0


def _continues(line: list[Word], word: Word, follows_line_end: bool) -> bool:
    """PDFium also ends a line after an exponent, so its word for it is not enough."""
    last = line[-1]
    height = max(last.height, word.height)
    if min(abs(word.baseline - last.baseline), abs(word.baseline - line[0].baseline)) > _SAME_LINE * height:
        return False
    return not follows_line_end or word.left > last.right - height
