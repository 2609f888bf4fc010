"""Presentations: each slide's text, tables, charts and speaker's notes, with its number."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..archives import is_archive
from ..document import Document, File
from .blocks import Writer, parse
from .open_document import rewrite_open_document
from .package import Package, attribute, new_element
from .word import mark_script

if TYPE_CHECKING:
    import anydoc

_NEW_SLIDE = "\ufddb"
"""anydoc runs the slides together, so each gets a first text box with this and its number."""
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_OPEN_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_OPEN_PRESENTATION = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}"


def read_slides(file: File) -> Iterator[Document]:
    parsed = parse(file, _with_numbers(Package(file)) if is_archive(file) else file.data)
    document = Document(file.stem)
    writer = Writer(document, parsed.notes)
    slides: list[tuple[int, list[anydoc.Block]]] = [(0, [])]
    for block in parsed.blocks:
        text = writer.text(block) if block.kind in {"paragraph", "heading"} else ""
        if text.startswith(_NEW_SLIDE):
            slides.append((int(text.removeprefix(_NEW_SLIDE)), []))
        else:
            slides[-1][1].append(block)
    for number, blocks in slides:
        if number and blocks:
            document.turn_page({"page": number, "metadata": {"slide": number}})
            titles = [block for block in blocks if block.kind == "heading"][:1]
            document.add_heading(writer.text(titles[0]) if titles else f"Slide {number}", 1)
            blocks = [block for block in blocks if block not in titles]
        for block in blocks:
            if block.kind == "block_quote":
                document.add(f"Speaker's notes: {writer.text(block)}")
            else:
                writer.add(block)
    yield document


def _with_numbers(package: Package) -> bytes:
    if package.is_open_document:
        _number_open_slides(package)
    else:
        _number_powerpoint_slides(package)
    return package.as_bytes()


def _number_powerpoint_slides(package: Package) -> None:
    targets = package.targets("ppt/presentation.xml")
    for number, entry in enumerate(package.read("ppt/presentation.xml").iterfind("{*}sldIdLst/{*}sldId"), 1):
        with package.editing(targets[attribute(entry, "id")]) as slide:
            for shapes in slide.iterfind("{*}cSld/{*}spTree"):
                box = new_element(shapes, "sp/txBody")
                box[0].append(new_element(slide.makeelement(f"{_DRAWING}p"), "p/r/t", f"{_NEW_SLIDE}{number}"))
                shapes.insert(0, box)
    for name in package.names("ppt/slides/", "ppt/notesSlides/"):
        with package.editing(name) as slide:
            for run in slide.iter("{*}r"):
                height = attribute(run.find("{*}rPr"), "baseline", "0")
                if height.strip("0%"):
                    mark_script(run, "subscript" if height.startswith("-") else "superscript")


def _number_open_slides(package: Package) -> None:
    rewrite_open_document(package)
    with package.editing("content.xml") as root:
        for number, slide in enumerate(root.iterfind(".//{*}presentation/{*}page"), 1):
            box = new_element(slide, "frame/text-box")
            box[0].append(new_element(root.makeelement(f"{_OPEN_TEXT}p"), "p", f"{_NEW_SLIDE}{number}"))
            box.set(f"{_OPEN_PRESENTATION}class", "title")  # Titles are read first.
            slide.insert(0, box)
