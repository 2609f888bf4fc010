"""An HTML page as Markdown that reads as the page does, with each line's place in the source."""

import re
import warnings
from typing import Any

from bs4 import BeautifulSoup
from bs4.element import NavigableString, Tag
from markdownify import MarkdownConverter

Places = list[tuple[int, int]]
"""For each line of a converted text, the first and last line of the file that it came from."""

_UNSEEN = ["script", "style", "template", "noscript", "svg", "nav", "img"]
_PLACE = re.compile("\ue000(\\d+)-(\\d+)\ue001")


class _Converter(MarkdownConverter):
    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"^{text}" if text.strip() else ""

    def convert_sub(self, el: Tag, text: str, parent_tags: Any) -> str:
        return text


def as_markdown(page: str) -> tuple[str, list[str], Places]:
    """The title, the lines and their places."""
    with warnings.catch_warnings(action="ignore"):
        soup = BeautifulSoup(page, "html.parser")
    title = soup.title.extract().get_text() if soup.title else ""
    for tag in soup.find_all(_UNSEEN):
        tag.extract()
    for tag in soup.find_all(True):
        text = next((x for x in tag.children if type(x) is NavigableString and x.strip()), None)
        if text and tag.sourceline:
            first, space = tag.sourceline, len(text) - len(text.lstrip())
            mark = f"\ue000{first}-{first + tag.get_text().rstrip().count(chr(10))}\ue001"
            text.replace_with(text[:space] + mark + text[space:])
    plain: dict[str, Any] = {
        "escape_asterisks": False,
        "escape_underscores": False,
        "strip": ["a", "b", "strong", "i", "em"],
    }
    converter = _Converter(
        heading_style="atx", bullets="-", wrap=True, wrap_width=None, table_infer_header=True, **plain
    )
    lines, places, place = [], [], (1, 1)
    for line in converter.convert_soup(soup).split("\n"):
        if numbers := [int(number) for found in _PLACE.findall(line) for number in found]:
            place = min(numbers), max(numbers)
        lines.append(_PLACE.sub("", line).rstrip())
        places.append(place)
    return title, lines, places
