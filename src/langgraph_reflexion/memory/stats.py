"""What the outcomes show: each lesson's lift, each task type's learning curve, and insights in words."""

import math
from collections import defaultdict
from typing import Any

from ..core.intervals import difference
from .records import Lesson
from .store import Store

_POINTS = 20
_LEAST_RUNS = 20


def statistics(store: Store) -> dict[str, Any]:
    verdicts: dict[str, list[int]] = defaultdict(list)
    for task_type, passed in store.outcomes.verdicts():
        verdicts[task_type].append(passed)
    counts = store.statuses()
    lessons = [_effect(lesson) for lesson in store.with_outcomes()]
    insights = [text for name, runs in verdicts.items() if (text := trend(name, runs))]
    for lesson in lessons:
        if lesson["interval"] and not lesson["interval"][0] <= 0 <= lesson["interval"][1]:
            insights.append(f"Lesson {lesson['id']} changes first-try passes by {100 * lesson['lift']:+.0f} points.")
    if counts["candidate"] > max(10, 2 * counts["active"]):
        insights.append(
            f"{counts['candidate']} candidates await a trial or a review, against {counts['active']} active."
        )
    return {
        "counts": counts | {"episodes": store.episodes.count(), "outcomes": sum(map(len, verdicts.values()))},
        "examples": store.examples.statuses(),
        "task_types": {name: _progress(runs) for name, runs in sorted(verdicts.items())},
        "lessons": lessons,
        "insights": insights,
    }


def _effect(lesson: Lesson) -> dict[str, Any]:
    tally = lesson.tally
    measured = tally.uses and tally.withheld
    lift = (
        [round(x, 3) for x in difference(tally.passes, tally.uses, tally.withheld_passes, tally.withheld)]
        if measured
        else []
    )
    return {
        **lesson.model_dump(include={"id", "text", "status", "task_type"}),
        **tally.model_dump(),
        "lift": lift[0] if lift else None,
        "interval": lift[1:] or None,
    }


def _progress(runs: list[int]) -> dict[str, Any]:
    size = max(5, math.ceil(len(runs) / _POINTS))
    windows = [runs[start : start + size] for start in range(0, len(runs), size)]
    curve = [round(sum(window) / len(window), 3) for window in windows]
    return {"runs": len(runs), "first_try_rate": round(sum(runs) / len(runs), 3), "window": size, "curve": curve}


def trend(task_type: str, runs: list[int]) -> str:
    """Compares the first, middle and latest thirds of a task type's runs."""
    if len(runs) < _LEAST_RUNS:
        return ""
    third = len(runs) // 3
    first, middle, last = sum(runs[:third]), sum(runs[-2 * third : -third]), sum(runs[-third:])
    name, rate = task_type or "Untyped tasks", f"{last / third:.0%}"
    _, low, high = difference(last, third, middle, third)
    if low > 0 or high < 0:
        return (
            f"{name}: first-try passes are {'rising' if low > 0 else 'falling'}, from {middle / third:.0%} to {rate}."
        )
    _, low, high = difference(last, third, first, third)
    if low > 0 or high < 0:
        return (
            f"{name}: first-try passes {'rose' if low > 0 else 'fell'} from {first / third:.0%} to a plateau at {rate}."
        )
    return f"{name}: a plateau at about {rate} first-try passes; no change beyond noise in {len(runs)} runs."
