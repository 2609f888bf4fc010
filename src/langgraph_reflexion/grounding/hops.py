"""A plan's hops: filling each with earlier answers, and holding its reply to the sources that were read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.records import Claim, Plan, Reading, Source
from ..core.text import exact_words, names, term_set
from .judges import coverage, text_of
from .sentences import sentence_spans

_EARLIER = re.compile(r"(?<!\w)#([1-9])\b")
_ADDED_TERMS = 2


class Hop(NamedTuple):
    query: str
    asked: str
    """The question as the model gets it."""
    subject: str
    """What a passage must be about."""


def stands_alone(step: str, task: str) -> bool:
    """Whether a step needs no earlier answer. A "#1" that the task has too is its own text."""
    return all(mark[0] in task for mark in _EARLIER.finditer(step))


def claims_of(done: Sequence[Reading]) -> list[Claim]:
    return [claim for reading in done for claim in reading["claims"]]


def next_hop(plan: Plan, task: str, done: Sequence[Reading]) -> Hop:
    if not plan["steps"]:
        return Hop(task, task, task)
    step, used = _filled(plan, task, done)
    if plan["compares"] or not done:
        return Hop(step, step, used or step)
    known, latest = [claim["text"] for claim in claims_of(done)], done[-1]["answer"]
    # A step may say "this actor" where it should say "#1".
    hop = (
        Hop(step, step, used)
        if used
        else Hop(f"{step} ({latest})", f"{known[-1]} {step}", step if names(step) else latest)
    )
    is_last = len(done) + 1 == len(plan["steps"])  # A plan loses the task's details, such as that it asks for a year.
    return hop._replace(asked=" ".join([*known, task])) if is_last else hop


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


def cited(fact: str, sources: Sequence[Source]) -> list[tuple[str, list[int]]]:
    """Each sentence with the source that has most of it, and any that adds a name or several words."""
    found = []
    for start, end in sentence_spans(fact):
        first, *others = sorted(sources, key=lambda source: -coverage(fact[start:end], [source]))
        lacking, numbers = term_set(fact[start:end]) - term_set(text_of([first])), [first["id"]]
        for source in others:
            added = lacking & term_set(text_of([source]))
            if len(added) >= _ADDED_TERMS or added & term_set(" ".join(names(fact))):
                lacking, numbers = lacking - added, [*numbers, source["id"]]
        found.append((fact[start:end], numbers))
    return found


def is_stated(answer: str, text: str) -> bool:
    """Whether the text has every word of the answer. The prompts also ask for a bare yes or no."""
    said = set(exact_words(answer))
    return said in ({"yes"}, {"no"}) or said <= set(exact_words(text))


def is_about(subject: str, source: Source) -> bool:
    """Whether the source has most of a name in the subject. Asked of what it lacks, a model answers for another.

    A name of one word counts only where there is no longer one, and a subject with no name fits every source.
    """
    found = [term_set(name) for name in ([subject] if len(exact_words(subject)) == 1 else names(subject))]
    wanted, held = [name for name in found if len(name) > 1] or list(filter(None, found)), term_set(text_of([source]))
    return not wanted or any(2 * len(name & held) > len(name) for name in wanted)
