"""Whether sources support a claim."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from ..core.records import Source, Support
from ..core.text import is_negated, names, numbers, sentences, term_set
from ..models.budget import Budget, quoted
from ..models.model import Model
from ..models.parse import as_text, fields_of
from ..models.profiles import Profile
from ..runtime.steps import Steps

ASIDE = term_set("yes according source sources state states says answer supported refuted")
"""Words that an answer uses about itself, and that no source need hold."""
_COVERAGE = 0.6


class Finding(BaseModel):
    """Whether the source supports the claim."""

    supported: bool


def _text_of(sources: Sequence[Source]) -> str:
    return "\n".join(f"{source['title']}\n{source['content']}" for source in sources)


def unsourced_numbers(claim: str, sources: Sequence[Source]) -> set[str]:
    return numbers(claim) - numbers(_text_of(sources))


def by_overlap(claim: str, sources: Sequence[Source]) -> Support:
    """The default where no model is at hand: the claim's names, most of its words and its polarity are in the sources."""
    text = _text_of(sources)
    said, found = term_set(claim) - ASIDE, term_set(text)
    overlap = {sentence: len(said & term_set(sentence)) for sentence in sentences(text)}
    nearest = [sentence for sentence, shared in overlap.items() if shared == max(overlap.values())]
    agreeing = [sentence for sentence in nearest if is_negated(claim) == is_negated(sentence)]
    coverage = len(said & found) / len(said) if said else 1.0
    if agreeing and coverage >= _COVERAGE and term_set(" ".join(names(claim))) - ASIDE <= found:
        return Support("supported", agreeing[0], coverage)
    return Support("unsupported", score=coverage)


def by_model(model: Model, instructions: str, claim: str, sources: Sequence[Source]) -> Steps[Support]:
    def prompt(profile: Profile) -> list[BaseMessage]:
        shown = Budget(profile.prompt_tokens, instructions, claim).take(_text_of(sources), "source")
        return [SystemMessage(instructions), HumanMessage(f"Source: {quoted(shown)}\n\nClaim: {quoted(claim)}")]

    fields = fields_of((yield from model.ask(prompt, Finding)), "supported") or {}
    agrees = as_text(fields.get("supported")).lower().rstrip(".") in {"true", "yes"}
    return Support("supported" if agrees else "unsupported")
