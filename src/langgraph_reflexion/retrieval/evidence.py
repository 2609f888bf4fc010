"""The pool of sources: adding to it, ranking it against the task, and choosing what a prompt shows."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ..core import limits
from ..core.text import estimate_tokens, fit, sentences, shorten, term_set
from ..graph.state import Source
from ..runtime import ledger
from .results import Result

_RANKED = 20  # Places beyond this are never shown, so their order is not worth working out.
_FLOOR = 0.3
_KEPT_WHOLE = 8
_STUB_CHARS = 100


def canonical_url(url: str) -> str:
    return re.sub(r"(?i)^https?://(?:www\.)?", "", url).rstrip("/")


def _identity(result: Result | Source) -> object:
    """A web page is one source. A file is not: each of its passages is."""
    if result["url"].startswith(("http://", "https://")):
        return canonical_url(result["url"])
    return result["url"], result["title"], " ".join(result["content"][:70].split())


def add(sources: list[Source], results: Iterable[Result], focus: str) -> list[Source]:
    """Add results to the pool, in place, and give each result's source. A long result keeps what bears on `focus`."""
    known = {_identity(source): index for index, source in enumerate(sources)}
    added = []
    for result in results:
        if len(result["content"]) > 5 * limits.SOURCE_CHARS:
            ledger.warn(f"Long search results were trimmed to their most relevant {limits.SOURCE_CHARS:,} characters.")
        content = excerpt(result["content"], focus, limits.SOURCE_CHARS)
        index = known.setdefault(_identity({**result, "content": content}), len(sources))
        if index == len(sources):
            sources.append(Source(id=index + 1, title=result["title"], url=result["url"], content=content))
        elif content not in (old := sources[index]["content"]):
            joined = content if old.rstrip("…") in content else f"{old} … {content}"
            sources[index] = {**sources[index], "content": excerpt(joined, focus, limits.SOURCE_CHARS)}
        added.append(sources[index])
    return added


def excerpt(text: str, focus: str, limit: int) -> str:
    """The opening sentence, which names the subject, and those that share most with `focus`, in their order."""
    if len(text) <= limit:
        return text
    width = max(limit * 2 // 5, 1)
    pieces = (p for s in sentences(text) for p in re.findall(rf".{{1,{width}}}(?:\s|$)|.{{1,{width}}}", s))
    parts, wanted = list(dict.fromkeys(piece.strip() for piece in pieces)), term_set(focus)
    overlap = [len(term_set(part) & wanted) for part in parts]
    kept: list[int] = []
    for index in sorted(range(len(parts)), key=lambda i: (i > 0, -overlap[i])):
        if len(parts[index]) + 3 <= limit:
            kept.append(index)
            limit -= len(parts[index]) + 3
    return " ".join(parts[i] if i == 0 or i - 1 in kept else f"… {parts[i]}" for i in sorted(kept))


def rank(task: str, sources: Sequence[Source], gaps: str = "") -> list[Source]:
    return [source for source, _ in _scored(task, sources, gaps)]


def _scored(task: str, sources: Sequence[Source], gaps: str) -> list[tuple[Source, float]]:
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
    ranked: list[tuple[Source, float]] = []

    def score(source: Source) -> float:
        number = source["id"]
        return sum(weights[term] for term in shared[number]) / total + named[number] + linked[number]

    while left and len(ranked) < _RANKED:
        best = max(left, key=score)
        ranked.append((best, score(best)))
        left.remove(best)
        chosen = best["id"]
        for term in shared[chosen]:
            weights[term] *= 0.5
        for number, title in titles.items():
            if (title - wanted and title <= bodies[chosen] and title != titles[chosen]) or (
                titles[chosen] - wanted and titles[chosen] <= bodies[number] and title != titles[chosen]
            ):
                linked[number] = max(linked[number], 0.3 / len(ranked))
    return ranked + [(source, 0.0) for source in left]


def select(task: str, sources: Sequence[Source], gaps: str, tokens: int, strict: bool) -> list[Source]:
    """The best sources that fit a token budget. None takes more than a third of it.

    With `strict`, those that add little are left out even if they fit: a small model answers from whatever it is shown.
    """
    shown: list[Source] = []
    share = max(tokens // 3, min(tokens, 60))
    scored = _scored(task, sources, gaps)
    for source, score in scored:
        if strict and len(shown) >= 2 and score < _FLOOR * scored[0][1]:
            break
        characters = len(source["content"]) * share // max(estimate_tokens(source["content"]), 1)
        content = fit(excerpt(source["content"], f"{task} {gaps}", characters), share)
        tokens -= estimate_tokens(content) + estimate_tokens(source["title"]) + 6
        if tokens < 0 and shown:
            break
        shown.append({**source, "content": content})
    return shown


def compact(task: str, sources: Sequence[Source], gaps: str, cited: Collection[int]) -> list[Source]:
    """Cut low-ranking sources to their opening words, since every checkpoint stores the whole pool again."""
    if sum(len(source["content"]) for source in sources) <= _KEPT_WHOLE * limits.SOURCE_CHARS:
        return list(sources)
    whole = {source["id"] for source in rank(task, sources, gaps)[:_KEPT_WHOLE]}.union(cited)
    return [s if s["id"] in whole else {**s, "content": shorten(s["content"], _STUB_CHARS)} for s in sources]
