"""The words that a page holds as text, from PDFium, in the order in which they were written."""

import ctypes
import math
from collections import Counter
from contextlib import closing
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.errors import require
from .lines import BREAK, Line, Page, Word, line_of

Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Points = NDArray[np.float64]
_SPACES = np.array([code for code in range(0x80, 0x3001) if chr(code).isspace()], "<u4")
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
    return Page(number, label, page.get_height(), lines)


def upright_box(page: Any, box: Any) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of one of PDFium's rectangles."""
    x, y = _upright(page, np.array([box.left, box.right]), np.array([box.top, box.bottom]))
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def _upright(page: Any, x: Points, y: Points) -> tuple[Points, Points]:
    left, bottom, right, top = page.get_bbox()
    turned = {0: (x - left, top - y), 90: (y - bottom, x - left), 180: (right - x, y - bottom)}
    return turned.get(page.get_rotation(), (top - y, right - x))


def _upright_rotation(raw: Any, text_page: Any, shown: int) -> int:
    count = text_page.count_chars()
    sample = range(0, count, count // _ANGLES_SAMPLED + 1)
    drawn = (index for index in sample if not raw.FPDFText_IsGenerated(text_page, index))
    quarters = Counter(round(raw.FPDFText_GetCharAngle(text_page, index) / (math.pi / 2)) for index in drawn)
    return int(-90 * quarters.most_common(1)[0][0] % 360) if quarters else shown


class _TextLayer:
    """A manual has millions of characters, so they are measured in arrays and not one by one."""

    def __init__(self, raw: Any, page: Any, text_page: Any) -> None:
        self._raw, self._page, self._handle = raw, page, text_page.raw
        text, count = text_page.get_text_range(), text_page.count_chars()
        if len(text) != count:  # Some characters were left out or took two places, and the indexes must agree.
            text = "".join(chr(raw.FPDFText_GetUnicode(self._handle, index) or 32) for index in range(count))
        self._text: str = text.replace("\x02", BREAK)
        self._codes = np.frombuffer(self._text.encode("utf-32-le", "surrogatepass"), "<u4")

    def lines(self) -> list[Line]:
        is_inked = (self._codes > ord(" ")) & ~np.isin(self._codes, _SPACES)
        if not is_inked.any():
            return []
        opens_word = is_inked & ~np.append(False, is_inked & (self._codes != ord(BREAK)))[:-1]
        opens_part = opens_word.copy()
        opens_part[self._baseline_shifts(is_inked)] = True
        starts = np.flatnonzero(opens_part)
        ends = np.flatnonzero(is_inked & np.append(opens_part | ~is_inked, True)[1:]) + 1
        is_attached = ~opens_word[starts]
        origins, baselines = self._origins(starts)
        lefts, rights, heights = self._boxes(ends - 1)
        lefts, rights = np.minimum(origins, lefts), np.maximum(origins, rights)
        texts = [self._text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        fields = (column.tolist() for column in (lefts, rights, baselines, heights, is_attached))
        words = list(map(Word, texts, *fields))

        # PDFium also ends a line after an exponent, so its word for it is not enough.
        nearby_height = np.maximum.reduce([np.roll(heights, shift) for shift in (2, 1, 0)])[1:]
        follows_line_end = np.diff(np.cumsum(self._codes == ord("\n"))[starts]) > 0
        goes_back = follows_line_end & (lefts[1:] < rights[:-1] - nearby_height)
        goes_down = np.abs(np.diff(baselines)) > _SAME_LINE * nearby_height
        firsts = [0, *(np.flatnonzero((goes_back | goes_down) & ~is_attached[1:]) + 1).tolist(), len(words)]
        lengths = ends - starts
        lines = (
            line_of(words[first:end], self._font_size(int(starts[first + lengths[first:end].argmax()])))
            for first, end in pairwise(firsts)
        )
        return [line for line in lines if line.text]

    def _baseline_shifts(self, is_inked: Mask) -> list[int]:
        """The characters that stand higher or lower than the one before. Letters between letters need no look."""
        is_letter = (self._codes | 32) - np.uint32(ord("a")) < 26
        is_inner = is_letter & np.append(False, is_letter[:-1]) & np.append(is_letter[1:], False)
        looked_at = np.flatnonzero(is_inked & ~is_inner)
        across, down = (np.abs(np.diff(coordinates)) for coordinates in self._origins(looked_at))
        is_shifted = (down > 0.5) & (across > 0.5)  # Text that runs downwards is not.
        return [self._start_of_run(index, is_inner) for index in looked_at[1:][is_shifted].tolist()]

    def _start_of_run(self, index: int, is_inner: Mask) -> int:
        """A raised run of letters may start among those that got no look."""
        while is_inner[index - 1] and np.ptp(self._origins(np.array([index - 1, index]))[1]) < 0.5:
            index -= 1
        return index

    def _origins(self, indexes: Indexes) -> tuple[Points, Points]:
        x, y = np.zeros(len(indexes)), np.zeros(len(indexes))
        self._fill(self._raw.FPDFText_GetCharOrigin, indexes, x, y)
        return _upright(self._page, x, y)

    def _boxes(self, indexes: Indexes) -> tuple[Points, Points, Points]:
        """The left, the right and the height of each."""
        boxes = np.zeros((len(indexes), 4), np.float32)
        self._fill(self._raw.FPDFText_GetLooseCharBox, indexes, boxes)
        x, y = _upright(self._page, boxes[:, 0::2].astype(float), boxes[:, 1::2].astype(float))
        return x.min(axis=1), x.max(axis=1), np.ptp(y, axis=1)

    def _fill(self, function: Any, indexes: Indexes, *arrays: NDArray[Any]) -> None:
        """Have PDFium write what it knows of each character straight into that character's row of the arrays."""
        prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, *[ctypes.c_void_p] * len(arrays))
        rows = [range(array.ctypes.data, array.ctypes.data + array.nbytes, array.strides[0]) for array in arrays]
        handle = ctypes.cast(self._handle, ctypes.c_void_p)
        list(map(ctypes.cast(function, prototype), repeat(handle), indexes.tolist(), *rows))

    def _font_size(self, index: int) -> float:
        matrix = self._raw.FS_MATRIX()
        self._raw.FPDFText_GetMatrix(self._handle, index, matrix)
        size: float = self._raw.FPDFText_GetFontSize(self._handle, index) * math.hypot(matrix.c, matrix.d)
        return round(abs(size), 1) or 1.0
