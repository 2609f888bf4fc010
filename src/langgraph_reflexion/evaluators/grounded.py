"""Checking each claim of a research answer against the source that it cites."""

from ..core import prompts
from ..core.protocols import ChatModel
from ..core.records import Run, Source, VerificationResult
from ..core.text import sentences, shorten, term_set
from ..grounding import judges
from ..grounding.markers import find_markers, without_markers
from ..grounding.references import cited_ids
from ..models.model import Model
from ..runtime.steps import Steps
from .base import BuiltIn


class Grounded(BuiltIn):
    """Passes a research answer whose every sentence is supported by the sources that it cites.

    A sentence with no marker is held to all the answer's references. Its numbers must be in those sources. With `llm`, a
    model then judges it, at one call a sentence. Without, its names and most of its words must be there too: that costs
    nothing, but fails a free paraphrase and can pass a false claim built from the source's own words.
    """

    def __init__(self, llm: ChatModel | None = None, *, prompt: str = prompts.GROUNDED) -> None:
        self._model, self._prompt = None if llm is None else Model(llm), prompt

    def check(self, answer: str, state: Run) -> Steps[VerificationResult]:
        sources, declared = {s["id"]: s for s in state.get("sources", [])}, cited_ids(state.get("references", []))

        def cited(text: str) -> list[int]:
            return [n for marker in find_markers(text, declared) for n in marker.numbers if n in sources]

        if not (referenced := [n for n in declared if n in sources] or cited(answer)):
            return VerificationResult(
                False, "Cite a numbered source, in square brackets, after each claim.", 0.0, "rule"
            )
        claims = [s for s in sentences(answer) if term_set(without_markers(s, cited(s))) - judges.ASIDE] or [answer]
        unsupported = []
        for claim in claims:
            evidence = [sources[number] for number in cited(claim) or referenced]
            if not (yield from self._supports(without_markers(claim, cited(claim)), evidence)):
                unsupported.append(f"- {shorten(claim, 200)}")
        if not unsupported:
            return VerificationResult(True)
        heading = "These claims are not supported by the sources that they cite. Correct or remove them:"
        return VerificationResult(
            False, "\n".join([heading, *unsupported]), 1 - len(unsupported) / len(claims), "error"
        )

    def _supports(self, claim: str, sources: list[Source]) -> Steps[bool]:
        if judges.unsourced_numbers(claim, sources):
            return False
        if self._model is None:
            return bool(judges.by_overlap(claim, sources))
        return bool((yield from judges.by_model(self._model, self._prompt, claim, sources)))
