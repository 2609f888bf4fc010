"""What the stages of a research run leave for each other in `progress`."""

from typing import cast

from .records import Progress, Run


class Notes(Progress, total=False):
    parts: list[str]
    """The unrelated questions that the task asks, if it asks several."""
    read_as: str
    """A follow-up, in words that stand alone."""
    ranked: list[int]
    """The first round's best sources, which a model that plans goes on being shown."""
    added: list[int]
    """Those that were shown beside them for a hop or a failed claim, the newest first."""
    shown: list[int]
    """The sources that the latest revision was written from."""
    awaits_evidence: bool
    """The latest revision has nothing to correct, so only a new source could improve it."""


def notes_of(run: Run) -> Notes:
    return cast(Notes, run.get("progress", {}))
