"""An EPUB book: its pages of HTML, in reading order."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

from ...core.errors import ConfigError
from .archives import text_parts
from .document import Block, Document, File
from .pages import from_html, html_text
from .structure import of_markdown

_EMPTY_ELEMENT = re.compile(r"<(a|div|p|span|script|style|title|td|textarea)\b([^<>]*)/>")


def read_epub(file: File) -> Iterator[Document]:
    parts = text_parts(file)
    root_file = ElementTree.fromstring(parts["META-INF/container.xml"]).findall(".//{*}rootfile")[0].attrib["full-path"]
    package = ElementTree.fromstring(parts[root_file])
    targets = {item.attrib["id"]: unquote(item.attrib["href"]) for item in package.iterfind(".//{*}item")}
    encrypted = _encrypted(parts)
    book = Document(file.stem)
    for entry in package.iterfind(".//{*}itemref"):
        target = targets.get(entry.attrib["idref"], entry.attrib["idref"])
        name = posixpath.normpath(posixpath.join(posixpath.dirname(root_file), target))
        if name in encrypted:
            raise ConfigError(f"{file.name} is encrypted.")
        if name not in parts:
            file.faults.append(f"The part {name} of {file.name} is missing, or is not text.")
            continue
        xhtml = html_text(replace(file, data=parts[name]))
        book.turn_page({"metadata": {"part": name}})
        # XML closes an element with `/>`. To a browser's parser, `<title/>` would swallow the page.
        book.lines += [*from_html(_EMPTY_ELEMENT.sub(r"<\1\2></\1>", xhtml), "").lines, ""]
    book.blocks = [Block(0, 0, package.findtext(".//{*}title") or ""), *of_markdown(book.lines)]
    yield book


def _encrypted(parts: dict[str, bytes]) -> set[str]:
    listing = ElementTree.fromstring(parts.get("META-INF/encryption.xml", b"<none/>"))
    return {unquote(entry.get("URI", "")) for entry in listing.iterfind(".//{*}CipherReference")}
