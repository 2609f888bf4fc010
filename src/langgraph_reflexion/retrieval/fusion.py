"""One order of passages for a query: reciprocal rank fusion of words, of meaning, and of the titles that it names."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from .index.lookup import Lookup
from .mentions import mentioned, phrases

_DEPTH = 30
_DAMPING = 5
_SAME_NAME = 4


def best_rows(lookup: Lookup, query: str, vector: NDArray[np.float32] | None, limit: int) -> list[int]:
    depth = max(limit, _DEPTH)
    rankings = [lookup.by_words(query, depth)]
    if vector is not None:
        rankings.append(lookup.by_meaning(vector, depth))
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, row in enumerate(ranking):
            scores[row] += 1 / (_DAMPING + rank) / len(rankings)
    for rows in named_in(lookup, query):
        for row in rows:
            scores[row] += 0.5 / _DAMPING / len(rows)
    return sorted(scores, key=lambda row: -scores[row])[:limit]


def named_in(lookup: Lookup, text: str) -> list[list[int]]:
    """The passages of each title that a text mentions. One that many sections share, such as "Examples", names none."""
    known = lookup.existing_names(phrases(text))
    found = (lookup.named(name, _SAME_NAME + 1) for name in mentioned(text, known))
    return [rows for rows in found if len(rows) <= _SAME_NAME]
