"""Which titles a text mentions. A mention is how one passage leads to the next hop."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from ..core.text import STOP_WORDS, words

_LONGEST = 16
_ASIDE = re.compile(r" \([^()]*\)$| [-|] .*")


@lru_cache(maxsize=2048)
def names_of(title: str) -> frozenset[str]:
    """What others call a page: its title without the qualifier, or its own heading without those above it."""
    bare = _ASIDE.sub("", title)
    return frozenset(" ".join(said) for said in (words(bare), words(bare.rpartition(": ")[2])) if said)


@lru_cache(maxsize=256)
def _phrases(text: str) -> tuple[tuple[int, int, str], ...]:
    """Each run of words that could be a name, longest first. One lower-case word is too common to be one."""
    tokens = [(word, not raw[0].islower()) for raw in re.findall(r"\w+", text[:4000]) for word in words(raw)]
    found = []
    for start in range(len(tokens)):
        weight = 0
        for end, (word, is_capital) in enumerate(tokens[start : start + _LONGEST], start + 1):
            weight += 0 if word in STOP_WORDS else 1 if word.isdigit() else 1 + is_capital
            if weight > 1:
                found.append((start, end, " ".join(word for word, _ in tokens[start:end])))
    return tuple(sorted(found, key=lambda phrase: phrase[0] - phrase[1]))


def mentioned(text: str, existing: Callable[[set[str]], Collection[str]]) -> list[str]:
    """The names in a text, in its order. `existing` picks the names out of phrases. A name inside another is none."""
    known, found = existing({phrase for *_, phrase in _phrases(text)}), []
    taken: set[int] = set()
    for start, end, phrase in _phrases(text):
        if phrase in known and not taken >= (span := set(range(start, end))):
            taken |= span
            found.append((start, phrase))
    return list(dict.fromkeys(phrase for _, phrase in sorted(found)))
