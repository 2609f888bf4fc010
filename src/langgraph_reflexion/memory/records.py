"""What a memory holds. These models are also its stored and exported format: add fields, never change one.

A new field needs a new version of the schema and of the export, because older releases refuse it.
"""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, NonNegativeInt

from ..core import limits
from ..core.records import ToolUse
from ..core.text import storable

Kind = Literal["semantic", "procedural"]
Status = Literal["candidate", "active", "retired"]
Text = Annotated[str, AfterValidator(storable)]
Label = Annotated[str, Field(min_length=1, max_length=limits.LABEL_CHARS), AfterValidator(storable)]


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Tally(Record):
    """First-attempt outcomes of runs that were shown a lesson, and of runs from which it was withheld."""

    passes: NonNegativeInt = 0
    failures: NonNegativeInt = 0
    withheld_passes: NonNegativeInt = 0
    withheld_failures: NonNegativeInt = 0

    @property
    def uses(self) -> int:
        return self.passes + self.failures

    @property
    def withheld(self) -> int:
        return self.withheld_passes + self.withheld_failures

    @property
    def confidence(self) -> float:
        return (self.passes + 1) / (self.uses + 2)

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        parts = list(tallies)
        return cls(**{name: sum(getattr(part, name) for part in parts) for name in cls.model_fields})


class Lesson(Record):
    """A principle (semantic) or a list of steps (procedural), with the outcomes behind it."""

    id: Label
    text: Annotated[Text, Field(max_length=limits.LESSON_CHARS)]
    kind: Kind = "semantic"
    status: Status = "candidate"
    task_type: Label | None = None
    tags: list[Label] = []
    task: Text = ""
    """The task that it came from."""
    feedback: Text = ""
    """The evaluator's own words, if they state a rule."""
    example: dict[Literal["task", "answer"], Text] | None = Field(None, min_length=2)
    """A task, and an answer to it that passed."""
    evidence: list[Label] = []
    """The ids of the episodes behind it: the first and the latest, up to 50."""
    supersedes: list[Label] = []
    """Lessons that retire once this one is active."""
    together: list[Label] = []
    """Lessons that one task needed beside this one. They are recalled with it."""
    on_hold: bool = False
    """A candidate that may be one task's answer or a page's words. It is not tried."""
    credit: dict[Text, Tally] = {}
    """Outcomes by task type; "" stands for tasks with none."""
    reason: Text | None = None
    """Why it was retired."""
    created_at: AwareDatetime
    updated_at: AwareDatetime
    expires_at: AwareDatetime | None = None
    trial_ends_at: AwareDatetime | None = None
    why: str = Field("", exclude=True)
    """Why `recall` returned it."""

    @property
    def tally(self) -> Tally:
        """Its outcomes on its own task type, or on all if it has none."""
        return self.credit.get(self.task_type, Tally()) if self.task_type else Tally.total(self.credit.values())

    @property
    def passes(self) -> int:
        return self.tally.passes

    @property
    def failures(self) -> int:
        return self.tally.failures

    @property
    def confidence(self) -> float:
        """Its success rate, drawn towards one half while outcomes are few."""
        return self.tally.confidence

    def summary(self) -> dict[str, Any]:
        """Every field as JSON, the computed ones included."""
        computed = {"passes": self.passes, "failures": self.failures, "confidence": round(self.confidence, 3)}
        return self.model_dump(mode="json") | computed | ({"why": self.why} if self.why else {})


class Recall(list[Lesson]):
    """Recalled lessons, best first."""

    withheld: tuple[str, ...] = ()
    """The ids of those that `holdout` kept back. Pass them on to `record_outcome`."""


class Example(Record):
    """A task and what passed it. Its id is that of the run that it came from, if any."""

    id: Label
    task: Text
    answer: Text
    steps: list[ToolUse] = []
    """The tool calls that led to the answer, without those that failed."""
    task_type: Label | None = None
    source: Literal["passed", "corrected", "approved", "seeded"]
    status: Status = "active"
    strikes: NonNegativeInt = 0
    """Failures of runs that were shown it, weighted by its part in them, since the last such run that passed."""
    created_at: AwareDatetime
    updated_at: AwareDatetime


class Review(Record):
    """A person's word on a run's answer."""

    passed: bool
    comment: Text = ""
    correction: Text | None = None


class Episode(Record):
    """One run. Its id is the run's."""

    id: Label
    at: AwareDatetime
    task: Text
    task_type: Label | None = None
    tags: list[Label] = []
    answer: Text = ""
    attempts: NonNegativeInt = 0
    passed: bool | None = None
    """None until an evaluator or a person has judged it."""
    first_try: bool | None = None
    feedback: list[Text] = []
    lessons_used: list[Label] = []
    lessons_learned: list[Label] = []
    summary: Text | None = None
    """Written by `consolidate`, for the batch of episodes that this one was in."""
    lessons_withheld: list[Label] = []
    examples_used: list[Label] = []
    examples_blamed: dict[Label, NonNegativeInt] = {}
    """Strikes for those that hold what the first attempt got wrong."""
    aided: bool | None = None
    """Whether it was shown anything that the memory can step back from."""
    steps: list[ToolUse] = []
    review: Review | None = None
    is_research: bool = False
    is_retry: bool = False
    """The answer is not the first that was judged."""
    is_whole: bool = False
    """Neither the task nor the answer was shortened, so they can be an example."""

    def blanked(self) -> "Episode":
        texts = {"task": "", "answer": "", "feedback": [], "tags": [], "summary": "", "steps": [], "is_whole": False}
        return self.model_copy(update=texts | {"review": self.review and Review(passed=self.review.passed)})


class Shown(Record):
    """The ids that an outcome was credited to, so that it can be taken back."""

    lessons: list[Label] = []
    withheld: list[Label] = []
    examples: list[Label] = []


class Outcome(Record):
    """A run's first-attempt verdict. It outlives the episode, and is what makes a run count once."""

    run_id: Label
    at: AwareDatetime
    task_type: Label | None = None
    passed: bool
    aided: bool | None = None
    shown: Shown = Shown()


class Event(Record):
    """One change to a lesson."""

    at: AwareDatetime
    action: Label
    detail: Text = ""
