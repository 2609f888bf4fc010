"""An HTML page, parsed as a browser parses it, as Markdown with each line's place in the source."""

import re
from collections.abc import Iterator

import turbohtml
import turbohtml.detect  # It registers the codecs that browsers have.
from turbohtml import Element, Markdown, Node, Text

from ...core.files import decode
from .document import Block, Document, File, Span, lines_by
from .numbering import list_marker
from .scripts import LEVEL, LOWERED, RAISED, spelled_out
from .structure import of_markdown
from .tables import is_layout, markdown_header, markdown_row

_UNSEEN = (
    "title, script, style, template, noscript, svg, img, annotation, option:not([selected]), "
    "[hidden]:not([hidden=until-found], [role=tabpanel]), [style*='display:none' i], [style*='display: none' i]"
)
_NAVIGATION = "nav, [role=navigation], [role=menu], [role=menubar], [role=search], a.headerlink"
_MARGINS = "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary]"
_CONTENT = "main, article, [role=main]"
_LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_SPAN = re.compile("\ufdd8(\\d+)-(\\d+)\ufdd9")
_NEW_LINE = "\ufdda"
_MARKDOWN = Markdown(
    inline=Markdown.Inline(strong="", emphasis=""),
    links=Markdown.Links(ignore=True),
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
)


def read_html(file: File) -> Iterator[Document]:
    yield from_html(html_text(file), file.stem)


def html_text(file: File) -> str:
    """The page's own charset counts if a browser knows it. Editors write "utf-8" there whatever they save."""
    page = turbohtml.parse(file.data[:4096])
    is_declared = page.encoding_confidence == "certain" and not str(page.encoding).startswith("UTF")
    return decode(file.data, file.name, f"whatwg-{page.encoding}" if is_declared else file.encoding)


def from_html(html: str, name: str) -> Document:
    page = turbohtml.parse(html)
    title = page.select_one("head > title")
    title_block = Block(0, 0, title.text if title else "")
    page.remove(f":is({_UNSEEN}):not(html, body)")  # A script shows a hidden body once the page has loaded.
    _remove_menus(page)
    _mark_spans(page)
    _mark_scripts(page)
    _write_controls(page)
    _write_list_letters(page)
    for table in reversed(page.select("table")):  # The inner ones first.
        _write_table(table)
    lines: list[str] = []
    spans: list[Span] = []
    span = (1, 1)
    for line in page.to_markdown(_MARKDOWN).replace(_NEW_LINE, "\n").split("\n"):
        numbers = [int(number) for found in _SPAN.findall(line) for number in found]
        if numbers:
            span = min(numbers), max(numbers)
        lines.append(spelled_out(_SPAN.sub("", line)).rstrip())
        spans.append(span)
    return Document(name, lines, [title_block, *of_markdown(lines)], lines_by(spans))


def _remove_menus(page: Node) -> None:
    """In a page's margins, what is nearly all links is a menu. A heading or an address there is text."""
    page.remove(_NAVIGATION)
    for margin in page.select(_MARGINS):
        if margin.closest(_CONTENT):
            continue
        for part in [*margin.select("ul, ol, menu, div"), margin]:
            linked = sum(len("".join(link.text.split())) for link in part.select("a[href]"))
            if linked > 0.8 * len("".join(part.text.split())) and not part.select_one("h1, h2, h3"):
                part.extract()


def _mark_spans(page: Node) -> None:
    """Put the lines of each element into its text, where they survive the conversion."""
    for element in list(page.iter_elements()):
        text = next((child for child in element if isinstance(child, Text) and child.data.strip()), None)
        if text and element.source_line:
            last = element.source_line + element.text.rstrip().count("\n")
            words = text.data.lstrip()
            text.data = f"{text.data.removesuffix(words)}\ufdd8{element.source_line}-{last}\ufdd9{words}"


def _mark_scripts(page: Node) -> None:
    """And whatever else is said by position or by a line alone."""
    for element in page.select("sup, msup > :nth-child(2), msubsup > :nth-child(3)"):
        _surround(element, RAISED, LEVEL)
    for element in page.select("sub, msub > :nth-child(2), msubsup > :nth-child(2)"):
        _surround(element, LOWERED, LEVEL)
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
        style, start = _LIST_STYLES.get(listing.attr("type") or ""), listing.attr("start") or ""
        if style:
            listing.tag = "ul"
            for number, item in enumerate(listing.select(":scope > li"), int(start) if start.isdecimal() else 1):
                item.insert(0, Text(f"{list_marker(style, number)} "))


def _write_table(table: Element) -> None:
    """A table that only lays the page out gives way to what it holds."""
    holds_page = table.select_one("h1, h2, h3, pre, [data-table]") or table.attr("role") == "presentation"
    if holds_page or is_layout(table.rows()):
        for part in [table, *table.select("caption, thead, tbody, tfoot, tr, th, td")]:
            part.tag = "div"
        return
    for part in table.select("br, p, li, div, dt, dd"):
        part.insert_after(Text(" "))
        part.insert_before(Text(" "))
    rows = [markdown_row(cells) for cells in table.rows()]
    header_rows = max(len(table.select("thead > tr")), _rows_of_header_cells(table), 1)
    if header_rows >= len(rows):
        header_rows = 1
    written = [markdown_header(rows[:header_rows]), *rows[header_rows:]] if rows else []
    text = _NEW_LINE.join(row.text.replace("\n", _NEW_LINE) for row in written)
    captions = [Element("p", None, [Text(caption.text)]) for caption in table.select("caption")]
    table.replace_with(*captions, Element("p", {"data-table": ""}, [Text(text)]))


def _rows_of_header_cells(table: Element) -> int:
    rows = table.select("tr")
    return next((number for number, row in enumerate(rows) if row.select_one("td")), 0)
