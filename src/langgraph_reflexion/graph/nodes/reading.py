"""One hop: a simple question, the passages that are about its subject, and a reply that is held to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from ...core import prompts
from ...core.options import ReflexionOptions
from ...core.records import Claim, Reading, Source
from ...core.schemas import HopAnswer
from ...core.text import one_line, words
from ...grounding.claims import checked, failed
from ...grounding.hops import Hop, cited, is_about, is_stated
from ...grounding.judges import Judging, by_overlap, coverage, text_of
from ...models.budget import guarded, quoted
from ...models.model import Model
from ...models.parse import as_text, fields_of
from ...models.profiles import Profile
from ...retrieval import packing
from ...retrieval.ranking import Ranking
from ...runtime import ledger
from ...runtime.steps import Steps
from ..state import State
from . import research

_FOR_A_HOP, _FOR_THE_TASK = 2, 4  # Passages.
_PASSAGE_TOKENS = 225
_SIGNS_NEEDED = 2


@dataclass(frozen=True)
class Reader:
    model: Model
    options: ReflexionOptions
    rank: Ranking
    judge: Judging | None

    @property
    def room(self) -> int:
        return self.model.profile.evidence_tokens(self.options)

    def read(self, state: State, hop: Hop, known: Sequence[Claim], before: Reading | None) -> Steps[Reading]:
        """A hop is read again only if its reply failed, and a search has since changed its best passages."""
        if before and before["answer"] and not failed(before["claims"]):
            return before
        shown = yield from self._passages(state, hop)
        reading = Reading(shown=[source["id"] for source in shown], claims=[], answer="", is_stated=False)
        if not shown or (before and set(before["shown"]) >= set(reading["shown"])):
            return before or reading
        wrong = "\n".join(f"- {quoted(claim)}" for claim in failed(before["claims"])) if before else ""
        parts = [research.today(), packing.listed(shown, numbered=False), wrong and f"{prompts.UNSUPPORTED}\n{wrong}"]
        request = "\n\n".join([*filter(None, parts), f"Question: {guarded(hop.asked)}"])
        said = yield from self.ask(prompts.HOP, prompts.HOP_EXAMPLES, HopAnswer, "answer", request)
        answer, fact = one_line(as_text(said.get("answer"))), one_line(as_text(said.get("fact")))
        if answer and fact:
            reading = yield from self._held(state["sources"], hop, known, reading | {"answer": answer}, fact)
        is_no_better = not reading["answer"] or failed(reading["claims"])
        return before | {"shown": reading["shown"]} if before and before["answer"] and is_no_better else reading

    def ask(
        self, instructions: str, examples: prompts.Examples, schema: type[BaseModel], key: str, request: str
    ) -> Steps[dict[str, Any]]:
        def prompt(profile: Profile) -> list[BaseMessage]:
            return [*profile.opening(instructions, examples), HumanMessage(request)]

        if (fields := fields_of((yield from self.model.ask(prompt, schema)), key, prose=False)) is None:
            ledger.warn("The model's reply to one step was cut off, empty or unparseable, so that step has no result.")
        return fields or {}

    def _passages(self, state: State, hop: Hop) -> Steps[list[Source]]:
        sources, found, count = state["sources"], state["progress"].get("found", {}), _FOR_THE_TASK
        if hop.query != state["task"]:
            sources, count = [source for source in sources if is_about(hop.subject, source)], _FOR_A_HOP
            # With no ranker, the order is that of the hop's own search, if it has had one.
            nearest = sorted(sources, key=lambda source: -coverage(hop.query, [source]))
            found = {hop.query: found.get(hop.query) or [source["id"] for source in nearest]}
        ranked = yield from self.rank(hop.query, sources, found, [])
        return packing.pack(ranked, hop.query, min(count * _PASSAGE_TOKENS, self.room), count)

    def _held(
        self, sources: list[Source], hop: Hop, known: Sequence[Claim], reading: Reading, fact: str
    ) -> Steps[Reading]:
        """Of three signs, each of which errs: the fact is supported, it is on the subject, and a passage has the answer."""
        by_id, answer = {source["id"]: source for source in sources}, reading["answer"]
        at_hand = dict.fromkeys([*reading["shown"], *(number for claim in known for number in claim["sources"])])
        claims = [
            Claim(text=text, sources=numbers, verdict="unchecked", quote="")
            for text, numbers in cited(fact, [by_id[number] for number in at_hand])
            if all(words(text) != words(claim["text"]) for claim in known)
        ]
        if self.judge:
            claims = yield from checked(claims, sources, self.judge)
            is_supported = not failed(claims)
        else:
            is_supported = all(by_overlap(x["text"], [by_id[number] for number in x["sources"]]) for x in claims)
        used = [by_id[number] for claim in claims for number in claim["sources"]]
        is_shown = any(is_stated(answer, text_of([by_id[number]])) for number in reading["shown"])
        is_on_subject = any(is_about(hop.subject, source) for source in used)
        if sum([is_on_subject, is_shown, is_supported]) < _SIGNS_NEEDED:
            return reading | {"answer": ""}
        is_quoted = is_stated(answer, fact) and any(is_stated(answer, text_of([source])) for source in used)
        return reading | {"claims": claims, "is_stated": is_on_subject and is_quoted}
