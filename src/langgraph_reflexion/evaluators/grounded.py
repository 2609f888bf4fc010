"""Checking each claim of a research answer against the sources that it cites."""

from ..core import prompts
from ..core.errors import ConfigError
from ..core.protocols import Judge
from ..core.records import Run, VerificationResult
from ..core.text import shorten
from ..grounding.claims import checked, located
from ..grounding.judges import by_overlap, judging_by
from ..runtime.steps import Steps
from .base import BuiltIn


class Grounded(BuiltIn):
    """Passes a research answer whose every claim is supported by the sources that it cites.

    `judge`, or `llm`, is a chat model or a function such as `load_judge()`'s. With neither, a claim's names, figures and
    most of its words must be in its sources. That costs nothing, but fails a free paraphrase and can pass a false claim
    built from the source's own words.
    """

    def __init__(self, llm: Judge | None = None, *, prompt: str = prompts.GROUNDED, judge: Judge | None = None) -> None:
        if llm is not None and judge is not None:
            raise ConfigError("Pass Grounded an llm or a judge, not both.")
        self._judge = judging_by(judge if judge is not None else llm if llm is not None else by_overlap, prompt)

    def check(self, answer: str, state: Run) -> Steps[VerificationResult]:
        sources = state.get("sources", [])
        found = located(answer, state.get("references", []), sources)
        claims = [claim for *_, claim in found]
        if not any(claim["sources"] for claim in claims):
            return VerificationResult(
                False, "Cite a numbered source, in square brackets, after each claim.", 0.0, "rule"
            )
        judged = zip(found, (yield from checked(claims, sources, self._judge)), strict=True)
        if not (
            unsupported := [answer[start:end] for (start, end, _), claim in judged if claim["verdict"] != "supported"]
        ):
            return VerificationResult(True)
        feedback = "\n".join([prompts.UNSUPPORTED, *(f"- {shorten(claim, 200)}" for claim in unsupported)])
        return VerificationResult(False, feedback, 1 - len(unsupported) / len(claims), "error")
