"""Whether sources support a claim: by a user's function, by a chat model or, where neither is at hand, by its words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ..core import prompts
from ..core.errors import ConfigError, RunError, describe
from ..core.protocols import Judge
from ..core.records import Source, Support
from ..core.text import exact_words, is_negated, names, numbers, term_set
from ..models.budget import Budget, quoted
from ..models.model import Model
from ..models.parse import as_text, fields_of
from ..models.profiles import Profile
from ..runtime import ledger
from ..runtime.steps import Steps, call
from .quotes import nearest_quote

Judging = Callable[[str, Sequence[Source]], Steps[Support]]
_COVERAGE = 0.6
_ADDED_TERMS = 2
_VERDICTS = ("supported", "contradicted", "unsupported", "unchecked")


class Finding(BaseModel):
    """Whether the source supports the claim."""

    supported: bool


def judging_by(judge: Judge, instructions: str = prompts.GROUNDED) -> Judging:
    """Any judge as steps that give a `Support`, or raise `RunError`."""
    if hasattr(judge, "invoke"):
        return partial(_by_model, Model(judge), instructions)  # type: ignore[arg-type]
    if not callable(judge) or isinstance(judge, type):
        raise ConfigError(f"judge must be a function (claim, sources) or a chat model, not {judge!r:.60}.")

    def by_function(claim: str, sources: Sequence[Source]) -> Steps[Support]:
        try:
            found: Any = yield call(judge, claim, list(sources))
        except (GraphBubbleUp, RunError):
            raise
        except Exception as error:
            raise RunError(f"The judge failed. Mend it and resume. ({describe(error)})") from error
        if type(found).__name__ == "bool":  # NumPy's too.
            return Support("supported" if found else "unsupported")
        if not isinstance(found, Support) or found.verdict not in _VERDICTS:
            raise RunError(f"A judge must return a bool, or a Support with one of its verdicts, not {found!r:.80}.")
        return replace(found, quote=str(found.quote or ""))

    return by_function


def text_of(sources: Sequence[Source]) -> str:
    return "\n".join(f"{source['title']}\n{source['content']}" for source in sources)


def coverage(claim: str, sources: Sequence[Source]) -> float:
    """The share of the claim's words that the sources have."""
    said = term_set(claim)
    return len(said & term_set(text_of(sources))) / len(said) if said else 1.0


def nearest_sources(claim: str, sources: Sequence[Source]) -> list[Source]:
    """The source that has most of the claim's words, and any other that adds a name or several words."""
    if not sources:
        return []
    best, *others = sorted(sources, key=lambda source: -coverage(claim, [source]))
    nearest = [best]
    lacking = term_set(claim) - term_set(text_of([best]))
    in_names = term_set(" ".join(names(claim)))
    for source in others:
        added = lacking & term_set(text_of([source]))
        if len(added) >= _ADDED_TERMS or added & in_names:
            nearest.append(source)
            lacking -= added
    return nearest


def by_overlap(claim: str, sources: Sequence[Source]) -> Support:
    """The claim's names, figures, polarity and most of its words are in the sources."""
    text, share = text_of(sources), coverage(claim, sources)
    quote = nearest_quote(claim, sources)
    if _alters(claim, quote, sources):
        return Support("contradicted", quote, 0.0)
    has_specifics = numbers(claim) <= numbers(text) and term_set(" ".join(names(claim))) <= term_set(text)
    if has_specifics and share >= _COVERAGE and is_negated(claim) == is_negated(quote):
        return Support("supported", quote, share)
    return Support("unsupported", score=share)


def _alters(claim: str, sentence: str, sources: Sequence[Source]) -> bool:
    """Whether the claim is the sentence over again, with another name or figure in the place of one of its own."""
    said, written = exact_words(claim)[:300], exact_words(sentence)
    capitals = {
        word for found in re.findall(r"\w+", f"{claim} {sentence}") if found[0].isupper() for word in exact_words(found)
    }
    titles = set(exact_words(" ".join(source["title"] for source in sources)))

    def kind(word: str) -> str | None:
        return "figure" if word[-1].isdigit() else "name" if word in capitals and term_set(word) else None

    def same_kind(word: str) -> str:
        return kind(word) or word

    # With names and figures masked, the two line up slot by slot.
    blocks = SequenceMatcher(
        None, list(map(same_kind, said)), list(map(same_kind, written)), False
    ).get_matching_blocks()
    if not any(block.size == len(said) > 2 for block in blocks) or f" {' '.join(said)} " in f" {' '.join(written)} ":
        return False
    pairs = zip(said, written[blocks[0].b :], strict=False)
    return any(ours != theirs and (ours not in titles or ours in written) for ours, theirs in pairs)


def _by_model(model: Model, instructions: str, claim: str, sources: Sequence[Source]) -> Steps[Support]:
    def prompt(profile: Profile) -> list[BaseMessage]:
        shown = Budget(profile.prompt_tokens, instructions, claim).take(text_of(sources), "source")
        return [SystemMessage(instructions), HumanMessage(f"Source: {quoted(shown)}\n\nClaim: {quoted(claim)}")]

    reply = yield from model.ask(prompt, Finding)
    fields = fields_of(reply, "supported") or {}
    finding = as_text(fields.get("supported")).lower().rstrip(".")
    if finding in {"true", "yes"}:
        return Support("supported")
    if finding in {"false", "no"}:
        return Support("unsupported")
    ledger.warn("The judge's reply was cut off, empty or no verdict, so a claim is unchecked.")
    return Support("unchecked")
