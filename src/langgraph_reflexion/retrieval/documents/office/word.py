"""Writes into a Word file's text what only its formatting says: scripts, hidden text, ticks and comments."""

from functools import partial
from typing import TYPE_CHECKING

from ..scripts import lowered, raised, spelled_out
from .package import Package, attribute, new_element, remove

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_OFF = {"0", "false", "off"}
_WINGDINGS = {"F0FE": "☒", "F0FD": "☒", "F078": "☒", "F0A8": "☐", "F06F": "☐", "F071": "☐", "F0FC": "✓", "F0FB": "✗"}
Formats = dict[str, str]
"""The values of `vanish` and `vertAlign`, where they are set."""


def rewrite_word(package: Package) -> list[str]:
    """Gives the lines of the headers and footers."""
    styles = _styles(package.read("word/styles.xml"))
    comments = {attribute(x, "id"): _comment(x) for x in package.read("word/comments.xml").iter("{*}comment")}
    rewrite = partial(_rewrite_paragraph, styles=styles)
    for name in package.names("word/document", "word/footnotes", "word/endnotes"):
        with package.editing(name, rewrite) as root:
            _place_comments(root, comments)
    margins = [package.read(name, rewrite) for name in package.names("word/header", "word/footer")]
    return [*(_text(paragraph) for root in margins for paragraph in root.iter("{*}p")), *comments.values()]


def mark_script(run: "Element", position: str) -> None:
    for text in run.iterfind("{*}t"):
        if position == "superscript":
            text.text = raised(text.text or "")
        elif position == "subscript":
            text.text = lowered(text.text or "")


def _rewrite_paragraph(paragraph: "Element", styles: dict[str, Formats]) -> None:
    inherited = styles.get(attribute(paragraph.find("{*}pPr/{*}pStyle"), "val"), {})
    for run in list(paragraph.iter("{*}r")):
        if next(run.iterancestors("{*}p"), None) is not paragraph:  # One in a text box has had its turn.
            continue
        formats = inherited | _formats(run, styles)
        if formats.get("vanish", "off") not in _OFF:
            remove([run])
            continue
        if "vertAlign" in formats:
            mark_script(run, formats["vertAlign"])
        _write_controls(run)
        _drop_looks(run)


def _write_controls(run: "Element") -> None:
    for control in list(run.iterchildren("{*}fldChar", "{*}sym")):
        for field in control.iterfind("{*}ffData"):
            run.addprevious(new_element(run, "r/t", _field_value(field)))
        sign = _WINGDINGS.get(attribute(control, "char").upper())
        if sign and attribute(control, "font") == "Wingdings":
            run.replace(control, new_element(run, "t", sign))


def _drop_looks(run: "Element") -> None:
    """Fonts, sizes and languages are most of a file, and so of the memory that it takes."""
    run.attrib.clear()
    for properties in list(run.iterchildren("{*}rPr")):
        is_symbols = any("Symbol" in fonts.values() for fonts in properties.iterchildren("{*}rFonts"))
        if not is_symbols and next(properties.iterchildren("{*}rStyle", "{*}strike", "{*}dstrike"), None) is None:
            run.remove(properties)


def _formats(owner: "Element", styles: dict[str, Formats]) -> Formats:
    formats: Formats = {}
    for properties in owner.iterchildren("{*}rPr"):
        for setting in properties.iterchildren("{*}rStyle", "{*}vanish", "{*}vertAlign"):
            name, value = setting.tag.rpartition("}")[2], attribute(setting, "val", "on")
            formats = styles.get(value, {}) | formats if name == "rStyle" else formats | {name: value}
    return formats


def _styles(root: "Element") -> dict[str, Formats]:
    by_id = {attribute(style, "styleId"): style for style in root.iter("{*}style")}
    resolved: dict[str, Formats] = {}
    for name in by_id:
        lineage = [name]
        while lineage[-1] in by_id and lineage[-1] not in lineage[:-1]:
            lineage.append(attribute(by_id[lineage[-1]].find("{*}basedOn"), "val"))
        oldest_first = reversed(lineage[:-1])
        resolved[name] = {key: value for style in oldest_first for key, value in _formats(by_id[style], {}).items()}
    return resolved


def _field_value(field: "Element") -> str:
    """A tick box or a drop-down list of a form. A text field's value is in the text already."""
    box = field.find("{*}checkBox")
    if box is not None:
        states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
        return "☒" if states and attribute(states[0], "val", "on") not in _OFF else "☐"
    entries = field.findall("{*}ddList/{*}listEntry")
    chosen = int(attribute(field.find("{*}ddList/{*}result"), "val", "0"))
    return attribute(entries[chosen], "val") if chosen < len(entries) else ""


def _place_comments(root: "Element", comments: dict[str, str]) -> None:
    """Each one leaves `comments`, and follows the paragraph that it is about."""
    for reference in reversed(list(root.iter("{*}commentReference"))):
        paragraph = next(reference.iterancestors("{*}p"), None)
        if paragraph is not None and attribute(reference, "id") in comments:
            paragraph.addnext(new_element(paragraph, "p/r/t", comments.pop(attribute(reference, "id"))))


def _comment(comment: "Element") -> str:
    return as_comment(attribute(comment, "author"), " ".join(map(_text, comment.iter("{*}p"))))


def as_comment(author: str, text: str) -> str:
    return f"[Comment by {author}: {text}]" if author else f"[Comment: {text}]"


def _text(paragraph: "Element") -> str:
    return spelled_out("".join(part.text or " " for part in paragraph.iter("{*}t", "{*}tab"))).strip()
