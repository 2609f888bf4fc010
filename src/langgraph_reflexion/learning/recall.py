"""Finding the lessons that bear on a task."""

import math

from ..core.text import words
from ..memory.records import Lesson, now
from ..memory.terms import specific_terms
from .credit import does_harm
from .lifecycle import TASK_CHARS, Lifecycle
from .search import inverse_frequencies, matching, telling

_WORD_FLOOR, _MEANING_FLOOR, _TRANSFER = 0.2, 0.24, 1.5
_HALF_LIFE_DAYS = 90
_GROUPS = 3


def ranked(life: Lifecycle, task: str, task_type: str | None, tags: list[str], near: dict[int, float]) -> list[Lesson]:
    """Every lesson that clears the relevance floor, best first, each with its `why`. `near` is vector similarity."""
    store, wanted = life.store, telling(task, specific_terms(task[: 4 * TASK_CHARS]))
    found = matching(store, asked := wanted | specific_terms(" ".join(tags)))
    idf, (live, length) = inverse_frequencies(store, asked), store.counts(["live", "length"])
    bm25 = {
        lesson.id: sum(idf[t] for t in held & idf.keys()) * 2.2 / (1.3 + 0.9 * len(held) * live / length)
        for lesson in found.values()
        for held in [store.terms(lesson)]
    }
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
        if lesson.status == "candidate" and (life.review or transfers or lesson.on_hold):
            continue
        if task_type and not same_type and does_harm(store, lesson, [task_type], bool(life.holdout)):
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
            / (1 + tally.uses / 10 if lesson.status == "candidate" else 1)  # A long trial must not starve the next.
        )
        held = store.terms(lesson)
        shared = [word for word in dict.fromkeys(words(task[:TASK_CHARS])) if specific_terms(word) & held & wanted]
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
    best = {lesson.id: lesson for _, lesson in sorted(scored, key=lambda pair: -pair[0])}
    for lesson in list(best.values())[:_GROUPS]:
        for mate in filter(None, map(store.find, sorted(set(lesson.together) - best.keys()))):
            if mate.status == "active" or (mate.status == lesson.status and not mate.on_hold):
                best[mate.id] = mate.model_copy(update={"why": f"needed with {lesson.id}"})
    return list(best.values())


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
    rule, origin = specific_terms(f"{lesson.text} {lesson.feedback}"), specific_terms(lesson.task)
    # A long task cannot be expected to share most of its words with a short rule.
    sizes = (rule, min(len(wanted), 20)), (origin, len(wanted))
    return max((len(wanted & held) / math.sqrt(size * len(held)) for held, size in sizes if held and size), default=0.0)
