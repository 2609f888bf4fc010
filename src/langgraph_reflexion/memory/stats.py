"""What the outcomes show: each lesson's lift, each task type's learning curve, and insights in words."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..core.intervals import difference
from .journal import Verdict
from .records import Lesson
from .store import Store

_POINTS = 20
_LEAST_RUNS = 20
_NEARLY_ALL = 0.9


def statistics(store: Store) -> dict[str, Any]:
    verdicts = store.outcomes.verdicts()
    by_type: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        by_type[verdict.task_type].append(verdict)
    counts = store.statuses()
    lessons = [_effect(lesson) for lesson in store.with_outcomes()]
    insights = list(filter(None, map(trend, by_type.values())))
    for lesson in lessons:
        if lesson["interval"] and not lesson["interval"][0] <= 0 <= lesson["interval"][1]:
            what = "runs with no failure" if lesson["unjudged"] else "first-try passes"
            insights.append(f"Lesson {lesson['id']} changes {what} by {100 * lesson['lift']:+.0f} points.")
    if counts["candidate"] > max(10, 2 * counts["active"]):
        insights.append(
            f"{counts['candidate']} candidates await a trial or a review, against {counts['active']} active."
        )
    judged = sum(verdict.passed is not None for verdict in verdicts)
    return {
        "counts": counts | {"episodes": store.episodes.count(), "outcomes": judged},
        "examples": store.examples.statuses(),
        "task_types": {name: _progress(runs) for name, runs in sorted(by_type.items())},
        "lessons": lessons,
        "insights": insights,
    }


def _effect(lesson: Lesson) -> dict[str, Any]:
    """Its lift is in the share of all runs, judged or not, that did not fail."""
    tally = lesson.tally
    silent = lesson.unjudged
    shown = tally.uses + silent.shown
    withheld = tally.withheld + silent.withheld
    lift: list[float] = []
    if shown and withheld:
        exact = difference(shown - tally.failures, shown, withheld - tally.withheld_failures, withheld)
        lift = [round(value, 3) for value in exact]
    return {
        **lesson.model_dump(include={"id", "text", "status", "task_type"}),
        **tally.model_dump(),
        "unjudged": silent.shown,
        "lift": lift[0] if lift else None,
        "interval": lift[1:] or None,
    }


def _fair_sample(runs: Sequence[Verdict]) -> list[int]:
    """The verdicts that a pass rate may be drawn from. People choose which runs to judge, and mostly choose failures."""
    judged = [int(run.passed) for run in runs if run.passed is not None]
    if len(judged) == len(runs) or (any(judged) and len(judged) >= _NEARLY_ALL * len(runs)):
        return judged
    return [int(run.passed) for run in runs if run.passed is not None and run.checked is not None]


def _complaints(runs: Sequence[Verdict]) -> list[int]:
    """1 for each run that a person failed where no evaluator had, and 0 for every other."""
    return [int(run.passed == 0 and run.checked != 0) for run in runs]


def _window(values: Sequence[int]) -> int:
    return max(5, math.ceil(len(values) / _POINTS))


def _rate(values: Sequence[int]) -> float | None:
    return round(sum(values) / len(values), 3) if values else None


def _curve(values: Sequence[int]) -> list[float | None]:
    size = _window(values)
    return [_rate(values[start : start + size]) for start in range(0, len(values), size)]


def _progress(runs: Sequence[Verdict]) -> dict[str, Any]:
    passes = _fair_sample(runs)
    complaints = _complaints(runs)
    return {
        "runs": len(runs),
        "judged": sum(run.passed is not None for run in runs),
        "first_try_rate": _rate(passes),
        "window": _window(passes),
        "curve": _curve(passes),
        "complaint_rate": _rate(complaints),
        "complaint_curve": _curve(complaints),
    }


def trend(runs: Sequence[Verdict]) -> str:
    """Compares the first, middle and latest thirds of one task type's runs."""
    passes = _fair_sample(runs)
    values = passes or _complaints(runs)
    if len(values) < _LEAST_RUNS or not (passes or any(values)):
        return ""
    name = runs[0].task_type or "Untyped tasks"
    what = "first-try passes" if passes else "complaints"
    third = len(values) // 3
    first = sum(values[:third])
    middle = sum(values[-2 * third : -third])
    last = sum(values[-third:])
    rate = f"{last / third:.0%}"
    _, low, high = difference(last, third, middle, third)
    if low > 0 or high < 0:
        return f"{name}: {what} are {'rising' if low > 0 else 'falling'}, from {middle / third:.0%} to {rate}."
    _, low, high = difference(last, third, first, third)
    if low > 0 or high < 0:
        return f"{name}: {what} {'rose' if low > 0 else 'fell'} from {first / third:.0%} to a plateau at {rate}."
    return f"{name}: a plateau at about {rate} {what}; no change beyond noise in {len(values)} runs."
