"""A memory as those who operate it look at it: its runs and its figures. Callers hold the transaction."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..core.errors import ConfigError
from ..memory.records import Episode
from ..memory.stats import statistics
from ..memory.store import Store
from .credit import memory_trust


@dataclass(frozen=True)
class RunFilter:
    """None lets every run through."""

    since: datetime | None
    until: datetime | None
    task_type: str | None
    passed: bool | None
    by: str | None

    def runs_in(self, store: Store) -> list[Episode]:
        """A person's runs include those that have not ended, and those past `max_episodes`."""
        episodes = store.episodes.all() if self.by is None else reviewed_by(store.all_runs(), self.by)
        return sorted(filter(self._lets_through, episodes), key=lambda episode: episode.at)

    def _lets_through(self, episode: Episode) -> bool:
        return (
            (self.since is None or episode.at >= self.since)
            and (self.until is None or episode.at < self.until)
            and self.task_type in (None, episode.task_type)
            and self.passed in (None, episode.passed)
        )


def reviewed_by(episodes: list[Episode], by: str) -> list[Episode]:
    found = [episode for episode in episodes if any(review.by == by for review in episode.reviews)]
    if not found:
        raise ConfigError(f"There is no feedback by {by!r:.60} in this memory. Check the name and the namespace.")
    return found


def stats_of(store: Store) -> dict[str, Any]:
    figures = statistics(store)
    for name, progress in figures["task_types"].items():
        progress["stepped_back"] = memory_trust(store, name) == "stepped back"
        if progress["stepped_back"]:
            figures["insights"].append(
                f"{name or 'Untyped tasks'}: runs went worse with the memory than without, so it has stepped back."
            )
    return figures
