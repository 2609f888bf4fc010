"""`draft` without a search tool: a model's plain reply, or the work of any actor."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ...core.errors import ConfigError, RunError, describe
from ...core.options import ReflexionOptions
from ...core.protocols import Actor
from ...core.records import Attempt, ToolUse
from ...core.run import next_num
from ...core.secrets import redact
from ...core.text import one_line, shorten
from ...learning.guidance import guidance, worked_example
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

_STEPS_KEPT = 20


def attempt_logic(model: Model, options: ReflexionOptions) -> Logic:
    def draft(state: State) -> Steps[State]:
        prompt = partial(_prompt, state, options, options.prompts.solve)
        reply = yield from model.ask(prompt, sample=len(state.get("attempts", [])))
        if reply.cut_off:
            ledger.warn(f"Attempt {next_num(state)} was cut off at the model's output limit.")
        return _update(state, without_thinking(reply.text, options.prompts.solve + state["task"]))

    return draft


def actor_logic(actor: Actor, options: ReflexionOptions) -> Logic:
    if not callable(actor) and not isinstance(actor, Runnable):
        raise ConfigError(f"actor must be a Runnable, an agent or a function, not {type(actor).__name__}.")
    is_agent, profile = "messages" in state_keys(actor), profile_of(Bare(None), options)

    def draft(state: State) -> Steps[State]:
        given = _prompt(state, options, "", profile)
        history = conversation.transcript(conversation.turns(state))
        request = "\n\n".join(filter(None, [conversation.instructions(state), history, given[-1].text]))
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
        return _update(state, without_thinking(answer, request), trajectory=_tool_uses(own))

    return draft


def custom_attempt_logic(responder: Logic) -> Logic:
    def draft(state: State) -> Steps[State]:
        update = yield from responder(state)
        attempt: dict[str, Any] = dict(update["attempts"][-1]) if update.get("attempts") else {}
        answer = update.get("current_attempt") or attempt.get("answer")
        extra = {key: value for key, value in attempt.items() if key not in {"num", "answer"}}
        return update | _update(state, _text(answer), **extra)

    return draft


def _prompt(state: State, options: ReflexionOptions, standing: str, profile: Profile) -> list[BaseMessage]:
    system = "\n\n".join(filter(None, [standing, conversation.instructions(state)]))
    budget = Budget(profile.prompt_tokens, system, state["task"])
    request = "\n\n".join(filter(None, [state["task"], guidance(state, options, budget)]))
    history = conversation.recent_turns(state, budget)
    return [
        *([SystemMessage(system)] if system else []),
        *worked_example(state, budget),
        *history,
        HumanMessage(request),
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
    return _text(result), messages


def _text(answer: object) -> str:
    if isinstance(answer, BaseModel) and not isinstance(answer, BaseMessage):
        return answer.model_dump_json()
    return text_of(json.dumps(answer, default=str, ensure_ascii=False) if isinstance(answer, dict | list) else answer)


def _tool_uses(messages: Sequence[BaseMessage]) -> list[ToolUse]:
    results = {message.tool_call_id: message.text for message in messages if isinstance(message, ToolMessage)}
    uses = []
    for used in (used for message in messages if isinstance(message, AIMessage) for used in message.tool_calls):
        parts = json.dumps(used["args"], default=str), results.get(used["id"] or "", "")
        args, result = (shorten(redact(one_line(part[:2000])), 300) for part in parts)
        uses.append(ToolUse(tool=used["name"], args=args, result=result))
    return uses[-_STEPS_KEPT:]
