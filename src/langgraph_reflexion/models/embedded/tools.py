"""Tool calling for any model. A grammar holds its reply to one call or one answer, so no chat template need know tools."""

import json
import uuid
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCallChunk,
    ToolMessage,
)

from ...core.prompts import TOOL_USE

Function = dict[str, Any]
"""A tool as OpenAI describes one: `name`, `description` and `parameters`."""


def reply_schema(functions: Sequence[Function], choice: str | None) -> dict[str, Any]:
    def only(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)}

    chosen = [f for f in functions if f["name"] == choice] or functions
    calls = [only(tool={"const": f["name"]}, arguments=f.get("parameters") or only()) for f in chosen]
    answer = [only(answer={"type": "string"})] if choice in {None, "auto", "none"} else []
    return {"anyOf": answer if choice == "none" else [*calls, *answer]}


def as_plain_turns(messages: Sequence[BaseMessage], functions: Sequence[Function]) -> list[BaseMessage]:
    """The conversation with its calls and results as text, in the form that the model is to write."""
    turns: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            turns.append(HumanMessage(f"Tool result: {message.text}"))
        elif isinstance(message, AIMessage) and (functions or message.tool_calls):
            said = [{"tool": call["name"], "arguments": call["args"]} for call in message.tool_calls]
            lines = (json.dumps(part, ensure_ascii=False) for part in said or [{"answer": message.text}])
            turns.append(AIMessage("\n".join(lines)))
        else:
            turns.append(message)
    if not functions:
        return turns
    own = [turns.pop(0).text] if turns and isinstance(turns[0], SystemMessage) else []
    listed = "\n".join(json.dumps(function, ensure_ascii=False) for function in functions)
    return [SystemMessage("\n\n".join([*own, f"{TOOL_USE}\n{listed}"])), *turns]


def read_reply(reply: AIMessageChunk) -> AIMessageChunk:
    """A reply that was cut off stays as it is, and its `finish_reason` says so."""
    try:
        said = json.loads(reply.text, strict=False)
    except ValueError:
        return reply
    facts: dict[str, Any] = {"response_metadata": reply.response_metadata, "usage_metadata": reply.usage_metadata}
    if "answer" in said:
        return AIMessageChunk(content=said["answer"], **facts)
    call = ToolCallChunk(name=said["tool"], args=json.dumps(said["arguments"]), id=uuid.uuid4().hex[:9], index=0)
    return AIMessageChunk(content="", tool_call_chunks=[call], **facts)
