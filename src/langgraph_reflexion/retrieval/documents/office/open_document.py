"""Writes into an OpenDocument file's text what only its formatting says: scripts, hidden text and comments."""

from typing import TYPE_CHECKING

from ..scripts import LEVEL, LOWERED, RAISED
from .package import Package, attribute, new_element, remove
from .word import as_comment

if TYPE_CHECKING:
    from lxml.etree import _Element as Element


def rewrite_open_document(package: Package) -> list[str]:
    """Gives the lines of the headers and footers."""
    shared = package.read("styles.xml")
    with package.editing("content.xml") as root:
        styles = {attribute(style, "name"): style for part in (shared, root) for style in part.iter("{*}style")}
        remove(root.iter("{*}page-number"))
        _place_comments(root)
        hidden = []
        for element in root.iter("{*}span", "{*}p", "{*}h"):
            style = attribute(element, "style-name")
            if _setting(styles, style, "display") == "none":
                hidden.append(element)
            _mark_script(element, _setting(styles, style, "text-position"))
        remove(hidden)
    margins = shared.iter("{*}header", "{*}footer", "{*}header-first", "{*}footer-first")
    return [_text(paragraph) for margin in margins for paragraph in margin.iter("{*}p")]


def _setting(styles: dict[str, "Element"], name: str, setting: str) -> str:
    seen = set()
    while name in styles and name not in seen:
        value = attribute(styles[name].find("{*}text-properties"), setting)
        if value:
            return value
        seen.add(name)
        name = attribute(styles[name], "parent-style-name")
    return ""


def _mark_script(element: "Element", position: str) -> None:
    """A position is "super", "sub" or a percentage of the height, and then a size."""
    height = position.partition(" ")[0]
    if height in {"", "0%"}:
        return
    element.text = (LOWERED if height.startswith(("sub", "-")) else RAISED) + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + LEVEL
    else:
        element.text += LEVEL


def _place_comments(root: "Element") -> None:
    """Each follows the paragraph that it is about. Left where it is, it would run into that paragraph's words."""
    for comment in reversed(list(root.iter("{*}annotation"))):
        paragraph = next(comment.iterancestors("{*}p", "{*}h"), None)
        if paragraph is not None and comment.find("{*}p") is not None:
            text = as_comment(comment.findtext("{*}creator") or "", " ".join(map(_text, comment.iter("{*}p"))))
            paragraph.addnext(new_element(paragraph, "p", text))
            remove([comment])


def _text(paragraph: "Element") -> str:
    return "".join(map(str, paragraph.itertext())).strip()
