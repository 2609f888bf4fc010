"""Which titles a text mentions. A mention is how one passage leads to the next hop."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, chain

from ..core.text import STOP_WORDS, words

_LONGEST = 16
_ASIDE = re.compile(r" \([^()]*\)$| [-|] .*")


@lru_cache(maxsize=2048)
def names_of(title: str) -> frozenset[str]:
    """What others call a page: its title without the qualifier, or its own heading without those above it."""
    bare = _ASIDE.sub("", title)
    return frozenset(" ".join(said) for said in (words(bare), words(bare.rpartition(": ")[2])) if said)


@lru_cache(maxsize=256)
def _read(text: str) -> tuple[list[str], list[int]]:
    """A text's words, and the weight of all those before each."""
    weighed = list(chain.from_iterable(map(_weighed, re.findall(r"\w+", text[:4000]))))
    return [word for word, _ in weighed], [0, *accumulate(weight for _, weight in weighed)]


@lru_cache(maxsize=10_000)
def _weighed(raw: str) -> list[tuple[str, int]]:
    """A name weighs more than 1: one lower-case word is too common to be one."""
    return [(x, 0 if x in STOP_WORDS else 1 if x.isdigit() or raw[0].islower() else 2) for x in words(raw)]


def phrases(text: str) -> set[str]:
    """Each run of words that could be a name, to look up where there are too many names to try."""
    said, weights = _read(text)
    spans = ((start, end) for end in range(len(said) + 1) for start in range(max(end - _LONGEST, 0), end))
    return {" ".join(said[start:end]) for start, end in spans if weights[end] - weights[start] > 1}


def mentioned(text: str, known: Iterable[str]) -> list[str]:
    """The known names that a text has, in its order. A name inside another is none."""
    (said, weights), spans = _read(text), []
    for name in known:
        if (parts := name.split())[0] in said and len(parts) <= _LONGEST:
            starts = (at for at, word in enumerate(said) if word == parts[0] and said[at : at + len(parts)] == parts)
            spans += [(at, at + len(parts), name) for at in starts if weights[at + len(parts)] - weights[at] > 1]
    found, taken = [], set[int]()
    for start, end, name in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        if not taken.issuperset(range(start, end)):
            taken.update(range(start, end))
            found.append((start, name))
    return list(dict.fromkeys(name for _, name in sorted(found)))
