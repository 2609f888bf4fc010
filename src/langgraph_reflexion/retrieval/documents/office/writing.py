"""What a word processor saves: Word, OpenDocument text and RTF."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..archives import is_archive
from ..document import Document, File, running_text
from ..scripts import raised
from .blocks import Writer, parse
from .open_document import rewrite_open_document
from .package import Package
from .word import rewrite_word

if TYPE_CHECKING:
    import anydoc

_CONTROL_WORD = re.compile(rb"\\\\|\\([a-z]+)(-?\d+)?")
_NO_EFFECT = rb"\noproof"


def read_writing(file: File) -> Iterator[Document]:
    """Such a file has neither lines nor fixed pages, so its headings and clause numbers say where a passage is."""
    data, margins, writer_type = file.data, [], Writer
    if is_archive(file):
        package = Package(file)
        margins = rewrite_open_document(package) if package.is_open_document else rewrite_word(package)
        data = package.as_bytes()
    elif data.startswith(rb"{\rtf"):
        data, writer_type = _CONTROL_WORD.sub(_rewritten_control, data), _RichTextWriter
    parsed = parse(file, data)
    writer = writer_type(Document(file.stem), parsed.notes)
    for block in parsed.blocks:
        writer.add(block)
    yield writer.document
    yield running_text(file, margins)


def _rewritten_control(control: re.Match[bytes]) -> bytes:
    """anydoc tracks RTF's bold and italic, which say nothing here, so they are made to stand for raised and hidden."""
    name, is_off = control[1] or b"", control[2] == b"0"
    if name in {b"b", b"i", b"header", b"footer"}:  # Without its control word, a header is read as text.
        return _NO_EFFECT
    if name in {b"super", b"up", b"nosupersub", b"sub"}:
        return rb"\b0" if is_off or name.endswith(b"sub") else rb"\b1"
    if name == b"v":
        return rb"\i0" if is_off else rb"\i1"
    return control[0]


class _RichTextWriter(Writer):
    def styled(self, text: str, style: "anydoc.Style") -> str:
        if style.italic:
            return ""
        return super().styled(raised(text) if style.bold else text, style)
