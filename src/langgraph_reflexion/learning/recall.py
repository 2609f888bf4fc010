"""Finding the lessons that bear on a task."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from ..core.text import words
from ..memory.records import Lesson, now
from ..memory.store import Store
from ..memory.terms import specific_terms
from .credit import does_harm
from .lifecycle import TASK_CHARS, Lifecycle
from .search import distinctive_terms, inverse_frequencies, matching

_WORD_FLOOR = 0.2
_MEANING_FLOOR = 0.24
_TRANSFER = 1.5
_HALF_LIFE_DAYS = 90
_GROUPS = 3
_OF_ITS_TYPE = 10
_LONGEST_WAITING = 3


@dataclass(frozen=True)
class Query:
    task: str
    task_type: str | None
    tags: list[str]


def scored(life: Lifecycle, query: Query, near: dict[int, float]) -> list[tuple[float, Lesson]]:
    """Every lesson that clears the relevance floor, best first, each with its `why`. `near` is vector similarity."""
    store = life.store
    wanted = distinctive_terms(query.task, specific_terms(query.task[: 4 * TASK_CHARS]))
    asked = wanted | specific_terms(" ".join(query.tags))
    found = matching(store, asked)
    by_words = _bm25(store, asked, found.values())
    found |= store.numbered(near.keys() - found.keys())
    meaning = {found[seq].id: value for seq, value in near.items() if seq in found}
    pool = {lesson.id: lesson for lesson in [*found.values(), *_of_type(store, query.task_type)]}
    overlaps = {lesson.id: _overlap(wanted, lesson) for lesson in pool.values()}
    # Beside a close match, a lesson that merely shares a word or two is about something else.
    word_floor = 0.5 * max((overlaps[x.id] for x in pool.values() if x.status == "active"), default=0.0)
    results = []
    for lesson in pool.values():
        same_type = bool(query.task_type) and lesson.task_type == query.task_type
        transfers = bool(query.task_type and lesson.task_type) and not same_type
        strictness = _TRANSFER if transfers else 1.0
        is_close_in_words = overlaps[lesson.id] >= max(word_floor, _WORD_FLOOR * strictness)
        is_close_in_meaning = meaning.get(lesson.id, 0.0) >= _MEANING_FLOOR * strictness
        shared_tags = sorted(set(query.tags) & set(lesson.tags))
        if not (same_type or is_close_in_words or is_close_in_meaning or shared_tags):
            continue
        if lesson.status == "candidate" and (life.review or transfers or lesson.on_hold):
            continue
        if query.task_type and not same_type and does_harm(store, lesson, [query.task_type], bool(life.holdout)):
            continue
        match = by_words.get(lesson.id, 0.0)
        if meaning:
            match = (match + max(meaning.get(lesson.id, 0.0), 0.0) / (max(meaning.values()) or 1.0)) / 2
        here = lesson
        if transfers and query.task_type in {*lesson.credit, *lesson.silence}:
            here = lesson.model_copy(update={"task_type": query.task_type})
        score = (match + 0.8 * same_type + 0.3 * bool(shared_tags)) * _weight(here) / strictness
        shared_words = _shared_words(query.task, store.terms(lesson) & wanted)
        reasons = [
            "same task type" if same_type else "",
            f"transferred from {lesson.task_type}" if transfers else "",
            f"shares {', '.join(shared_words[:5])}" if shared_words else "",
            f"similar in meaning ({meaning[lesson.id]:.2f})" if is_close_in_meaning else "",
            f"tagged {', '.join(shared_tags)}" if shared_tags else "",
            _record(here),
        ]
        results.append((score, lesson.model_copy(update={"why": "; ".join(filter(None, reasons))})))
    results.sort(key=lambda pair: -pair[0])
    return results + [(0.0, mate) for mate in _needed_with(store, [lesson for _, lesson in results])]


def _of_type(store: Store, task_type: str | None) -> list[Lesson]:
    if not task_type:
        return []
    best = [lesson for status in ("active", "candidate") for lesson in store.best_of(task_type, status, _OF_ITS_TYPE)]
    return [*best, *store.longest_waiting(task_type, _LONGEST_WAITING)]


def _bm25(store: Store, asked: Collection[str], lessons: Collection[Lesson]) -> dict[str, float]:
    """As a share of the best."""
    if not lessons:
        return {}
    weights = inverse_frequencies(store, asked)
    live, length = store.counts(["live", "length"])
    scores = {}
    for lesson in lessons:
        held = store.terms(lesson)
        weight = sum(weights[term] for term in sorted(held & weights.keys()))
        scores[lesson.id] = weight * 2.2 / (1.3 + 0.9 * len(held) * live / length)
    best = max(scores.values()) or 1.0
    return {lesson_id: score / best for lesson_id, score in scores.items()}


def _weight(lesson: Lesson) -> float:
    recency: float = 0.5 ** (max((now() - lesson.updated_at).days, 0) / _HALF_LIFE_DAYS)
    weight = (0.5 + lesson.confidence) * (0.8 + 0.2 * recency)
    if lesson.status == "candidate":  # A long trial must not starve the next.
        return weight / (1 + (lesson.tally.uses + lesson.unjudged.shown) / 10)
    return weight


def _shared_words(task: str, terms: frozenset[str]) -> list[str]:
    return [word for word in dict.fromkeys(words(task[:TASK_CHARS])) if specific_terms(word) & terms] if terms else []


def _record(lesson: Lesson) -> str:
    if lesson.status == "candidate":
        return "on trial"
    if lesson.unjudged.shown:
        return f"{lesson.failures} known failures in {lesson.tally.uses + lesson.unjudged.shown} runs"
    return f"passed {lesson.passes} of {lesson.tally.uses}"


def _needed_with(store: Store, best: list[Lesson]) -> list[Lesson]:
    known = {lesson.id for lesson in best}
    mates = []
    for lesson in best[:_GROUPS]:
        for mate in filter(None, map(store.find, sorted(set(lesson.together) - known))):
            if mate.status == "active" or (mate.status == lesson.status and not mate.on_hold):
                known.add(mate.id)
                mates.append(mate.model_copy(update={"why": f"needed with {lesson.id}"}))
    return mates


def choose(lessons: list[Lesson], k: int) -> list[Lesson]:
    """The best `k`, each with those that are needed with it. One candidate, or one such group, is on trial.

    The trial takes the last places if need be, or it would never come about.
    """

    def group(lesson: Lesson) -> list[Lesson]:
        return [lesson, *(x for x in lessons if x.id in lesson.together)]

    trial = next((group(lesson) for lesson in lessons if lesson.status == "candidate"), [])
    trial = [x for x in trial if x.status == "candidate"]
    replaced = {old for x in trial for old in x.supersedes}
    eligible = [x for x in lessons if x in trial or (x.status == "active" and x.id not in replaced)]
    ordered = list({x.id: x for lesson in eligible[:k] for x in group(lesson) if x in eligible}.values())
    if k == 1:
        return ordered[:1]
    actives = [x for x in ordered if x.status == "active"][: max(k - len(trial), 0)]
    return [x for x in {x.id: x for x in [*ordered, *trial]}.values() if x in actives or x in trial[:k]]


def _overlap(wanted: frozenset[str], lesson: Lesson) -> float:
    """The cosine of the task's terms with the rule's, or with those of the task it came from, whichever is higher."""
    rule = specific_terms(f"{lesson.text} {lesson.feedback}")
    origin = specific_terms(lesson.task)
    # A long task cannot be expected to share most of its words with a short rule.
    sizes = (rule, min(len(wanted), 20)), (origin, len(wanted))
    return max((len(wanted & held) / math.sqrt(size * len(held)) for held, size in sizes if held and size), default=0.0)
