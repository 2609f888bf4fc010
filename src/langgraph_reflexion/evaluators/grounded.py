"""Checking each claim of a research answer against the source that it cites."""

from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel

from ..core import prompts
from ..core.schemas import VerificationResult
from ..core.text import is_negated, names, numbers, sentences, shorten, term_set
from ..graph.state import State
from ..grounding.citations import cited_ids, markers, without_markers
from ..models.budget import Budget, quoted
from ..models.model import Model
from ..models.parse import as_text, fields_of
from ..runtime.steps import Steps
from .base import BuiltIn

_COVERAGE = 0.6
_ASIDE = term_set("yes according source sources state states says answer supported refuted")


class Support(BaseModel):
    """Whether the source supports the claim."""

    supported: bool


class Grounded(BuiltIn):
    """Passes a research answer whose every sentence is supported by the sources that it cites.

    A sentence with no marker is held to all the answer's references. Its numbers must be in those sources. With `llm`, a
    model then judges it, at one call a sentence. Without, its names and most of its words must be there too: that costs
    nothing, but fails a free paraphrase and can pass a false claim built from the source's own words.
    """

    def __init__(self, llm: Any = None, *, prompt: str = prompts.GROUNDED) -> None:
        self._model, self._prompt = None if llm is None else Model(llm), prompt

    def check(self, answer: str, state: State) -> Steps[VerificationResult]:
        sources = {source["id"]: source for source in state.get("sources", [])}
        referenced = cited_ids(state.get("references", [])) or markers(answer)
        if not sources.keys() & set(referenced):
            return VerificationResult(False, "Cite a numbered source, in square brackets, after each claim.", 0.0)
        claims = [sentence for sentence in sentences(answer) if term_set(without_markers(sentence)) - _ASIDE] or [
            answer
        ]
        unsupported = []
        for sentence in claims:
            cited = [sources[number] for number in markers(sentence) or referenced if number in sources]
            text = "\n".join(f"{source['title']}\n{source['content']}" for source in cited)
            if not text or not (yield from self._supports(text, without_markers(sentence))):
                unsupported.append(f"- {shorten(sentence, 200)}")
        if not unsupported:
            return VerificationResult(True)
        heading = "These claims are not supported by the sources that they cite. Correct or remove them:"
        return VerificationResult(False, "\n".join([heading, *unsupported]), 1 - len(unsupported) / len(claims))

    def _supports(self, source: str, claim: str) -> Steps[bool]:
        if not numbers(claim) <= numbers(source):
            return False
        if self._model is None:
            said, found = term_set(claim) - _ASIDE, term_set(source)
            overlap = {sentence: len(said & term_set(sentence)) for sentence in sentences(source)}
            nearest = [sentence for sentence, shared in overlap.items() if shared == max(overlap.values())]
            return (
                term_set(" ".join(names(claim))) - _ASIDE <= found
                and len(said & found) >= _COVERAGE * len(said)
                and any(is_negated(claim) == is_negated(sentence) for sentence in nearest)
            )
        shown = Budget(self._model.prompt_tokens, self._prompt, claim).take(quoted(source), "source")
        messages = [SystemMessage(self._prompt), HumanMessage(f"Source: {shown}\n\nClaim: {quoted(claim)}")]
        fields = fields_of((yield from self._model.ask(messages, Support)), "supported") or {}
        return as_text(fields.get("supported")).lower().rstrip(".") in {"true", "yes"}
