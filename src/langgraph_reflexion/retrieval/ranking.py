"""Ordering the pool of sources: by the user's ranker or the searches' own order, and then by what completes the best."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.documents import Document
from langgraph.errors import GraphBubbleUp

from ..core.errors import ConfigError, describe
from ..core.protocols import Ranker
from ..core.records import Source
from ..core.text import names, term_set
from ..runtime import ledger
from ..runtime.steps import Steps, call
from .mentions import mentioned, names_of
from .titles import distinct_titles
from .wholes.extent import subject_of

Found = Mapping[str, Sequence[int]]
"""Each query in the order of sending, with its sources in the search's order."""
Ranking = Callable[[str, Sequence[Source], Found, Sequence[str]], Steps[list[Source]]]
"""From the task, the sources, how they were found and the model's latest queries to the sources, best first."""

_RANKED = 12  # Beyond these, the plain order will do.


# What a source gains beside its relevance, which is 1 for the best.
_ASKED_FOR = 0.7  # Its place in the search for one of the model's latest queries.
_NAMED = 0.6  # The task names its title.
_LINKED = 0.75  # A source above it mentions its title.
_BRIDGED = 0.6  # It shares a name, which the task lacks, with a source above it.
_ADDS = 0.6  # It has words of the task that those above it lack.


def ranking_by(ranker: Ranker | None) -> Ranking:
    if not (ranker is None or callable(ranker) or hasattr(ranker, "score") or hasattr(ranker, "compress_documents")):
        raise ConfigError(f"ranker must be a function, a cross-encoder or a compressor, not {type(ranker).__name__}.")

    def rank(task: str, sources: Sequence[Source], found: Found, gaps: Sequence[str]) -> Steps[list[Source]]:
        wholes = [source for source in sources if subject_of(source) is not None]
        sources = [source for source in sources if subject_of(source) is None]
        own = _places(next(iter(found.values()), [source["id"] for source in sources]))
        asked = [_places(ids) for query, ids in found.items() if query.startswith(tuple(gaps))]
        others = [_places(ids) for ids in found.values()]
        relevance = {
            s["id"]: own.get(s["id"]) or max((x.get(s["id"], 0) for x in others), default=0) / 4 for s in sources
        }
        order = sorted(sources, key=lambda source: -relevance[source["id"]])
        if ranker is not None and sources:
            try:
                titled = zip(distinct_titles(sources), sources, strict=True)
                scores = yield from scores_by(ranker, task, [f"{title}\n{s['content']}" for title, s in titled])
                order = [source for _, source in sorted(zip(scores, sources, strict=True), key=lambda pair: -pair[0])]
                relevance = _places([source["id"] for source in order])
            except GraphBubbleUp:
                raise
            except Exception as error:
                ledger.warn(f"The ranker failed, so the sources were ranked without it: {describe(error)}")
        for number in relevance:
            relevance[number] += _ASKED_FOR * max((x.get(number, 0) ** 2 for x in asked), default=0)
        return _completing(task, order, relevance) + wholes  # Those are not ranked: a prompt always shows them.

    return rank


def _places(ids: Sequence[int]) -> dict[int, float]:
    return {number: 2 / (2 + place) for place, number in enumerate(dict.fromkeys(ids))}


def scores_by(ranker: Any, query: str, texts: list[str]) -> Steps[list[float]]:
    if hasattr(ranker, "compress_documents"):
        documents = [Document(text, metadata={"place": place}) for place, text in enumerate(texts)]
        kept = [document.metadata["place"] for document in (yield call(ranker.compress_documents, documents, query))]
        return [-kept.index(place) if place in kept else -len(texts) for place in range(len(texts))]
    scores = yield call(ranker, query, texts) if callable(ranker) else call(ranker.score, [(query, t) for t in texts])
    return [float(score) for score in scores]


@lru_cache(maxsize=256)
def _names_in(text: str) -> list[frozenset[str]]:
    """Cached, because each round ranks the same sources again."""
    return [term_set(name) for name in names(text)]


def _completing(task: str, order: list[Source], relevance: dict[int, float]) -> list[Source]:
    """The best stays first. Each further place goes to the source that adds most to those above it.

    The second half of a two-hop answer shares few words with the question, so relevance alone would leave it out.
    """
    wanted, titles = term_set(task), {s["id"]: names_of(s["title"]) for s in order}
    every_title = set().union(*titles.values())
    bodies = {s["id"]: term_set(s["content"]) | term_set(s["title"]) for s in order}
    frequency = Counter(term for body in bodies.values() for term in body)
    lacking = {term: math.log(1 + len(order) / frequency[term]) for term in wanted if frequency[term]}
    total, in_task = sum(lacking.values()) or 1.0, set(mentioned(task, every_title))
    links, bridges = dict.fromkeys(bodies, 0.0), dict.fromkeys(bodies, 0.0)
    parents: dict[int, int] = {}
    ranked: list[Source] = []
    left = list(order)

    def score(source: Source) -> float:
        number = source["id"]
        adds = sum(weight for term, weight in lacking.items() if term in bodies[number]) / total
        hop = _LINKED * links[number] + _BRIDGED * bridges[number]
        return relevance[number] + _NAMED * bool(titles[number] & in_task) + hop + _ADDS * adds

    while left and len(ranked) < _RANKED:
        best = max(left, key=score) if ranked else left[0]
        ranked.append(best)
        left.remove(best)
        chosen = best["id"]
        strength = 1.0 if titles[chosen] & in_task else 0.8 ** len(ranked)
        in_task -= titles[chosen]
        lacking = {term: weight * (0.2 if term in bodies[chosen] else 1) for term, weight in lacking.items()}
        text = best["content"][:4000]
        mentions = mentioned(text, every_title)
        new_names = [name for name in _names_in(f"{best['title']}. {text}") if name - wanted]
        counts = ((name, min(frequency[term] for term in name - wanted)) for name in new_names)
        rarities = [(name, 1 / math.sqrt(count - 1)) for name, count in counts if count > 1]
        for number in bodies:
            if chosen in parents and parents.get(number) == parents[chosen]:
                links[number] /= 2  # Each source gets its first hop before any gets a second.
            if titles[number] & titles[chosen]:
                continue
            place = next((i for i, name in enumerate(mentions) if name in titles[number]), None)
            if place is not None and (link := strength * 0.93**place) > links[number]:
                links[number], parents[number] = link, chosen
            rarity = max((rarity for name, rarity in rarities if name <= bodies[number]), default=0)
            bridges[number] = max(bridges[number], strength * rarity)
    return ranked + left
