"""The structured replies that models are asked for, and an evaluator's verdict."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field
from pydantic.config import JsonDict

# Bounds for a model's grammar, which stop a small model from writing on without end. They are not validated.
_BRIEF: JsonDict = {"maxLength": 200}


class Reflection(BaseModel):
    """An answer's critique of itself."""

    missing: str = Field(description="Facts that the answer still lacks, or 'nothing'.", json_schema_extra=_BRIEF)
    superfluous: str = Field(description="Parts of the answer that could go, or 'nothing'.", json_schema_extra=_BRIEF)

    def __str__(self) -> str:
        return f"Missing: {self.missing}\nSuperfluous: {self.superfluous}"


class AnswerQuestion(BaseModel):
    """A draft, its critique, and searches that would improve it."""

    answer: str = Field(description="The answer, with its main point first.")
    reflection: Reflection
    search_queries: list[str] = Field(description="Up to three searches, each naming its subject.", max_length=3)


class ReviseAnswer(AnswerQuestion):
    """An answer revised against numbered sources."""

    references: list[str] = Field(
        description="The numbers of the sources that the answer relies on.", json_schema_extra={"maxItems": 10}
    )


class CheckClaim(ReviseAnswer):
    """A claim weighed against numbered sources."""

    verdict: Literal["supported", "refuted", "not enough evidence"]


@dataclass(frozen=True)
class VerificationResult:
    """An evaluator's verdict on one answer."""

    ok: bool
    feedback: str = ""
    """What to do differently. State the rule, not the answer: a rule can be kept for other tasks."""
    score: float | None = None
    """Ranks failed attempts; higher is better. If unset, a pass scores 1 and a failure 0."""

    def __bool__(self) -> bool:
        return bool(self.ok)
