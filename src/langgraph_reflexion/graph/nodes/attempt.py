"""`draft` without a search tool: a model's plain reply, or the work of any actor."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from ...core.errors import ConfigError, RunError, describe, redact
from ...core.options import ReflexionOptions
from ...core.text import one_line, shorten
from ...learning.guidance import guidance, worked_example
from ...models.budget import Budget
from ...models.model import UNKNOWN_WINDOW, Model, text_of
from ...models.parse import without_thinking
from ...runtime import ledger
from ...runtime.steps import Steps, call, invoke
from ..stage import Logic, users_logic
from ..state import State, Update, next_num

_STEPS_KEPT = 20


def attempt_logic(llm: Any, options: ReflexionOptions) -> Logic:
    model = Model(llm, options)

    def draft(state: State) -> Steps[Update]:
        budget = Budget(model.prompt_tokens, options.prompts.solve, state["task"])
        request = _request(state, options, budget)
        system = [SystemMessage(options.prompts.solve)] if options.prompts.solve else []
        messages = [*system, *worked_example(state, budget), HumanMessage(request)]
        reply = yield from model.ask(messages, sample=len(state.get("attempts", [])))
        if reply.cut_off:
            ledger.warn(f"Attempt {next_num(state)} was cut off at the model's output limit.")
        return _update(state, without_thinking(reply.text))

    return draft


def actor_logic(actor: Any, options: ReflexionOptions) -> Logic:
    if not callable(actor) and not isinstance(actor, Runnable):
        raise ConfigError(f"actor must be a Runnable, an agent or a function, not {type(actor).__name__}.")
    is_agent = "messages" in getattr(getattr(actor, "bound", actor), "channels", ())

    def draft(state: State) -> Steps[Update]:
        budget = Budget(options.context_tokens or UNKNOWN_WINDOW, state["task"])
        request = _request(state, options, budget)
        given = [*worked_example(state, budget), HumanMessage(request)] if is_agent else []
        try:
            if isinstance(actor, Runnable):
                result = yield invoke(actor, {"messages": given} if is_agent else request)
            else:
                result = yield call(actor, request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise RunError(f"The actor failed. Mend it and resume. ({describe(error)})") from error
        answer, messages = _outcome(result)
        start = max((i + 1 for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
        return _update(state, answer, trajectory=_account_for(messages[start:]))

    return draft


def custom_attempt_logic(responder: Any) -> Logic:
    logic = users_logic("responder", responder)

    def draft(state: State) -> Steps[Update]:
        update = yield from logic(state)
        attempt = (update.get("attempts") or [{}])[-1]
        extra = {key: value for key, value in attempt.items() if key not in {"num", "answer"}}
        return update | _update(state, text_of(update.get("current_attempt") or attempt.get("answer")), **extra)

    return draft


def _request(state: State, options: ReflexionOptions, budget: Budget) -> str:
    advice = guidance(state, options, budget)
    return f"{state['task']}\n\n{advice}" if advice else str(state["task"])


def _update(state: State, answer: str, **extra: Any) -> Update:
    answer = answer.strip("\r\n").rstrip() if "\n" in answer.strip() else answer.strip()  # Code keeps its indentation.
    attempt = {"num": next_num(state), "answer": answer, "search_queries": [], **extra}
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
    if isinstance(result, BaseModel) and not isinstance(result, BaseMessage):
        result = result.model_dump_json()
    return without_thinking(
        text_of(json.dumps(result, default=str) if isinstance(result, dict | list) else result)
    ), messages


def _account_for(messages: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """Record the actor's usage, and give its tool calls with their results."""
    results = {message.tool_call_id: message.text for message in messages if isinstance(message, ToolMessage)}
    steps = []
    for message in messages:
        if isinstance(message, AIMessage):
            usage: Any = message.usage_metadata or {}
            ledger.spend(llm_calls=1, **{key: usage.get(key, 0) for key in ("input_tokens", "output_tokens")})
            for used in message.tool_calls:
                parts = used["name"], json.dumps(used["args"], default=str), results.get(used["id"] or "", "")
                brief = (shorten(redact(one_line(part[:2000])), 300) for part in parts)
                steps.append(dict(zip(("tool", "args", "result"), brief, strict=True)))
    return steps[-_STEPS_KEPT:]
