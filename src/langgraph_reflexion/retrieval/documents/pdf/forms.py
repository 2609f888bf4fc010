"""What has been filled into a form. It is not in the page's text, so each value is put beside its label."""

import ctypes
from collections.abc import Iterator
from typing import Any

from ....core.errors import require
from .lines import Line, Page, Word, cells_of, line_of
from .text_layer import upright_box


def add_fields(pdf: Any, pdf_page: Any, page: Page) -> None:
    for field in _fields(pdf, pdf_page):
        _add(page, field)


def _fields(pdf: Any, pdf_page: Any) -> Iterator[Word]:
    """Each as a word whose baseline is the bottom of its box."""
    raw = require("pypdfium2.raw", "documents")
    for index in range(raw.FPDFPage_GetAnnotCount(pdf_page)):
        annotation = raw.FPDFPage_GetAnnot(pdf_page, index)
        is_shown = not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        is_field = raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_WIDGET
        value = _value(raw, pdf.formenv, annotation) if is_field and is_shown else ""
        box = raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annotation, box)
        raw.FPDFPage_CloseAnnot(annotation)
        if value:
            left, top, right, bottom = upright_box(pdf_page, box)
            yield Word(value, left, right, bottom, bottom - top)


def _value(raw: Any, form: Any, annotation: Any) -> str:
    if raw.FPDFAnnot_GetFormFieldType(form, annotation) in {
        raw.FPDF_FORMFIELD_CHECKBOX,
        raw.FPDF_FORMFIELD_RADIOBUTTON,
    }:
        return "☒" if raw.FPDFAnnot_IsChecked(form, annotation) else "☐"
    size = raw.FPDFAnnot_GetFormFieldValue(form, annotation, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    raw.FPDFAnnot_GetFormFieldValue(form, annotation, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())


def _add(page: Page, field: Word) -> None:
    """The label is the nearest text: on the field's left or above it, or after a tick box."""
    top = field.baseline - field.height

    def distance(line: Line) -> float:
        across = min(max(field.left - word.right, word.left - field.right, 0) for word in line.words)
        down = max(top - line.baseline, 2 * (line.baseline - line.size / 2 - field.baseline), 0)
        is_after = line.left > field.left and field.text not in "☒☐"
        return 10 * down + across * (4 if is_after else 1)

    label = min(page.lines, key=distance, default=None)
    if label is None:
        page.lines.append(line_of([field], field.height))
        return
    left = field.left
    if label.baseline < top:
        left = min(cells_of(label.words), key=lambda cell: abs(cell[0].left - field.left))[-1].right
    value = Word(field.text, left, left + label.size, label.baseline, label.size)
    words = sorted([*label.words, value], key=lambda word: word.left)
    page.lines = [line_of(words, label.size) if line is label else line for line in page.lines]
