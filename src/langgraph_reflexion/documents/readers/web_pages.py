"""An HTML page, parsed as a browser parses it, as Markdown with each line's place in the source."""

import re
from collections.abc import Iterator
from itertools import pairwise

import turbohtml
import turbohtml.detect  # It registers the codecs that browsers have.
from turbohtml import Element, Markdown, Node, Text

from ...core.files import decode
from .document import Document, File, Span, locate_by_spans, title_block
from .numbering import list_marker
from .rows import Covered
from .structure import markdown_blocks
from .superscripts import END_OF_RUN, LOWERED, RAISED, spelled_out
from .tables import add_grid, is_layout

_HIDDEN = "[hidden]:not([hidden=until-found], [role=tabpanel]), [style*='display:none' i], [style*='display: none' i]"
_UNSEEN = f"title, script, style, template, noscript, svg, img, annotation, option:not([selected]), {_HIDDEN}"
_NAVIGATION = "nav, [role=navigation], [role=menu], [role=menubar], [role=search], a.headerlink"
_MARGINS = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
_CONTENT = "main, article, [role=main]"
_LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_MENU_LINK_SHARE = 0.8
# These marks are put into the page's text and survive its conversion. Unicode keeps them for a program's own use.
_SPAN_START, _SPAN_END, _NEW_LINE, _MERGED = "\ufdd8", "\ufdd9", "\ufdda", "\ufddc"
_SPAN_MARK = re.compile(rf"{_SPAN_START}(\d+)-(\d+){_SPAN_END}")
_MARKDOWN = Markdown(
    inline=Markdown.Inline(strong="", emphasis=""),
    links=Markdown.Links(ignore=True),
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
)


def read_html(file: File) -> Iterator[Document]:
    yield from_html(html_text(file), file.stem)


def html_text(file: File) -> str:
    """Decode a page by the charset that it declares, if a browser knows that one.

    A declared UTF is not trusted, because editors write "utf-8" there whatever they save.
    """
    page = turbohtml.parse(file.data[:4096])
    is_declared = page.encoding_confidence == "certain" and not str(page.encoding).startswith("UTF")
    encoding = f"whatwg-{page.encoding}" if is_declared else file.encoding
    return decode(file.data, file.name, encoding)


def from_html(html: str, name: str) -> Document:
    """Convert what a reader would see of a page to Markdown. `name` titles the text that has no heading."""
    page = turbohtml.parse(html)
    title_element = page.select_one("head > title")
    title = title_element.text if title_element else ""
    _write_icons(page)
    page.remove(f":is({_UNSEEN}):not(html, body)")  # A script shows a hidden body once the page has loaded.
    _remove_menus(page)
    _mark_spans(page)
    _write_formatting(page)
    _write_controls(page)
    _write_list_letters(page)
    _raise_captions(page)
    for table in reversed(page.select("table")):  # Inner tables come first.
        _write_table(table)

    lines: list[str] = []
    spans: list[Span] = []
    span = Span(1, 1)  # A line with no mark has the span of the line before it.
    for line in page.to_markdown(_MARKDOWN).replace(_NEW_LINE, "\n").split("\n"):
        source_lines = [int(number) for mark in _SPAN_MARK.findall(line) for number in mark]
        if source_lines:
            span = Span(min(source_lines), max(source_lines))
        lines.append(spelled_out(_SPAN_MARK.sub("", line)).rstrip())
        spans.append(span)
    return Document(name, lines, [title_block(title), *markdown_blocks(lines)], locate_by_spans(spans))


def _write_icons(page: Node) -> None:
    """A picture in a table's cell, such as a tick, is the cell's value, so it gives way to its label."""
    for icon in page.select(":is(td, th) :is(img, svg, i:empty, span:empty)"):
        label = icon.attr("alt") or icon.attr("aria-label") or icon.attr("title")
        if not label and icon.tag == "svg":
            label = " ".join(title.text for title in icon.select("title"))
        if label and not icon.matches(_HIDDEN):
            icon.replace_with(Text(f" {label} "))


def _remove_menus(page: Node) -> None:
    """In a page's margins, what is nearly all links is a menu. A heading or an address there is text."""
    page.remove(_NAVIGATION)
    for margin in page.select(_MARGINS):
        if margin.closest(_CONTENT):
            continue
        for part in [*margin.select("ul, ol, menu, div"), margin]:
            linked_chars = sum(_visible_chars(link) for link in part.select("a[href]"))
            if linked_chars > _MENU_LINK_SHARE * _visible_chars(part) and not part.select_one("h1, h2, h3"):
                part.extract()


def _visible_chars(element: Element) -> int:
    return len("".join(element.text.split()))


