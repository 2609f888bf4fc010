"""`revise`: rewrite the answer against the best evidence, and keep only references that were retrieved."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ...core.options import ReflexionOptions
from ...core.prompts import LONG, UNSUPPORTED
from ...core.protocols import ChatModel, Ranker
from ...core.records import Progress, Source
from ...core.run import best_answer, is_last_round, is_revision, latest_claims, noted
from ...core.schemas import ReviseAnswer
from ...core.stop import stop_reason
from ...core.text import words
from ...grounding.claims import failed
from ...grounding.gaps import lacks_nothing
from ...learning.guidance import examples_as_text, examples_for, guidance
from ...models.answers import ask_for_answer
from ...models.budget import guarded, quoted
from ...models.model import Model
from ...models.profiles import Profile
from ...models.streaming import AnswerWords
from ...retrieval import packing
from ...retrieval.ranking import ranking_by
from ...runtime.steps import Steps
from .. import conversation, searches
from ..stage import Logic, Stage, token_writer
from ..state import State, applied, merged
from . import forms, research
from .execute_tools import Room, with_evidence

Amend = Callable[[State, Mapping[str, Any], State], Steps[None]]
"""May change a revision's update, given the state and the reply's fields."""
_NO_FINDINGS = Progress(unreadable=False, nothing_missing=False, unsupported=False, unchanged=False)


def create_revisor(llm: ChatModel, *, options: ReflexionOptions | None = None, ranker: Ranker | None = None) -> Stage:
    """The `revise` node. It sets `success_achieved` when nothing is missing and a retrieved source is cited."""
    options = options or ReflexionOptions()
    return Stage("revise", standing_alone(revise_logic(Model(llm, options), options, ranker), options))


def standing_alone(logic: Logic, options: ReflexionOptions) -> Logic:
    """Add what the stop rule makes of the revision itself, for a graph that has its own limits on rounds and tokens."""

    def revise(state: State) -> Steps[State]:
        update = yield from logic(state)
        reason = stop_reason({"progress": update["progress"]}, options)
        return update | {"stop_reason": reason, "success_achieved": reason == "complete"} if reason else update

    return revise


def revise_logic(
    model: Model,
    options: ReflexionOptions,
    ranker: Ranker | None,
    schema: type[ReviseAnswer] | None = None,
    amend: Amend | None = None,
) -> Logic:
    rank = ranking_by(ranker)

    def revise(state: State) -> Steps[State]:
        state, update = with_evidence(state, model.profile.evidence_tokens(options))
        ranked = yield from rank(
            searches.question(state),
            state["sources"],
            state.get("progress", {}).get("found", {}),
            searches.proposed(state),
        )
        shown: list[Source] = []

        def prompt(profile: Profile) -> list[BaseMessage]:
            messages, shown[:] = _prompt(state, ranked, options, profile)
            return messages

        stream = AnswerWords(token_writer("revise")) if options.stream_answer else None
        form, retries = schema or forms.request_for(options, model.profile)[2], len(state.get("evaluations", []))
        fault_in = partial(forms.fault_in, options.answer)
        fields = yield from ask_for_answer(model, prompt, form, options.prompts.repair, retries, fault_in, stream)
        findings = _NO_FINDINGS | {"unreadable": fields is None}
        if fields is not None:
            update |= research.from_reply(state, fields, state["sources"])
            update["attempts"][0] |= forms.parts_of(options.answer, fields)
            if stream:
                stream.reach(fields["answer"])  # For a model that does not stream.
            if amend:
                yield from amend(state, fields, update)
            missing, queries = research.critique_in(fields).missing, update["attempts"][0]["search_queries"]
            is_done = (
                lacks_nothing(fields, missing, queries) and update["attempts"][0].get("short_answer", "") is not None
            )
            findings["nothing_missing"] = is_done and bool(update["references"])
            findings["unchanged"] = _is_unchanged(state, update["current_attempt"], shown)
        return merged(update, best_answer(applied(state, update)), {"progress": noted(state, findings)})

    return revise


def last_by(strong: Logic, usual: Logic, options: ReflexionOptions) -> Logic:
    """Revise with the usual model, but have the strong one write whichever revision turns out to be the last."""

    def revise(state: State) -> Steps[State]:
        if not is_last_round(state):
            update = yield from usual(state)
            if not stop_reason({"progress": update["progress"]}, options):
                return update
        return (yield from strong(state))

    return revise


def custom_revise_logic(revisor: Logic, options: ReflexionOptions, room: Room) -> Logic:
    """A user's revisor declares success itself, as `success_achieved`."""

    def revise(state: State) -> Steps[State]:
        state, found = with_evidence(state, room())
        update = yield from revisor(state)
        update.pop("iteration", None)  # The graph counts rounds.
        said = update.pop("stop_reason", None)
        if said == "complete" and not options.early_stop:
            update["success_achieved"] = False  # Our own revisor said so, inside theirs.
        findings = _NO_FINDINGS | {"unreadable": said == "unparseable", "unchanged": said == "stalled"}
        update = found | research.from_user(state, update, update.get("sources", state["sources"]))
        return merged(update, best_answer(applied(state, update)), {"progress": noted(state, findings)})

    return revise


def _is_unchanged(state: State, answer: str, shown: list[Source]) -> bool:
    previous = [attempt["answer"] for attempt in state.get("attempts", []) if is_revision(attempt)]
    saw_new = any(source["id"] in state.get("progress", {}).get("new_sources", []) for source in shown)
    return bool(previous) and not saw_new and words(previous[-1]) == words(answer)


def _prompt(
    state: State, ranked: list[Source], options: ReflexionOptions, profile: Profile
) -> tuple[list[BaseMessage], list[Source]]:
    attempts, (instructions, worked, _) = state.get("attempts"), forms.request_for(options, profile)
    opening, budget = research.opening(state, profile, instructions, worked)
    unsupported = budget.take("\n".join(f"- {quoted(claim)}" for claim in failed(latest_claims(state))), "claims", 0.2)
    advice = guidance(state, options, budget)
    examples = examples_as_text(examples_for(state), budget)
    history = conversation.transcript(conversation.recent_turns(state, budget))
    draft = budget.take((attempts and attempts[-1].get("answer")) or state.get("current_attempt", ""), "draft", 0.3)
    critique = budget.take(state.get("current_reflection", ""), "critique", 0.2)
    focus = " ".join([searches.question(state), *searches.proposed(state)])
    shown = packing.pack(ranked, focus, min(profile.evidence_tokens(options), budget.left), profile.max_sources)
    parts = [
        research.today(),
        examples,
        history,
        draft and guarded(f"Unchecked draft: {draft}\n{critique}".strip()),
        "Sources:\n" + (packing.listed(shown) or "None were found. Say what you could not verify."),
        unsupported and f"{UNSUPPORTED}\n{unsupported}",
        f"Question: {state.get('task', '')}",
        LONG if options.answer == "long" and profile.examples else "",  # Or it follows its brief examples.
        advice,
    ]
    return [*opening, HumanMessage("\n\n".join(filter(None, parts)))], shown
