"""One order of passages for a query: reciprocal rank fusion of words, of meaning, and of the titles that it names."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.text import term_set
from .index.lookup import Lookup
from .mentions import mentioned, phrases

_DEPTH = 30
_DAMPING = 5
_SAME_NAME = 4
_NAMED = 0.5 / _DAMPING


def best_rows(lookup: Lookup, query: str, vector: NDArray[np.float32] | None, limit: int) -> list[int]:
    depth = max(limit, _DEPTH)
    rankings = [lookup.by_words(query, depth)]
    if vector is not None:
        rankings.append(lookup.by_meaning(vector, depth))
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, row in enumerate(ranking):
            scores[row] += 1 / (_DAMPING + rank) / len(rankings)
    if vector is not None:  # Meaning knows nothing of a file's name, and must not outvote it.
        for row, share in _named_by_file(lookup, query, rankings[0]).items():
            scores[row] += _NAMED * share
    for rows in named_in(lookup, query):
        for row in rows:
            scores[row] += _NAMED / len(rows)
    return sorted(scores, key=lambda row: -scores[row])[:limit]


def named_in(lookup: Lookup, text: str) -> list[list[int]]:
    """The passages of each title that a text mentions. One that many sections share, such as "Examples", names none."""
    known = lookup.existing_names(phrases(text))
    found = (lookup.named(name, _SAME_NAME + 1) for name in mentioned(text, known))
    return [rows for rows in found if len(rows) <= _SAME_NAME]


def _named_by_file(lookup: Lookup, query: str, rows: Sequence[int]) -> dict[int, float]:
    """The rows whose file has a word of the query in its name alone. The more files have it, the less it counts."""
    rows_by_term: dict[str, dict[int, str]] = defaultdict(dict)
    for row, result in zip(rows, lookup.results(rows), strict=True):
        named = term_set(query) & term_set(lookup.label(row))
        for term in named and named - term_set(f"{result['title']} {result['content']}"):
            rows_by_term[term][row] = result["url"]
    return {row: 1 / len(set(urls.values())) for urls in rows_by_term.values() for row in urls}
