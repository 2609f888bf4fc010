"""How a source says that it stands for a whole, and how much of that it shows."""

from collections.abc import Iterable
from typing import Literal, TypeVar, cast

from ...core.records import Result

R = TypeVar("R", bound=Result)
Extent = Literal["all", "outline", "part"]
_TITLES: dict[Extent, str] = {"all": "in full", "outline": "outline only", "part": "only a part"}
_READ: dict[Extent, str] = {"outline": "its outline with a few passages", "part": "a part of it"}


def as_whole(result: R, subject: str, extent: Extent) -> R:
    """The title tells the model, and `metadata["whole"]` tells code."""
    plain: Result = result
    metadata = plain.get("metadata", {}) | {"whole": {"of": subject, "shown": extent}}
    return cast(R, plain | {"title": f"{subject} ({_TITLES[extent]})", "metadata": metadata})


def subject_of(result: Result) -> str | None:
    """The title of the whole that a source stands for. None for an ordinary one."""
    whole = result.get("metadata", {}).get("whole")
    return str(whole["of"]) if isinstance(whole, dict) and whole.keys() == {"of", "shown"} else None


def is_partial(shown: Iterable[Result]) -> bool:
    """Whether the question was about a whole, and the prompt had room for neither its text nor all its headings."""
    return "part" in _extents(shown).values()


def caveats(shown: Iterable[Result]) -> list[str]:
    """A warning for each whole whose text did not fit the prompt."""
    return [
        f"The answer may be partial: '{subject}' did not fit the prompt, so only {_READ[extent]} was read."
        for subject, extent in _extents(shown).items()
        if extent != "all"
    ]


def _extents(shown: Iterable[Result]) -> dict[str, Extent]:
    wholes = (source["metadata"]["whole"] for source in shown if subject_of(source) is not None)
    return {whole["of"]: whole["shown"] for whole in wholes}
