"""`draft` without a search tool: a model's plain reply, or the work of any actor."""

import json
from functools import partial
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ...core.errors import ConfigError, RunError, describe
from ...core.options import ReflexionOptions
from ...core.protocols import Actor
from ...core.records import Attempt
from ...core.run import next_num
from ...core.sameness import same_text
from ...learning.attempts import tool_uses, with_detours_marked
from ...learning.guidance import asked_again, examples_as_text, examples_as_turns, examples_for, guidance, ruled_out
from ...models.budget import Budget
from ...models.model import Model, text_of
from ...models.profiles import Profile, profile_of
from ...models.reasoning import without_thinking
from ...models.wrappers import Bare
from ...runtime import ledger
from ...runtime.steps import Steps, call, invoke
from ...runtime.usage import count_call
from .. import conversation
from ..internals import state_keys
from ..stage import Logic
from ..state import State

_RESAMPLES = 2


def attempt_logic(model: Model, options: ReflexionOptions) -> Logic:
    def draft(state: State) -> Steps[State]:
        system = instructions(options.prompts.solve, state)
        sample = len(state.get("attempts", []))
        wrong = ruled_out(state, options, system, is_small=True)
        resamples = _RESAMPLES if model.profile.repeats_itself else 0
        # Even when told not to, a small model gives a failed answer again. A warmer sample is cheap: its prompt is cached.
        for again in range(1 + resamples):
            reply = yield from model.ask(partial(_prompt, state, options, system, True), sample=sample + 2 * again)
            answer = without_thinking(reply.text, system + state["task"])
            if not any(same_text(answer, failed) for failed in wrong):
                break
        if reply.cut_off:
            ledger.warn(f"Attempt {next_num(state)} was cut off at the model's output limit.")
        return _update(state, answer)

    return draft


def actor_logic(actor: Actor, options: ReflexionOptions) -> Logic:
    if not callable(actor) and not isinstance(actor, Runnable):
        raise ConfigError(f"actor must be a Runnable, an agent or a function, not {type(actor).__name__}.")
    is_agent, profile = "messages" in state_keys(actor), profile_of(Bare(None), options)

    def draft(state: State) -> Steps[State]:
        given = _prompt(state, options, instructions(options.prompts.solve, state), False, profile)
        history = conversation.transcript(conversation.turns(state))
        request = "\n\n".join(filter(None, [instructions(options.prompts.solve, state), history, given[-1].text]))
        try:
            if callable(actor) and not isinstance(actor, Runnable):
                result = yield call(actor, request)
            else:
                result = yield invoke(actor, {"messages": given} if is_agent else request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise RunError(f"The actor failed. Mend it and resume. ({describe(error)})") from error
        answer, messages = _outcome(result)
        own = messages[max((i + 1 for i, m in enumerate(messages) if isinstance(m, HumanMessage)), default=0) :]
        if not ledger.spent("llm_calls"):  # Its model runs somewhere else, so only its messages tell.
            for message in own:
                if isinstance(message, AIMessage):
                    count_call(message)
        return _update(state, without_thinking(answer, request), trajectory=with_detours_marked(tool_uses(own)))

    return draft


def custom_attempt_logic(responder: Logic) -> Logic:
    def draft(state: State) -> Steps[State]:
        update = yield from responder(state)
        attempt: dict[str, Any] = dict(update["attempts"][-1]) if update.get("attempts") else {}
        answer = update.get("current_attempt") or attempt.get("answer")
        extra = {key: value for key, value in attempt.items() if key not in {"num", "answer"}}
        return update | _update(state, as_answer(answer), **extra)

    return draft


def instructions(standing: str, state: State) -> str:
    return "\n\n".join(filter(None, [standing, conversation.instructions(state)]))


def _prompt(
    state: State, options: ReflexionOptions, system: str, as_turns: bool, profile: Profile
) -> list[BaseMessage]:
    budget = Budget(profile.prompt_tokens, system, state["task"])
    wrong = ruled_out(state, options, system, profile.repeats_itself)
    is_asked_again = wrong and as_turns and profile.repeats_itself and options.retry != "last_attempt"
    advice = guidance(state, options, budget, () if is_asked_again else wrong)
    again = asked_again(wrong, advice, budget) if is_asked_again else []
    history, examples = conversation.recent_turns(state, budget), examples_for(state)
    turns = examples_as_turns(examples, budget) if as_turns else []
    request = [
        state["task"],
        "" if as_turns else examples_as_text(examples, budget, options.example_results),
        "" if again else advice,
    ]
    return [
        *([SystemMessage(system)] if system else []),
        *turns,
        *history,
        HumanMessage("\n\n".join(filter(None, request))),
        *again,
    ]


def _update(state: State, answer: str, **extra: Any) -> State:
    answer = answer.strip("\r\n").rstrip() if "\n" in answer.strip() else answer.strip()  # Code keeps its indentation.
    attempt = cast(Attempt, {"num": next_num(state), "answer": answer, "search_queries": [], **extra})
    return {"attempts": [attempt], "current_attempt": answer, "iteration": state.get("iteration", 0) + 1}


def _outcome(result: Any) -> tuple[str, list[BaseMessage]]:
    """An actor's answer, and the messages that led to it."""
    messages: list[BaseMessage] = []
    if isinstance(result, dict):
        messages = [message for message in result.get("messages", []) if isinstance(message, BaseMessage)]
        keys = [key for key in ("structured_response", "output", "answer") if result.get(key) is not None]
        result = result[keys[0]] if keys else messages[-1] if messages else result
    elif isinstance(result, BaseMessage):
        messages = [result]
    if result is None:
        raise RunError("The actor returned None. It must return its answer.")
    return as_answer(result), messages


def as_answer(answer: object) -> str:
    if isinstance(answer, BaseModel) and not isinstance(answer, BaseMessage):
        return answer.model_dump_json()
    return text_of(json.dumps(answer, default=str, ensure_ascii=False) if isinstance(answer, dict | list) else answer)
