"""A plan's hops: each step as a question, with the answers of those before it filled in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.records import Claim, Plan, Reading

_EARLIER = re.compile(r"(?<!\w)#([1-9])\b")


class Hop(NamedTuple):
    query: str
    asked: str
    """The question as the model gets it."""
    subject: str = ""
    """The earlier answer that it goes on from."""


def stands_alone(step: str, task: str) -> bool:
    """Whether a step needs no earlier answer. A "#1" that the task has too is its own text."""
    return all(mark[0] in task for mark in _EARLIER.finditer(step))


def claims_of(done: Sequence[Reading]) -> list[Claim]:
    return [claim for reading in done for claim in reading["claims"]]


def next_hop(plan: Plan, task: str, done: Sequence[Reading]) -> Hop:
    step, subject = _filled(plan, task, done)
    if plan["compares"] or not done:
        return Hop(step, step, subject)
    known = [claim["text"] for claim in claims_of(done)]
    query, asked = step, step
    if not subject:  # A step may say "this actor" where it should say "#1".
        subject = done[-1]["answer"]
        query, asked = f"{step} ({subject})", " ".join([*known[-1:], step])
    if len(done) + 1 == len(plan["steps"]):  # A plan loses the task's details, such as that it asks for a year.
        asked = " ".join([*known, task])
    return Hop(query, asked, subject)


def _filled(plan: Plan, task: str, done: Sequence[Reading]) -> tuple[str, str]:
    """The next step with the answers that it refers to, and the last of those answers, if there is one."""
    steps, used = plan["steps"], [""]

    def answer(mark: re.Match[str]) -> str:
        if not done or mark[0] in task:
            return mark[0]
        # A small model miscounts. In a comparison, no step goes on from the end of the other side.
        n = int(mark[1]) - 1
        is_sound = n < len(done) and (not plan["compares"] or stands_alone(steps[n], task))
        used.append(done[n if is_sound else -1]["answer"])
        return used[-1]

    return _EARLIER.sub(answer, steps[len(done)]), used[-1]
