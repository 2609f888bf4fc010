"""`revise`: rewrite the answer against the best evidence, and keep only citations that were retrieved."""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ...core.options import ReflexionOptions
from ...core.schemas import ReviseAnswer
from ...core.text import similarity
from ...grounding import citations
from ...learning.guidance import guidance
from ...models.budget import Budget, quoted
from ...models.model import Model
from ...models.parse import ask_for_answer
from ...retrieval import evidence
from ...runtime import ledger
from ...runtime.steps import Steps
from .. import searches as history
from ..stage import Logic, Stage, users_logic
from ..state import Source, State, Update, applied, best_answer, is_last_round, is_revision
from . import research

_NOTHING = re.compile(
    r"\W*(?:(?:none|nothing|n/?a|null|no(?: [\w-]+){0,2} (?:information|gaps?|facts?|details?)|no)"
    r"(?: (?:is|are|was|else|important|critical|significant|further|missing|needed|identified|found))*)?\W*"
    r"(?:(?:the|this) answer is (?:now )?complete\W*)?",
    re.IGNORECASE,
)
_MAX_EVIDENCE_TOKENS = 3_000


def create_revisor(llm: Any, *, options: ReflexionOptions | None = None) -> Stage:
    """The `revise` node. It sets `success_achieved` when nothing is missing and a retrieved source is cited."""
    return Stage("revise", revise_logic(llm, options or ReflexionOptions()))


def revise_logic(
    llm: Any,
    options: ReflexionOptions,
    schema: type[ReviseAnswer] = ReviseAnswer,
    finish: Callable[[State, dict[str, Any], Update], None] | None = None,
) -> Logic:
    """`finish` may amend the update, given the state and the reply's fields."""
    model = Model(llm, options)

    def revise(state: State) -> Steps[Update]:
        sources, new = _sources(state)
        messages, shown = _prompt(state, sources, model, options)
        retries = len(state.get("evaluations", []))
        fields = yield from ask_for_answer(model, messages, schema, options.prompts.repair, retries)
        update = _if_changed(state, sources)
        if fields is None:
            return {**update, **best_answer(state), "stop_reason": "unparseable"}
        update |= research.from_reply(state, fields, sources)
        if finish:
            finish({**state, "sources": sources}, fields, update)
        if options.early_stop:
            if update["references"] and _NOTHING.fullmatch(research.critique_in(fields).missing):
                update |= {"success_achieved": True, "stop_reason": "complete"}
            elif not new & {source["id"] for source in shown} and _is_unchanged(state, update["current_attempt"]):
                update["stop_reason"] = "stalled"
        return update | best_answer(applied(state, update))

    return revise


def last_by(strong: Logic, usual: Logic) -> Logic:
    """Revise with the usual model, but have the strong one write whichever revision turns out to be the last."""

    def revise(state: State) -> Steps[Update]:
        if not is_last_round(state):
            update = yield from usual(state)
            if not update.get("stop_reason"):
                return update
        return (yield from strong(state))

    return revise


def custom_revise_logic(revisor: Any, options: ReflexionOptions) -> Logic:
    logic = users_logic("revisor", revisor)

    def revise(state: State) -> Steps[Update]:
        sources, _ = _sources(state)
        update = yield from logic({**state, "sources": sources})
        update.pop("iteration", None)  # The graph counts rounds.
        if not options.early_stop and update.get("stop_reason") in {"complete", "stalled"}:
            update |= {"success_achieved": False, "stop_reason": None}  # Our own revisor said so, inside theirs.
        update = _if_changed(state, sources) | research.from_user(state, update, update.get("sources", sources))
        return update | best_answer(applied(state, update))

    return revise


def _sources(state: State) -> tuple[list[Source], set[int]]:
    sources, new = history.gather_sources(state)
    if not sources:
        ledger.warn("No evidence was retrieved, so the answer rests on the model alone and has no references.")
    return sources, new


def _if_changed(state: State, sources: list[Source]) -> Update:
    return {"sources": sources} if sources != state.get("sources", []) else {}


def _is_unchanged(state: State, answer: str) -> bool:
    previous = [attempt["answer"] for attempt in state.get("attempts", []) if is_revision(attempt)]
    return bool(previous) and similarity(*map(citations.without_markers, (previous[-1], answer))) >= 0.9


def _prompt(
    state: State, sources: list[Source], model: Model, options: ReflexionOptions
) -> tuple[list[BaseMessage], list[Source]]:
    task = state.get("task", "")
    opening = model.opening(options.prompts.revise, options.prompts.revise_examples)
    budget = Budget(model.prompt_tokens, task, *(message.text for message in opening))
    advice = guidance(state, options, budget)
    answer = (state.get("attempts") or [{}])[-1].get("answer") or state.get("current_attempt", "")
    draft = budget.take(answer, "draft", 0.4)
    critique = budget.take(state.get("current_reflection", ""), "critique", 0.2)
    room = options.evidence_tokens or min(model.window // 6, _MAX_EVIDENCE_TOKENS)
    shown = evidence.select(task, sources, history.gaps(state), min(room, budget.left), model.is_small)
    lines = [f"[{source['id']}] {quoted(source['title'])}: {quoted(source['content'])}" for source in shown]
    lines.reverse()  # The best goes last, next to the question.
    lines = [line.replace('"', "'") for line in lines]  # A small model copies the quote, which ends its JSON string.
    parts = [
        draft and f"Unchecked draft: {draft}\n{critique}".strip(),
        "Sources:\n" + ("\n".join(lines) or "None were found. Say what you could not verify."),
        f"Question: {task}",
        advice,
    ]
    return [*opening, HumanMessage("\n\n".join(filter(None, parts)))], shown
