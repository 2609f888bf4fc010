"""Ordering the pool of sources: by the user's ranker, or by how they cover the task."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.documents import Document
from langgraph.errors import GraphBubbleUp

from ..core.errors import ConfigError, describe
from ..core.protocols import Ranker
from ..core.records import Source
from ..core.text import term_set
from ..runtime import ledger
from ..runtime.steps import Steps, call

Ranking = Callable[[str, Sequence[Source], str], Steps[list[Source]]]
"""From the task, the sources and the model's latest queries to the sources, best first."""

_RANKED = 20  # Beyond these, the order is not worth working out.


def ranking_by(ranker: Ranker | None) -> Ranking:
    if not (ranker is None or callable(ranker) or hasattr(ranker, "score") or hasattr(ranker, "compress_documents")):
        raise ConfigError(f"ranker must be a function, a cross-encoder or a compressor, not {type(ranker).__name__}.")

    def rank(task: str, sources: Sequence[Source], gaps: str) -> Steps[list[Source]]:
        if ranker is not None and sources:
            try:
                scores = yield from _scores(ranker, task, [f"{s['title']}\n{s['content']}" for s in sources])
                return [source for _, source in sorted(zip(scores, sources, strict=True), key=lambda pair: -pair[0])]
            except GraphBubbleUp:
                raise
            except Exception as error:
                ledger.warn(f"The ranker failed, so the sources were ranked without it: {describe(error)}")
        return by_coverage(task, sources, gaps)

    return rank


def _scores(ranker: Any, query: str, texts: list[str]) -> Steps[list[float]]:
    if hasattr(ranker, "compress_documents"):
        documents = [Document(text, metadata={"place": place}) for place, text in enumerate(texts)]
        kept = [document.metadata["place"] for document in (yield call(ranker.compress_documents, documents, query))]
        return [-kept.index(place) if place in kept else -len(texts) for place in range(len(texts))]
    scores = yield call(ranker, query, texts) if callable(ranker) else call(ranker.score, [(query, t) for t in texts])
    return [float(score) for score in scores]


def by_coverage(task: str, sources: Sequence[Source], gaps: str = "") -> list[Source]:
    """Best first. Each place goes to the source that adds most to those above it.

    A source scores for the task's rarer terms, above all those not yet covered; for a title that the task names; and for
    being linked by name to a source already chosen, as the two halves of a multi-hop answer are. `gaps` is what the
    model searched for, and counts for less.
    """
    wanted = term_set(task)
    titles = {s["id"]: term_set(re.sub(r"\(.*\)$| [-|] .*", "", s["title"])) for s in sources}
    bodies = {s["id"]: term_set(s["content"]) | term_set(s["title"]) for s in sources}
    frequency = Counter(term for body in bodies.values() for term in body & (wanted | term_set(gaps)))
    weights = {t: math.log(1 + len(sources) / n) * (1 if t in wanted else 0.2) for t, n in frequency.items()}
    total = sum(weight for term, weight in weights.items() if term in wanted) or 1.0
    shared = {number: sorted(body & weights.keys()) for number, body in bodies.items()}
    named = {number: 0.4 * bool(title and title <= wanted) for number, title in titles.items()}
    linked = dict.fromkeys(bodies, 0.0)
    left = list(sources)
    ranked: list[Source] = []

    def score(source: Source) -> float:
        number = source["id"]
        return sum(weights[term] for term in shared[number]) / total + named[number] + linked[number]

    while left and len(ranked) < _RANKED:
        best = max(left, key=score)
        ranked.append(best)
        left.remove(best)
        chosen = best["id"]
        for term in shared[chosen]:
            weights[term] *= 0.5
        for number, title in titles.items():
            if (title - wanted and title <= bodies[chosen] and title != titles[chosen]) or (
                titles[chosen] - wanted and titles[chosen] <= bodies[number] and title != titles[chosen]
            ):
                linked[number] = max(linked[number], 0.3 / len(ranked))
    return ranked + left
