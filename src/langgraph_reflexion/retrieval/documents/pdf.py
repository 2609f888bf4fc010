"""A PDF's passages, each with its page, under the headings of its outline."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core import limits
from ...core.errors import ConfigError, require
from ...core.records import Result
from ...core.text import words
from .passages import cut
from .structure import Block, paragraphs

_one_at_a_time = threading.Lock()  # PDFium is not thread-safe.


def read_pdf(path: Path) -> Iterator[Result]:
    pdfium = require("pypdfium2", "documents")
    try:
        with _one_at_a_time, closing(pdfium.PdfDocument(path)) as document:
            if len(document) > limits.PDF_PAGES:
                raise ConfigError(f"{path} has more than the limit of {limits.PDF_PAGES:,} pages. Split it.")
            outline, pages = _outline(document), [_page(pdfium, page) for page in document]
    except pdfium.PdfiumError as error:
        cause = "encrypted" if "password" in str(error) or "security" in str(error) else "damaged, or not a PDF"
        raise ConfigError(f"{path} is {cause}.") from error
    above: list[Block] = [Block(0, 0, path.stem)]
    for number, text in enumerate(pages, 1):
        lines = (text or "").splitlines()
        blocks = [*above, *_blocks(lines, outline[number])]
        for part in cut(lines, blocks, path.stem):
            if part.end:
                yield {"title": part.title, "url": str(path), "content": part.content, "page": number}
        for block in blocks[len(above) :]:
            if block.heading is not None:
                above = [*(x for x in above if x.level < block.level), Block(0, 0, block.heading, block.level)]
    if scanned := [number for number, text in enumerate(pages, 1) if text is None]:
        raise ConfigError(
            f"{len(scanned)} scanned page(s) of {path}, first page {scanned[0]}: they have no text. Run OCR on it."
        )


def _page(pdfium: Any, page: Any) -> str | None:
    """None for a picture with no text."""
    with closing(page), closing(page.get_textpage()) as layer:
        text: str = layer.get_text_range().replace("\ufffe", "").replace("\x02", "")  # Hyphens at line ends.
        return text if text.strip() or not any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])) else None


def _outline(document: Any) -> dict[int, list[tuple[str, int]]]:
    found = defaultdict(list)
    for mark in document.get_toc():
        if (target := mark.get_dest()) and (index := target.get_index()) is not None:
            found[index + 1].append((mark.get_title(), mark.level + 1))
    return found


def _blocks(lines: list[str], headings: list[tuple[str, int]]) -> Iterator[Block]:
    """A heading stands at the line that says it, with or without a number. If none does, where the last one ended."""
    done = 0
    for heading, level in headings:
        said = "".join(words(heading))
        near = (n for n in range(done, len(lines)) if len(lines[n]) < len(heading) + 15)
        start = next((n for n in near if said and "".join(words(lines[n])).endswith(said)), None)
        yield from paragraphs(lines, done, start or done)
        start, done = (done, done) if start is None else (start, start + 1)
        yield Block(start, done, heading, level)
    yield from paragraphs(lines, done, len(lines))
