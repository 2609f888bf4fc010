"""Pages that are pictures of text."""

import math
from functools import cache
from importlib.util import find_spec
from typing import Any

from ....core.errors import require
from .lines import Line, Page, Word, line_of

_STAMP_CHARS = 300  # A scan may have this much real text: a stamp, a header, a page number.
_DOTS_PER_POINT = 200 / 72
_MOST_DOTS = 2_400


def can_read_scans() -> bool:
    return find_spec("rapidocr") is not None


def is_scan(pdf_page: Any, page: Page) -> bool:
    characters = sum(len(line.text) for line in page.lines)
    if characters > _STAMP_CHARS:
        return False
    raw = require("pypdfium2.raw", "documents")
    pictures = [picture.get_bounds() for picture in pdf_page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    if not pictures or not characters:
        return bool(pictures)
    texts = pdf_page.get_objects([raw.FPDF_PAGEOBJ_TEXT])
    if any(raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for text in texts):
        return False  # The scanner has read it already.
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    return bool(area > 0.4 * math.prod(pdf_page.get_size()))


def read_scan(pdf_page: Any) -> list[Line]:
    """Texts that stand side by side make one line."""
    scale = min(_DOTS_PER_POINT, _MOST_DOTS / max(pdf_page.get_size()))
    read = _engine()(pdf_page.render(scale=scale).to_numpy())
    rows: list[list[Word]] = []
    for corners, text in zip(read.boxes if read.txts else [], read.txts or [], strict=True):
        (left, top), (right, bottom) = (corners.min(axis=0) / scale).tolist(), (corners.max(axis=0) / scale).tolist()
        if not text.strip():
            continue
        if not rows or abs(rows[-1][0].baseline - bottom) > (bottom - top) / 2:
            rows.append([])
        baseline = rows[-1][0].baseline if rows[-1] else bottom
        rows[-1].append(Word(text.strip(), left, right, baseline, bottom - top))
    # A box is only as tall as its letters, which says little about the font.
    size = sorted(row[0].height for row in rows)[len(rows) // 2] if rows else 0
    return [line_of(sorted(row, key=lambda word: word.left), size) for row in rows]


@cache
def _engine() -> Any:
    return require("rapidocr", "ocr").RapidOCR(params={"Global.log_level": "error"})
