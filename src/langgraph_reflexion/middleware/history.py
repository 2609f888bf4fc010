"""Reading an attempt out of an agent's messages, and adding to a request without changing them."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from ..core.records import ToolUse
from ..learning.attempts import tool_uses


def place_after(messages: Sequence[AnyMessage], marker: str) -> int:
    """The index after a message. If that was summarised away, all that remain came after it."""
    return next((index + 1 for index, message in enumerate(messages) if message.id == marker), 0)


def calls_in(messages: Sequence[AnyMessage]) -> dict[str, list[ToolUse]]:
    """The tool calls that have their results, by the id of the message that made them."""
    found = {}
    for index, message in enumerate(messages):
        results = _results(messages[index + 1 :]) if isinstance(message, AIMessage) else []
        if results and message.id:
            found[message.id] = tool_uses([message, *results])
    return found


def _results(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    return messages[: next((i for i, m in enumerate(messages) if not isinstance(m, ToolMessage)), len(messages))]


def final_answer(messages: Sequence[AnyMessage], is_structured: bool) -> list[AnyMessage]:
    """The messages that only deliver the answer. A real tool's call stays on record, as it may have had effects."""
    if messages and isinstance(messages[-1], AIMessage) and not messages[-1].tool_calls:
        return [messages[-1]]
    return list(messages[-2:]) if is_structured and len(messages) > 1 and isinstance(messages[-2], AIMessage) else []


def with_note(messages: Sequence[AnyMessage], place: int, text: str) -> list[AnyMessage]:
    """A copy with the user saying `text` before `place`, as part of their own message if one is there."""
    if not text:
        return list(messages)
    place = place or next((i + 1 for i, m in enumerate(messages) if isinstance(m, HumanMessage)), 0)
    if not place or not isinstance(own := messages[place - 1], HumanMessage):
        return [*messages[:place], HumanMessage(text), *messages[place:]]
    content = (
        f"{own.content}\n\n{text}" if isinstance(own.content, str) else [*own.content, {"type": "text", "text": text}]
    )
    return [*messages[: place - 1], own.model_copy(update={"content": content}), *messages[place:]]
