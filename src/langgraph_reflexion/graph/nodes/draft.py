"""`draft` in a research run: a first answer, its critique, and what to search for."""

from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from ...core.options import ReflexionOptions
from ...core.schemas import AnswerQuestion
from ...core.text import fit
from ...learning.guidance import guidance
from ...models.budget import Budget, quoted
from ...models.model import Model
from ...models.parse import ask_for_answer
from ...runtime.steps import Steps
from .. import searches as history
from ..stage import Logic, Stage, users_logic
from ..state import State, Update, applied
from . import research

_ATTEMPTS_SHOWN = 6


def create_initial_responder(llm: Any, *, options: ReflexionOptions | None = None) -> Stage:
    """The `draft` node. It begins a round, and sees the earlier attempts with their critiques."""
    return Stage("draft", draft_logic(llm, options or ReflexionOptions()))


def draft_logic(llm: Any, options: ReflexionOptions) -> Logic:
    model = Model(llm, options)

    def draft(state: State) -> Steps[Update]:
        messages, retries = _prompt(state, model, options), len(state.get("evaluations", []))
        fields = yield from ask_for_answer(model, messages, AnswerQuestion, options.prompts.repair, retries)
        # Without a readable draft the round is still worth its search: the task itself is a query.
        return _begin_round(state, research.from_reply(state, fields) if fields else {})

    return draft


def custom_draft_logic(responder: Any) -> Logic:
    logic = users_logic("responder", responder)

    def draft(state: State) -> Steps[Update]:
        return _begin_round(state, research.from_user(state, (yield from logic(state))))

    return draft


def _begin_round(state: State, update: Update) -> Update:
    update["iteration"] = state.get("iteration", 0) + 1
    if not history.pending_call(update):
        update["messages"] = [*update.get("messages", []), history.request(applied(state, update))]
    return update


def _prompt(state: State, model: Model, options: ReflexionOptions) -> list[BaseMessage]:
    task = state.get("task", "")
    opening = model.opening(options.prompts.draft, options.prompts.draft_examples)
    budget = Budget(model.prompt_tokens, task, *(message.text for message in opening))
    advice = guidance(state, options, budget)
    blind = options.retry == "resample" and state.get("evaluations")
    earlier = "" if blind else budget.take(_earlier_attempts(state), "list of earlier attempts")
    parts = [earlier and f"Earlier attempts, latest first:\n{earlier}", f"Question: {task}", advice]
    return [*opening, HumanMessage("\n\n".join(filter(None, parts)))]


def _earlier_attempts(state: State) -> str:
    """Latest first, so that trimming takes the oldest."""
    lessons = {lesson["text"] for lesson in state.get("lessons_learned", [])}
    critiques = [text for text in state.get("reflections", []) if text not in lessons]
    lines = []
    for age, attempt in enumerate(state.get("attempts", [])[::-1][:_ATTEMPTS_SHOWN]):
        critique = critiques[-1 - age] if age < len(critiques) else ""
        answer = fit(attempt.get("answer", ""), 80 if age else 400)
        lines.append(f"- {quoted(answer)} ({quoted(fit(critique, 100))})")
    return "\n".join(dict.fromkeys(lines))
