"""Which of a run's sources a prompt shows."""

from dataclasses import dataclass, field
from itertools import chain, zip_longest

from ...core.notes import Notes, notes_of
from ...core.options import ReflexionOptions
from ...core.records import Source
from ...core.run import latest_claims
from ...core.text import estimate_tokens
from ...grounding.claims import failed
from ...grounding.judges import coverage, text_of
from ...models.profiles import Profile
from ...retrieval import packing
from ...retrieval.ranking import Ranking
from ...runtime.steps import Steps
from .. import searches
from ..state import State

_ADDED_TOKENS = 300
"""The most that is shown of one added source."""
_CLAIMS_LOOKED_UP = 2


@dataclass
class Evidence:
    """The best sources for the question, and those added for a hop or a failed claim.

    A prompt lists the added ones last, so a model's cache of the prompt before still holds.
    """

    state: State
    options: ReflexionOptions
    rank: Ranking
    ranked: list[Source]
    focus: str
    added: list[Source] = field(default_factory=list)

    def shown(self, profile: Profile, room: int | None = None) -> list[Source]:
        """The sources for one prompt, the most pressing first. `room` is the tokens that the rest of it leaves."""
        room = profile.prompt_tokens * 3 // 4 if room is None else room
        added = packing.pack(self.added, self.focus, room // 2, None)
        tokens = min(profile.evidence_tokens(self.options), room - estimate_tokens(text_of(added)))
        added_ids = {source["id"] for source in added}
        best = packing.pack(self.ranked, self.focus, tokens, profile.max_sources)
        return [*added, *(source for source in best if source["id"] not in added_ids)]

    def add_best_for(self, query: str, profile: Profile, count: int) -> Steps[None]:
        """Show a query's best sources too, where they are not yet shown."""
        best = yield from ranked_for(query, self.state, self.rank)
        shown_ids = {source["id"] for source in self.shown(profile)}
        for source in reversed(best[:count]):
            if source["id"] not in shown_ids:
                self.added[:0] = packing.pack([source], query, _ADDED_TOKENS, 1)

    def notes(self, profile: Profile) -> Notes:
        if not profile.plans:
            return Notes()
        best = self.ranked[: profile.max_sources]
        return Notes(ranked=[source["id"] for source in best], added=[source["id"] for source in self.added])


def choose_evidence(state: State, options: ReflexionOptions, profile: Profile, rank: Ranking) -> Steps[Evidence]:
    notes = notes_of(state)
    question = searches.question(state)
    if not profile.plans:
        gaps = searches.proposed(state)
        ranked = yield from rank(question, state["sources"], notes.get("found", {}), gaps)
        return Evidence(state, options, rank, ranked, " ".join([question, *gaps]))

    by_id = {source["id"]: source for source in state["sources"]}
    ranked = [by_id[number] for number in notes.get("ranked", [])]
    if not ranked:
        ranked = yield from _ranked_for_parts(notes.get("parts", []), question, state, rank)
    evidence = Evidence(state, options, rank, ranked, question)
    for number in notes.get("added", []):
        evidence.added += packing.pack([by_id[number]], question, _ADDED_TOKENS, 1)
    for claim in failed(latest_claims(state))[:_CLAIMS_LOOKED_UP]:
        yield from evidence.add_best_for(f"{question} {claim}", profile, 1)
    return evidence


def ranked_for(query: str, state: State, rank: Ranking) -> Steps[list[Source]]:
    """With no ranker, the order is that of the query's own search if it has had one, and else that of shared words."""
    sources = state["sources"]
    order = notes_of(state).get("found", {}).get(query)
    if not order:
        order = [source["id"] for source in sorted(sources, key=lambda source: -coverage(query, [source]))]
    return (yield from rank(query, sources, {query: order}, []))


def _ranked_for_parts(parts: list[str], question: str, state: State, rank: Ranking) -> Steps[list[Source]]:
    """The parts take turns, so that each has its best source shown."""
    if not parts:
        return (yield from rank(question, state["sources"], notes_of(state).get("found", {}), []))
    rankings = []
    for part in parts:
        rankings.append((yield from ranked_for(part, state, rank)))
    in_turns = filter(None, chain.from_iterable(zip_longest(*rankings)))
    return list({source["id"]: source for source in in_turns}.values())
