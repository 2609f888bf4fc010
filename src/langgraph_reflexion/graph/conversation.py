"""Tasks that arrive as `messages`: the last human one is the task, and the turns before it are its history."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    convert_to_messages,
)

from ..core.errors import ConfigError, describe
from ..core.run import is_earlier_result
from ..core.text import estimate_tokens
from ..grounding.markers import without_markers
from ..grounding.references import cited_ids
from ..models.budget import Budget, quoted
from ..models.profiles import HISTORY_SHARE
from ..runtime import ledger
from .state import State

SEARCH_TOOL = "reflexion_search"
"""The name on our own search messages, which are no turns of the conversation."""
_TURN_TOKENS = 5
_QUESTIONS_RECALLED = 3


def opened(given: Mapping[str, Any]) -> tuple[object, list[BaseMessage]] | None:
    """The task and the messages of an input that is a conversation."""
    raw = given.get("messages") or []
    try:
        messages = convert_to_messages(raw if isinstance(raw, list) else [raw])
    except (ValueError, NotImplementedError, TypeError, KeyError) as error:
        raise ConfigError(
            f"messages must be LangChain messages, or dicts with a role and content. {describe(error)}"
        ) from error
    asked, task = [message for message in messages if isinstance(message, HumanMessage)], given.get("task")
    # A result that is fed back, or a parent graph's state, still has the task that was answered last time.
    is_answered = is_earlier_result(given) or any(message.text == task for message in asked[:-1])
    if task and not (is_answered and asked and messages[-1] is asked[-1]):
        has_history = any(isinstance(message, HumanMessage | SystemMessage) for message in messages)
        return (task, messages) if has_history and not is_earlier_result(given) else None
    if messages and not asked:
        raise ConfigError("The input has no task, and its messages hold no human one.")
    if asked and any(block["type"] != "text" for block in asked[-1].content_blocks):
        raise ConfigError("The last human message holds more than text, and a task is text only.")
    return (str(asked[-1].text), messages) if asked else None


def turns(state: State) -> list[BaseMessage]:
    """What was said before the task, oldest first. An earlier answer loses its markers, whose numbers are void."""
    if not state.get("progress", {}).get("in_conversation"):
        return []
    said = [m for m in state["messages"] if isinstance(m, HumanMessage | AIMessage) and m.text]
    asked = [index for index, message in enumerate(said) if isinstance(message, HumanMessage)]
    return [
        HumanMessage(m.text)
        if isinstance(m, HumanMessage)
        else AIMessage(without_markers(m.text, cited_ids(m.response_metadata.get("references", []))))
        for m in (said[: asked[-1]] if asked and said[asked[-1]].text == state["task"] else said)
    ]


def instructions(state: State) -> str:
    """The conversation's system messages."""
    is_open = state.get("progress", {}).get("in_conversation")
    return (
        "\n\n".join(dict.fromkeys(m.text for m in state["messages"] if isinstance(m, SystemMessage))) if is_open else ""
    )


def recent_turns(state: State, budget: Budget, share: float = HISTORY_SHARE) -> list[BaseMessage]:
    """The latest turns that fit in a share of the budget. The last exchange is trimmed rather than left out."""
    history = turns(state)
    room = budget.left * share
    start = len(history)
    while start:
        room -= estimate_tokens(history[start - 1].text) + _TURN_TOKENS
        if room < 0:
            break
        start -= 1
    while start < len(history) and not isinstance(history[start], HumanMessage):
        start += 1
    if start:
        ledger.warn("The conversation's earliest turns were left out to fit the model's window.")
    last_exchange = max(len(history) - 2, 0)
    share_of_each = 1.0 if start <= len(history) - 2 else share / 2
    kept = history[min(start, last_exchange) :]
    return [type(turn)(budget.take(turn.text, "conversation", share_of_each)) for turn in kept]


def transcript(messages: Sequence[BaseMessage]) -> str:
    """For a prompt whose own turns are JSON."""
    lines = [f"{'User' if isinstance(m, HumanMessage) else 'Assistant'}: {quoted(m.text)}" for m in messages]
    return "\n".join(["Conversation so far:", *lines]) if lines else ""


def subject(state: State) -> str:
    """The task with the questions that led to it, latest first: a follow-up seldom names what it is about."""
    earlier = [message.text[:200] for message in reversed(turns(state)) if isinstance(message, HumanMessage)]
    return " ".join([state.get("task", ""), *earlier[:_QUESTIONS_RECALLED]])


def closing(state: State) -> list[AnyMessage]:
    """What a finished run adds to its conversation: the answer. Earlier turns' searches go, so the thread stays small."""
    messages = state["messages"]
    last_asked = max((i for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    stale: list[Any] = [RemoveMessage(m.id) for m in messages[:last_asked] if m.name == SEARCH_TOOL and m.id]
    return [*stale, AIMessage(state["current_attempt"], response_metadata={"references": state["references"]})]
