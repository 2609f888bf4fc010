"""Searching a shelf by words."""

import math
import re
from collections.abc import Collection
from functools import cache

from ..core.text import STOP_WORDS, term_set, words
from ..memory.shelf import Item, Shelf

POOL = 30
_POSTINGS = 4_000  # Common terms match much of a large store and say little. The index is asked for the rare ones.
_HIRAGANA = re.compile("[\u3041-\u3096]")  # Japanese writes its particles and endings in it.


def distinctive_terms(text: str, terms: frozenset[str]) -> frozenset[str]:
    """A text's terms without the stop words of its own language. The index leaves out only those of English."""
    said = set(words(text[:2000]))
    language = max(_stop_words(), key=lambda stop_words: len(said & stop_words))
    is_other = len(said & language) > max(len(said & STOP_WORDS), 1 if text.isascii() and len(said) > 8 else 0)
    common = term_set(" ".join(said & language)) if is_other else frozenset()
    return frozenset(term for term in terms - common if not _HIRAGANA.search(term))


@cache
def _stop_words() -> list[frozenset[str]]:
    import stop_words

    english = frozenset(stop_words.get_stop_words("english"))
    lists = (stop_words.get_stop_words(name) for name in stop_words.AVAILABLE_LANGUAGES if name != "english")
    # Some lists have strays from English. Those of a few letters are real: "die", "war", "son".
    return [frozenset(word for word in found if len(word) < 4 or word not in english) for found in lists]


def _frequencies(shelf: Shelf[Item], terms: list[str]) -> list[int]:
    return shelf.counts([f"term:{term}" for term in terms])


def inverse_frequencies(shelf: Shelf[Item], terms: Collection[str]) -> dict[str, float]:
    """BM25's weight for each term that the shelf has."""
    wanted: list[str] = sorted(terms)[:20_000]
    (live,) = shelf.counts(["live"])
    counts: list[int] = _frequencies(shelf, wanted)
    return {t: math.log(1 + (live - n + 0.5) / (n + 0.5)) for t, n in zip(wanted, counts, strict=True) if n}


def matching(shelf: Shelf[Item], wanted: Collection[str], task_type: str | None = None, k: int = 0) -> dict[int, Item]:
    """Live records that share terms with `wanted`, by `seq`."""
    terms = sorted(wanted)
    asked: list[str] = []
    postings = 0
    for count, term in sorted(zip(_frequencies(shelf, terms), terms, strict=True)):
        if asked and (postings + count) > _POSTINGS:
            break
        postings += count
        asked += [shelf.prefix + term] * bool(count)
    return shelf.numbered(shelf.db.matching(asked, max(POOL, k), task_type)) if asked else {}
