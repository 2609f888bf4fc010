"""Reading a task and its attempts out of an agent's messages."""

from collections.abc import Sequence

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from ..core import limits
from ..core.records import ToolUse
from ..learning.attempts import tool_uses
from ..models.failures import was_cut
from ..models.wrappers import Bare


def place_after(messages: Sequence[AnyMessage], marker: str) -> int:
    """The index after a message. If that was summarised away, all that remain came after it."""
    return next((index + 1 for index in reversed(range(len(messages))) if messages[index].id == marker), 0)


def last_asked(messages: Sequence[AnyMessage]) -> HumanMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)


def task_in(message: AnyMessage) -> str:
    texts = [block["text"] for block in message.content_blocks if block["type"] == "text"]
    return "\n\n".join(texts).strip()[: limits.TASK_CHARS] or "(no text)"


def stands_alone(task: AnyMessage, messages: Sequence[AnyMessage]) -> bool:
    """Whether its text is all that a task depends on: it is no follow-up, and has no picture or file."""
    is_first = next(message for message in messages if message.type != "system") is task
    return is_first and all(block["type"] == "text" for block in task.content_blocks)


def latest_calls(messages: Sequence[AnyMessage]) -> dict[str, list[ToolUse]]:
    """The calls whose results end the history, by the id of the message that made them. Earlier ones are not read again."""
    for index in reversed(range(len(messages))):
        caller = messages[index]
        if isinstance(caller, AIMessage):
            has_results = any(isinstance(message, ToolMessage) for message in messages[index:])
            return {caller.id: tool_uses(messages[index:])} if has_results and caller.id else {}
    return {}


def final_answer(messages: Sequence[AnyMessage], is_structured: bool) -> list[AnyMessage]:
    """The messages that only deliver the answer. A real tool's call stays on record, as it may have had effects."""
    if messages and isinstance(messages[-1], AIMessage) and not messages[-1].tool_calls:
        return [messages[-1]]
    if is_structured and len(messages) > 1 and isinstance(messages[-2], AIMessage):
        return list(messages[-2:])
    return []


def is_unfinished(reply: AnyMessage) -> bool:
    """Whether it was cut off or refused."""
    try:
        return was_cut(reply, Bare(None))
    except ModelRefusalError:
        return True
