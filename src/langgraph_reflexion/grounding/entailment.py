"""Judges by name, and the one that is an entailment model on the sentences nearest to a claim."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.protocols import ChatModel, JudgingFunction
from ..core.records import Source, Support
from ..models.choose import load_embedded, load_model
from ..models.embedded.encoders import encoder, entailment
from ..runtime.steps import run_sync
from .judges import judging_by
from .quotes import nearest_sentences
from .yes_no import YesNoJudge

_SENTENCES = 4
_CLAIM_CHARS = 1_000
_IMPLIED, _SURE = 0.4, 0.9
_GAP = "Some information was not found in the sources."


def load_judge(name: str | None = None) -> JudgingFunction:
    """A function `(claim, sources) -> Support`. By default it is the embedded chat model's probability of "yes".

    `embedded:NAME` is an entailment model such as facebook/bart-large-mnli. `ollama:NAME` and `provider:NAME` are chat
    models, which are asked once for each claim.
    """
    provider, _, model = (name or "embedded").partition(":")
    if provider != "embedded":
        return _ChatJudge(load_model(name))
    if model:
        encoder(model, "judge")
        return EntailmentJudge(model)
    return YesNoJudge(load_embedded())


@dataclass(frozen=True)
class EntailmentJudge:
    model: str

    def __call__(self, claim: str, sources: Sequence[Source], /) -> Support:
        if not (near := nearest_sentences(claim, sources, _SENTENCES)):
            return Support("unsupported", score=0.0)
        implies, contradicts = entailment(self.model, _premise(near, sources), claim[:_CLAIM_CHARS])
        if implies < _IMPLIED and len(near) > 1:
            # An unrelated sentence in the premise can turn the model against a claim that the nearest one states.
            alone, _ = entailment(self.model, _premise(near[:1], sources), claim[:_CLAIM_CHARS])
            implies = alone if alone >= _SURE else implies
        if implies >= _IMPLIED:
            return Support("supported", near[0][1], implies)
        if contradicts >= _SURE:
            return Support("contradicted", near[0][1], implies)
        return Support("unsupported", score=implies)

    def admits_gap(self, sentence: str) -> bool:
        """Whether a sentence says that the sources lack something."""
        return entailment(self.model, sentence[:_CLAIM_CHARS], _GAP)[0] >= _SURE


def _premise(near: Sequence[tuple[Source, str]], sources: Sequence[Source]) -> str:
    """The sentences in their own order, under their titles."""
    kept = ((s, sorted((text for holder, text in near if holder is s), key=s["content"].index)) for s in sources)
    return "\n".join(f"{source['title']}: {' '.join(texts)}".removeprefix(": ") for source, texts in kept if texts)


@dataclass(frozen=True)
class _ChatJudge:
    model: ChatModel

    def __call__(self, claim: str, sources: Sequence[Source], /) -> Support:
        return run_sync(judging_by(self.model)(claim, sources))
