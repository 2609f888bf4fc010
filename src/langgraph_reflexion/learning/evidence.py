"""What two groups of runs say about each other. Pure arithmetic.

A run counts as failed or not. Silence is "not", so where people report only some failures, both groups' rates shrink
by the same factor and their order stays. The odds may be read after every run: unlike a p-value, they stay valid.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

_GRID = [((step + 0.5) / 30) ** 2 for step in range(30)]
"""Failure rates, each as likely as the others beforehand. They are dense near 0, where complaint rates lie."""
_REMAINING = (0.02, 0.15, 0.3, 0.5)
"""The shares of failures that a lesson worth keeping might leave."""
_GAP_JUDGED = 0.15
_GAP_SILENT = 0.045


@dataclass(frozen=True)
class Group:
    runs: int = 0
    failures: int = 0
    judged: int = 0

    @classmethod
    def of(cls, verdicts: Iterable[int | None]) -> "Group":
        listed = list(verdicts)
        return cls(len(listed), listed.count(0), len(listed) - listed.count(None))

    @property
    def passes(self) -> int:
        """The runs that did not fail."""
        return self.runs - self.failures

    def likelihood(self, rate: float) -> float:
        return rate**self.failures * (1 - rate) ** self.passes


def least_gap(first: Group, second: Group) -> float:
    """The smallest difference in failure rates that matters. It is smaller where most failures may go unreported."""
    judged = (first.judged + second.judged) / max(first.runs + second.runs, 1)
    return _GAP_SILENT + (_GAP_JUDGED - _GAP_SILENT) * judged**2


@lru_cache(maxsize=256)
def odds_of_gain(shown: Group, control: Group) -> float:
    """How much better the runs are explained by a lesson that removes many failures than by one that does nothing."""
    gap = least_gap(shown, control)
    no_effect = [control.likelihood(rate) * shown.likelihood(rate) for rate in _GRID]
    gain = [
        control.likelihood(rate) * shown.likelihood(rate * remaining)
        for rate in _GRID
        for remaining in _REMAINING
        if rate * (1 - remaining) >= gap
    ]
    return (sum(gain) / len(gain)) / (sum(no_effect) / len(no_effect))


@lru_cache(maxsize=256)
def chance_of_harm(aided: Group, alone: Group) -> float:
    """The probability that aided runs fail more often than the others, by a gap that matters."""
    gap = least_gap(aided, alone)
    aided_weights = [aided.likelihood(rate) for rate in _GRID]
    alone_below = [0.0, *accumulate(alone.likelihood(rate) for rate in _GRID)]
    harmful = sum(
        weight * alone_below[bisect_right(_GRID, rate - gap)] for rate, weight in zip(_GRID, aided_weights, strict=True)
    )
    return harmful / sum(aided_weights) / alone_below[-1]