def _mark_spans(page: Node) -> None:
    """Put a mark with each element's first and last source line before its first word."""
    for element in list(page.iter_elements()):
        text = next((child for child in element if isinstance(child, Text) and child.data.strip()), None)
        if text and element.source_line:
            last_line = element.source_line + element.text.rstrip().count("\n")
            words = text.data.lstrip()
            leading_space = text.data.removesuffix(words)
            text.data = f"{leading_space}{_SPAN_START}{element.source_line}-{last_line}{_SPAN_END}{words}"


def _write_formatting(page: Node) -> None:
    """Put into the text what only its look says: exponents, indexes, fractions, roots and striking out."""
    for element in page.select("sup, msup > :nth-child(2), msubsup > :nth-child(3)"):
        _surround(element, RAISED, END_OF_RUN)
    for element in page.select("sub, msub > :nth-child(2), msubsup > :nth-child(2)"):
        _surround(element, LOWERED, END_OF_RUN)
    for element in page.select("mfrac > *"):
        _surround(element, "(", ")/" if element.matches(":first-child") else ")")
    for element in page.select("msqrt"):
        _surround(element, "√(", ")")
    for element in page.select("s, del, strike"):
        _surround(element, "~~", "~~")
        element.tag = "span"


def _surround(element: Element, before: str, after: str) -> None:
    element.insert(0, Text(before))
    element.append(Text(after))


def _write_controls(page: Node) -> None:
    for control in page.select("input"):
        if control.matches("[type=checkbox], [type=radio]"):
            control.replace_with(Text("☒ " if control.checked else "☐ "))
        elif not control.matches("[type=hidden], [type=password], [type=submit], [type=button]"):
            control.replace_with(Text(f" {control.attr('value') or ''} "))


def _write_list_letters(page: Node) -> None:
    """Markdown has only numbers, and clause (b) is not clause 2."""
    for listing in page.select("ol[type]"):
        style = _LIST_STYLES.get(listing.attr("type") or "")
        if not style:
            continue
        start = listing.attr("start") or ""
        first_number = int(start) if start.isdecimal() else 1
        listing.tag = "ul"
        for number, item in enumerate(listing.select(":scope > li"), first_number):
            item.insert(0, Text(f"{list_marker(style, number)} "))


def _raise_captions(page: Node) -> None:
    """A caption below its table would pass for that of the next."""
    for figure in page.select("figure:has(table)"):
        for caption in figure.select(":scope > figcaption"):
            figure.insert(0, caption.extract())


def _write_table(table: Element) -> None:
    """Replace a table with a paragraph that holds it as Markdown. One that only lays the page out becomes plain divs."""
    if _lays_out_page(table):
        for part in [table, *table.select("caption, thead, tbody, tfoot, tr, th, td")]:
            part.tag = "div"
        return
    for part in table.select("br, p, li, div, dt, dd, pre, h1, h2, h3, h4, h5, h6"):
        part.insert_after(Text(" "))
        part.insert_before(Text(" "))
    for cell in table.select("[colspan]:not([colspan='1'])"):
        cell.append(Text(_MERGED))
    written = Document("")
    header_rows = max(len(table.select("thead > tr")), _rows_of_header_cells(table))
    rows = table.rows()
    lines = []
    spans = add_grid(written, [_cells(row) for row in rows], header_rows)
    for line, span in zip(written.lines[:-1], spans, strict=False):
        marks = [mark[0] for cell in [*rows[span.first], *rows[span.last]] for mark in _SPAN_MARK.finditer(cell)]
        lines += ["".join(marks) + part for part in line.split("\n")]
    text = _NEW_LINE.join(lines)
    captions = [Element("p", None, [Text(caption.text)]) for caption in table.select("caption")]
    table.replace_with(*captions, Element("p", {"data-table": ""}, [Text(text)]))


def _lays_out_page(table: Element) -> bool:
    """Headings, code and inner tables are a page's parts, unless they stand under header cells or in a full grid."""
    rows = table.rows()
    if table.attr("role") == "presentation" or is_layout(rows):
        return True
    if not table.select_one("h1, h2, h3, pre, [data-table]"):
        return False
    if any(is_layout([row]) for row in rows):
        return True
    if table.select_one("th"):
        return False
    full_rows = [row for row in rows if len(set(row)) > 1]
    return len(full_rows) < 2 or bool(table.select_one("[data-table]"))


def _cells(row: list[str]) -> list[str]:
    """The parser repeats a merged cell's text, with our mark, in each column that it covers."""
    cells: list[str] = []
    for left, cell in pairwise(["", *row]):
        lines = _SPAN_MARK.sub("", cell).replace(_MERGED, "").split(_NEW_LINE)  # An inner table has several.
        text = "; ".join(line.strip() for line in lines if not line.startswith("| ---"))
        cells.append(Covered(text) if _MERGED in cell and cell == left else text)
    return cells


def _rows_of_header_cells(table: Element) -> int:
    """How many rows come before the first that has a data cell."""
    rows = table.select("tr")
    return next((number for number, row in enumerate(rows) if row.select_one("td")), 0)
