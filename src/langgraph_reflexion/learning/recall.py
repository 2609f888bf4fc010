"""Finding the lessons that bear on a task."""

import math
from collections.abc import Collection

from ..core.text import words
from ..memory.records import Lesson, now
from ..memory.store import Store, searchable
from ..memory.terms import specific_terms
from .lifecycle import TASK_CHARS, Lifecycle

POOL = 30
_POSTINGS = 4_000  # Common terms match much of a large store and say little. The index is asked for the rare ones.
_WORD_FLOOR, _MEANING_FLOOR, _TRANSFER = 0.2, 0.24, 1.5
_HALF_LIFE_DAYS = 90


def matching(store: Store, wanted: Collection[str]) -> tuple[dict[int, Lesson], dict[str, float]]:
    """Live lessons that share terms with `wanted`, and the BM25 score of each, by id."""
    terms = sorted(wanted)
    live, length, *counts = store.counts(["live", "length", *(f"term:{term}" for term in terms)])
    frequency = {term: count for term, count in zip(terms, counts, strict=True) if count}
    asked: list[str] = []
    postings = 0
    for term in sorted(frequency, key=frequency.__getitem__):
        postings += frequency[term]
        if asked and postings > _POSTINGS:
            break
        asked.append(store.prefix + term)
    found = store.numbered(store.db.matching(asked, POOL)) if asked else {}
    idf = {term: math.log(1 + (live - count + 0.5) / (count + 0.5)) for term, count in frequency.items()}
    scores = {}
    for lesson in found.values():
        held = searchable(lesson)
        scores[lesson.id] = sum(idf[t] for t in held & idf.keys()) * 2.2 / (1.3 + 0.9 * len(held) * live / length)
    return found, scores


def ranked(life: Lifecycle, task: str, task_type: str | None, tags: list[str], near: dict[int, float]) -> list[Lesson]:
    """Every lesson that clears the relevance floor, best first, each with its `why`. `near` is vector similarity."""
    store, wanted = life.store, specific_terms(task[: 4 * TASK_CHARS])
    found, bm25 = matching(store, wanted | specific_terms(" ".join(tags)))
    found |= store.numbered(near.keys() - found.keys())
    meaning = {found[seq].id: value for seq, value in near.items() if seq in found}
    pool = {lesson.id: lesson for lesson in found.values()}
    if task_type:
        for status in ("active", "candidate"):
            pool |= {lesson.id: lesson for lesson in store.best_of(task_type, status, 10)}
    best_bm25, scored = max(bm25.values(), default=1.0) or 1.0, []
    overlaps = {lesson.id: _overlap(wanted, lesson) for lesson in pool.values()}
    # Beside a close match, a lesson that merely shares a word or two is about something else.
    word_floor = max(
        _WORD_FLOOR, 0.5 * max((overlaps[x.id] for x in pool.values() if x.status == "active"), default=0.0)
    )
    for lesson in pool.values():
        same_type = bool(task_type) and lesson.task_type == task_type
        transfers = bool(task_type and lesson.task_type) and not same_type
        strictness = _TRANSFER if transfers else 1.0
        by_words = overlaps[lesson.id] >= max(word_floor, _WORD_FLOOR * strictness)
        by_meaning = meaning.get(lesson.id, 0.0) >= _MEANING_FLOOR * strictness
        shared_tags = sorted(set(tags) & set(lesson.tags))
        if not (same_type or by_words or by_meaning or shared_tags):
            continue
        if lesson.status == "candidate" and (life.review or transfers):
            continue
        if task_type and not same_type and life.does_harm(lesson, [task_type]):
            continue
        tally = lesson.credit.get(task_type or "", lesson.tally) if transfers else lesson.tally
        match = bm25.get(lesson.id, 0.0) / best_bm25
        match = (
            (match + max(meaning.get(lesson.id, 0.0), 0.0) / (max(meaning.values()) or 1.0)) / 2 if meaning else match
        )
        recency = 0.5 ** (max((now() - lesson.updated_at).days, 0) / _HALF_LIFE_DAYS)
        score = (
            (match + 0.8 * same_type + 0.3 * bool(shared_tags))
            * (0.5 + tally.confidence)
            * (0.8 + 0.2 * recency)
            / strictness
        )
        shared = [word for word in dict.fromkeys(words(task[:TASK_CHARS])) if specific_terms(word) & searchable(lesson)]
        reasons = [
            same_type and "same task type",
            transfers and f"transferred from {lesson.task_type}",
            shared and f"shares {', '.join(shared[:5])}",
            by_meaning and f"similar in meaning ({meaning[lesson.id]:.2f})",
            shared_tags and f"tagged {', '.join(shared_tags)}",
            "on trial" if lesson.status == "candidate" else f"passed {tally.passes} of {tally.uses}",
        ]
        scored.append(
            (score, lesson.model_copy(update={"why": "; ".join(str(reason) for reason in reasons if reason)}))
        )
    return [lesson for _, lesson in sorted(scored, key=lambda pair: -pair[0])]


def choose(lessons: list[Lesson], k: int) -> list[Lesson]:
    """The best `k`, with one candidate at most. It takes the last place if need be, or it would never get its trial."""
    trial = next((lesson for lesson in lessons if lesson.status == "candidate"), None)
    replaced = trial.supersedes if trial else []
    chosen = [x for x in lessons if x is trial or (x.status == "active" and x.id not in replaced)]
    if trial and k > 1 and trial not in chosen[:k]:
        return [*chosen[: k - 1], trial]
    return chosen[:k] if k > 1 else next(([x] for x in lessons if x.status == "active" or x is trial), [])


def _overlap(wanted: frozenset[str], lesson: Lesson) -> float:
    """The cosine of the task's terms with the rule's, or with those of the task it came from, whichever is higher."""
    rule, origin = specific_terms(f"{lesson.text} {lesson.feedback}"), specific_terms(lesson.task)
    # A long task cannot be expected to share most of its words with a short rule.
    sizes = (rule, min(len(wanted), 20)), (origin, len(wanted))
    return max((len(wanted & held) / math.sqrt(size * len(held)) for held, size in sizes if held and size), default=0.0)
