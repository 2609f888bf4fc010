"""A PDF as one document, with each passage on its page."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any

from ....core import limits
from ....core.errors import ConfigError, require
from ..document import Block, Document, File, Place, running_text
from ..structure import is_list_item
from ..tables import add_grid
from .forms import add_fields
from .grids import find_tables
from .lines import BREAK, Page
from .paragraphs import Outline, Paragraph, Typography
from .running import remove_running_text
from .scans import can_read_scans, is_scan, read_scan
from .text_layer import read_page

_one_at_a_time = threading.Lock()  # PDFium is not thread-safe.
_PAGES_NAMED = 20


def read_pdf(file: File) -> Iterator[Document]:
    pdfium = require("pypdfium2", "documents")
    try:
        with _one_at_a_time, closing(pdfium.PdfDocument(file.data)) as pdf:
            if len(pdf) > limits.PDF_PAGES:
                raise ConfigError(f"{file.name} has more than the limit of {limits.PDF_PAGES:,} pages. Split it.")
            outline, pages = _outline(pdf), _pages(pdf, file)
    except pdfium.PdfiumError as error:
        cause = "encrypted" if "password" in str(error) or "security" in str(error) else "damaged, or not a PDF"
        raise ConfigError(f"{file.name} is {cause}.") from error
    margins = remove_running_text(pages)
    typography = Typography(pages, outline)
    contents = [typography.paragraphs(page) for page in pages]
    for paragraphs, following in pairwise(contents):
        typography.mend(paragraphs, following)
    document = Document(file.stem, blocks=[Block(0, 0, file.stem)])
    for page, paragraphs in zip(pages, contents, strict=True):
        document.turn_page(_place(page))
        for paragraph in paragraphs:
            _add(document, paragraph)
    yield document
    yield running_text(file, margins)


def _pages(pdf: Any, file: File) -> list[Page]:
    pages: list[Page] = []
    unread: list[int] = []
    pdf.init_forms()
    for index in range(len(pdf)):
        with closing(pdf[index]) as pdf_page:
            page = read_page(pdf_page, index + 1, pdf.get_page_label(index))
            is_picture = is_scan(pdf_page, page)
            if is_picture and can_read_scans():
                page.lines = read_scan(pdf_page) or page.lines
            elif is_picture:
                unread.append(page.number)
            if pdf.formenv:
                add_fields(pdf, pdf_page, page)
        find_tables(page)
        for line in page.lines:
            line.words = []  # Those of thousands of pages would fill the memory.
        pages.append(page)
    if unread:
        named = ", ".join(map(str, unread[:_PAGES_NAMED])) + (", ..." if len(unread) > _PAGES_NAMED else "")
        file.faults.append(
            f"{len(unread)} scanned page(s) of {file.name} went unread: page {named}. "
            "Install the 'ocr' extra, or run OCR on the file."
        )
    return pages


def _outline(pdf: Any) -> Outline:
    found = defaultdict(list)
    for mark in pdf.get_toc():
        target = mark.get_dest()
        index = target.get_index() if target else None
        if index is not None:
            found[index + 1].append((mark.get_title(), mark.level + 1))
    return dict(found)


def _place(page: Page) -> Place:
    if page.label in {"", str(page.number)}:
        return {"page": page.number}
    return {"page": page.number, "metadata": {"page_label": page.label}}


def _add(document: Document, paragraph: Paragraph) -> None:
    text = paragraph.text.replace(BREAK, "-")
    if paragraph.rows:
        add_grid(document, paragraph.rows)
    elif paragraph.level:
        document.add_heading(text, paragraph.level)
    else:
        document.add(text, is_code=paragraph.is_code, is_list=is_list_item(text))
