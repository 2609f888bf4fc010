"""What a citation marker is, so that it is not confused with data.

`[n]` is a marker where it follows prose. It is not one in code, in a link, inside other brackets, or after an operator.
A form that data has too, such as `argv[2]` or `[2, 5]`, counts only if the reply's own references name its numbers.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from .blocks import blocks_of

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(?:(?!\n\s*\n).){1,2000}?(?<!`)\1(?!`)", re.DOTALL)
_BRACKET = re.compile(r"[][{}()]")
_CANDIDATE = re.compile(r"\[(?:\^|[Ss]ources? )?([1-9]\d{0,2}(?: ?[,;–-] ?[1-9]\d{0,2})*)\](?!\([^\s()]+\))")
_AFTER_OPERATOR = re.compile(r"(?:\A|\n|[=<>+*/\\|&^%~]\s)\s*\Z|[=<>+/\\|&^%~]\Z")
_ATTACHED = re.compile(r"[A-Za-z0-9_)\]]")


@dataclass(frozen=True)
class Marker:
    start: int
    end: int
    numbers: tuple[int, ...]
    stands_free: bool
    """It is set apart from the word before it, so it cannot be an index."""
    follows_marker: bool


def numbers_in(text: str) -> list[int]:
    spans = [(int(first), int(last or first)) for first, last in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", text)]
    return [n for first, last in spans for n in (range(first, last + 1) if 0 <= last - first < 10 else (first, last))]


def prose_of(text: str) -> str:
    """The text with its code blanked out, at the same length."""
    if not any(sign in text for sign in ("`", "~~~", "    ", "\t")):
        return text
    parts, done = [], 0
    for block in blocks_of(text):
        if block.kind == "code":
            parts += [text[done : block.start], "\n" * (block.end - block.start)]
            done = block.end
    return _CODE_SPAN.sub(lambda span: "`" * len(span[0]), "".join(parts) + text[done:])


def find_markers(text: str, declared: Collection[int] = ()) -> list[Marker]:
    """`declared` is the source numbers that the reply lists as its references."""
    prose = prose_of(text) if "[" in text else ""
    nested = set(_nested_brackets(prose))
    found: list[Marker] = []
    for match in _CANDIDATE.finditer(prose):
        start, numbers = match.start(), tuple(numbers_in(match[1]))
        follows = bool(found) and found[-1].end == start
        is_free = found[-1].stands_free if follows else not _ATTACHED.match(prose[start - 1 : start])
        follows_prose = not _AFTER_OPERATOR.search(prose[max(start - 40, 0) : start])
        if start not in nested and (set(numbers) <= set(declared) or (len(numbers) == 1 and is_free and follows_prose)):
            found.append(Marker(start, match.end(), numbers, is_free and follows_prose, follows))
    cited_freely = {number for marker in found if marker.stands_free for number in marker.numbers}
    return [marker for marker in found if marker.stands_free or not cited_freely & set(marker.numbers)]


def _nested_brackets(prose: str) -> Iterator[int]:
    """Where a square bracket opens inside a list, an object or a call's arguments."""
    opened: list[tuple[str, bool, list[int]]] = []
    for match in _BRACKET.finditer(prose):
        if match[0] in "[{(":
            is_aside = match[0] == "(" and not _ATTACHED.match(prose[match.start() - 1 : match.start()])
            if opened and match[0] == "[":
                opened[-1][2].append(match.start())
            opened.append((match[0], is_aside, []))
        elif opened and opened[-1][0] + match[0] in {"[]", "{}", "()"}:
            _, is_aside, inside = opened.pop()
            if not is_aside:
                yield from inside
            elif opened:
                opened[-1][2].extend(inside)


def replaced(text: str, new_texts: Mapping[Marker, str]) -> str:
    """The text with each marker replaced. One that is removed takes the space before it along."""
    result, done, space = "", 0, ""
    for marker, new in new_texts.items():
        before = text[done : marker.start]
        space = space if marker.follows_marker else " " * before.endswith(" ")
        result += before.removesuffix(" ") + (space + new if new else "")
        done, space = marker.end, "" if new else space
    return result + text[done:]


def without_markers(text: str, cited: Collection[int]) -> str:
    """The text without its citations of these sources."""
    markers = [marker for marker in find_markers(text, cited) if set(marker.numbers) <= set(cited)]
    return replaced(text, dict.fromkeys(markers, ""))
