"""Whether a hyphen at the end of a line belongs to its word, as in `KT-45`, or only breaks it."""

import re
from collections.abc import Iterable

from .lines import BREAK

HYPHENS = (BREAK, "-", "\u00ad", "\u2010")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_OPENING = "([{\"'“‘"


class Spelling:
    """How the document writes its words where no line ends in them."""

    def __init__(self, lines: Iterable[str]) -> None:
        tokens: set[str] = set()
        is_broken = False
        for line in lines:
            start = int(is_broken)
            is_broken = line.endswith(HYPHENS)
            tokens.update(line.split()[start : -1 if is_broken else None])
        self._words = set(_WORD.findall(" ".join(tokens).casefold()))

    def joined(self, text: str, following: str) -> str:
        """Two lines as one."""
        if not text.endswith(HYPHENS):
            is_unspaced = text[-1:] >= "\u2e80" and following[:1] >= "\u2e80" and not "\uac00" <= text[-1] <= "\ud7af"
            return text + ("" if is_unspaced else " ") + following
        start = text[:-1].rpartition(" ")[2]
        if not start:
            return f"{text[:-1]}- {following}"
        is_own = text[-1] != "\u00ad" and self._has_hyphen(start.lstrip(_OPENING), following.partition(" ")[0])
        return text[:-1] + ("-" if is_own else "") + following

    def _has_hyphen(self, start: str, rest: str) -> bool:
        found = _WORD.match(rest)
        if not found:
            return True
        end = found[0].partition("-")[0]
        last = start.rpartition("-")[2]
        if f"{start}-{found[0]}".casefold() in self._words:
            return True
        if f"{last}{end}".casefold() in self._words and not start.startswith("-"):
            return False
        if not start.isalpha() or not end.islower() or start.isupper():
            return True  # A flag, a code or a name: typesetters break only plain words.
        return "-" in found[0] or {start.casefold(), end} <= self._words
