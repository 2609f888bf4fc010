"""Running headers, footers and page numbers, which would otherwise stand in the middle of sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .lines import Line, Page, usual_size

_MARGIN = 0.15  # Of the page's height, at its top and its bottom.
_MOST_LINES = 3
_PAGES_COMPARED = 2  # Each way. Left and right pages often differ.
_ENOUGH_PAGES = 6
_NUMBER = re.compile(r"\d{1,9}")


class _Running(NamedTuple):
    page: Page
    line: Line
    number: re.Match[str] | None


def remove_running_text(pages: Sequence[Page]) -> list[str]:
    """Gives what it removed, less the page numbers. A page with no label gets its printed number as one."""
    found = list(_repeated_lines(pages))
    at_height = Counter(round(running.line.baseline / 4) for running in found)
    removed: list[str] = []
    for page, line, number in found:
        # Two pages of a long manual may open with the same words by chance.
        if number or at_height[round(line.baseline / 4)] >= min(len(pages) / 4, _ENOUGH_PAGES):
            page.lines = [kept for kept in page.lines if kept is not line]
            removed.append(_without(line.text, number))
        if number and not page.label:
            page.label = number[0]
    return removed


def _repeated_lines(pages: Sequence[Page]) -> Iterator[_Running]:
    size = usual_size(pages)
    margins = [_margin_lines(page, size) for page in pages]
    for index, page in enumerate(pages):
        nearby = range(max(index - _PAGES_COMPARED, 0), min(index + _PAGES_COMPARED + 1, len(pages)))
        for line in margins[index]:
            level = [
                (other.text, place - index)
                for place in nearby
                for other in margins[place]
                if place != index and abs(other.baseline - line.baseline) < 2
            ]
            number = next(filter(None, (_page_number(line.text, text, offset) for text, offset in level)), None)
            if number or any(text == line.text or line.text == page.label for text, _ in level):
                yield _Running(page, line, number)


def _margin_lines(page: Page, size: float) -> list[Line]:
    """Those near the top or bottom that an empty space sets apart from the rest."""
    ordered = sorted(page.lines, key=lambda line: line.baseline)
    found: list[Line] = []
    for lines, edge in ((ordered, 0.0), (ordered[::-1], page.height)):
        apart = 0
        for count, (line, following) in enumerate(pairwise(lines[: _MOST_LINES + 1]), 1):
            if line.rows or abs(line.baseline - edge) > _MARGIN * page.height:
                break
            is_heading = line.size > 1.25 * size
            if abs(following.baseline - line.baseline) > 1.6 * line.size and not is_heading:
                apart = count
        found += lines[:apart]
    return found


def _page_number(text: str, other: str, offset: int) -> re.Match[str] | None:
    """The number in a line that has gone up by `offset` in the other: at one end, or as their only difference."""
    own, others = list(_NUMBER.finditer(text)), list(_NUMBER.finditer(other))
    differing = [(mine, theirs) for mine, theirs in zip(own, others, strict=False) if mine[0] != theirs[0]]
    is_alike = _NUMBER.sub("", text) == _NUMBER.sub("", other) and len(differing) == 1
    pairs = differing if is_alike else []
    pairs += [(mine, theirs) for mine in own if _is_at_end(mine) for theirs in others if _is_at_end(theirs)]
    return next((mine for mine, theirs in pairs if int(theirs[0]) - int(mine[0]) == offset), None)


def _is_at_end(number: re.Match[str]) -> bool:
    words = number.string.split()
    return (number.start() == 0 and number[0] == words[0]) or (
        number.end() == len(number.string) and number[0] == words[-1]
    )


def _without(text: str, number: re.Match[str] | None) -> str:
    return (text[: number.start()] + text[number.end() :]).strip() if number else text
