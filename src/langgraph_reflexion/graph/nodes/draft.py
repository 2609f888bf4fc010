"""`draft` in a research run: a first answer, its critique, and what to search for."""

from functools import partial

from langchain_core.messages import BaseMessage, HumanMessage

from ...core.options import ReflexionOptions
from ...core.protocols import ChatModel
from ...core.schemas import AnswerQuestion
from ...core.text import fit, one_line
from ...learning.guidance import examples_as_text, examples_for, guidance
from ...models.answers import ask_for_answer
from ...models.budget import guarded, quoted
from ...models.model import Model
from ...models.profiles import Profile
from ...runtime.steps import Steps
from .. import conversation, searches
from ..stage import Logic, Stage
from ..state import State, applied
from . import research

_ATTEMPTS_SHOWN = 6


def create_initial_responder(llm: ChatModel, *, options: ReflexionOptions | None = None) -> Stage:
    """The `draft` node. It begins a round, and sees the earlier attempts with their critiques."""
    options = options or ReflexionOptions()
    return Stage("draft", draft_logic(Model(llm, options), options))


def draft_logic(model: Model, options: ReflexionOptions) -> Logic:
    def draft(state: State) -> Steps[State]:
        if not model.profile.drafts and not conversation.turns(state):
            return begin_round(state, {})
        prompt, retries = partial(_prompt, state, options), len(state.get("evaluations", []))
        fields = yield from ask_for_answer(model, prompt, AnswerQuestion, options.prompts.repair, retries)
        # Without a readable draft the round is still worth its search: the task itself is a query.
        return begin_round(state, research.from_reply(state, fields) if fields else {})

    return draft


def custom_draft_logic(responder: Logic) -> Logic:
    def draft(state: State) -> Steps[State]:
        return begin_round(state, research.from_user(state, (yield from responder(state))))

    return draft


def begin_round(state: State, update: State) -> State:
    """Count the round, and ask for its search."""
    update["iteration"] = state.get("iteration", 0) + 1
    if not searches.pending_call(update):
        update["messages"] = [*update.get("messages", []), searches.request(applied(state, update))]
    return update


def _prompt(state: State, options: ReflexionOptions, profile: Profile) -> list[BaseMessage]:
    prompts = profile.prompts(options)
    opening, budget = research.opening(state, profile, prompts.draft, prompts.draft_examples)
    advice = guidance(state, options, budget)
    examples = examples_as_text(examples_for(state), budget)
    history = conversation.transcript(conversation.recent_turns(state, budget))
    blind = options.retry == "resample" and state.get("evaluations")
    earlier = "" if blind else budget.take(_earlier_attempts(state, budget.left), "list of earlier attempts")
    parts = [
        research.today(),
        examples,
        history,
        earlier and f"Earlier attempts, latest first:\n{earlier}",
        f"Question: {state.get('task', '')}",
        advice,
    ]
    return [*opening, HumanMessage("\n\n".join(filter(None, parts)))]


def _earlier_attempts(state: State, room: int) -> str:
    """Latest first, so that trimming takes the oldest."""
    lessons = {lesson["text"] for lesson in state.get("lessons_learned", [])}
    critiques = [text for text in state.get("reflections", []) if text not in lessons]
    lines = []
    for age, attempt in enumerate(state.get("attempts", [])[::-1][:_ATTEMPTS_SHOWN]):
        critique = critiques[-1 - age] if age < len(critiques) else ""
        answer = fit(attempt.get("answer", ""), 80 if age else max(room // 4, 400))
        lines.append(f"- {quoted(answer)} ({guarded(one_line(fit(critique, 100)))})")
    return "\n".join(dict.fromkeys(lines))
