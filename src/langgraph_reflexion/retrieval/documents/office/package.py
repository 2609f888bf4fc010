"""The XML parts of an office file, to be edited before anydoc reads them."""

import io
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from ....core.errors import require
from ..archives import packed, text_parts
from ..document import File

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

OnParagraph = Callable[["Element"], None]


class Package:
    def __init__(self, file: File) -> None:
        self._etree = require("lxml.etree", "documents")
        self._parts = text_parts(file)

    @property
    def is_open_document(self) -> bool:
        return "content.xml" in self._parts

    def names(self, *prefixes: str) -> list[str]:
        return [name for name in self._parts if name.startswith(prefixes) and name.endswith(".xml")]

    def read(self, name: str, on_paragraph: OnParagraph | None = None) -> "Element":
        """An empty element if there is no such part. `on_paragraph` can trim each one before the next takes up memory."""
        data = io.BytesIO(self._parts.get(name, b"<none/>"))
        paragraphs = self._etree.iterparse(data, tag="{*}p", resolve_entities=False, huge_tree=True)
        for _, paragraph in paragraphs:
            if on_paragraph:
                on_paragraph(paragraph)
        return cast("Element", paragraphs.root)

    @contextmanager
    def editing(self, name: str, on_paragraph: OnParagraph | None = None) -> Iterator["Element"]:
        root = self.read(name, on_paragraph)
        yield root
        self._parts[name] = self._etree.tostring(root, encoding="utf-8")

    def targets(self, name: str) -> dict[str, str]:
        """The parts that a part refers to, by the id of each reference."""
        folder, base = posixpath.split(name)
        return {
            attribute(link, "Id"): posixpath.normpath(posixpath.join(folder, attribute(link, "Target"))).lstrip("/")
            for link in self.read(f"{folder}/_rels/{base}.rels")
        }

    def as_bytes(self) -> bytes:
        return packed(self._parts)


def attribute(element: "Element | None", name: str, default: str = "") -> str:
    """By its name alone, since each version of a format has its own namespaces. Of two such, the one that has one."""
    values = {str(key): str(value) for key, value in element.items()} if element is not None else {}
    return next((value for key, value in values.items() if key.endswith(f"}}{name}")), values.get(name, default))


def new_element(like: "Element", path: str, text: str | None = None) -> "Element":
    """Nested elements, such as "p/r/t", in the namespace of another, with a text in the innermost."""
    name, _, inner = path.partition("/")
    element = like.makeelement(like.tag[: like.tag.find("}") + 1] + name)
    if inner:
        element.append(new_element(like, inner, text))
    elif text is not None:
        element.text = text
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return element


def remove(elements: Iterable["Element"]) -> None:
    """The text that follows each one stays."""
    for element in list(elements):
        parent, previous = element.getparent(), element.getprevious()
        if parent is None:
            continue
        if element.tail and previous is not None:
            previous.tail = (previous.tail or "") + element.tail
        elif element.tail:
            parent.text = (parent.text or "") + element.tail
        parent.remove(element)
