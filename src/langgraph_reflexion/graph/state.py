"""The graph's state."""

from typing import Annotated, Any, cast

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages

from ..core.records import Run

_ADDED_TO = ("messages", "attempts", "reflections", "warnings", "evaluations")


class ReflexionState(Run, total=False):
    """The input and the result of a run: plain JSON, apart from `messages`. The input needs `task` or `messages`."""

    messages: Annotated[list[AnyMessage], add_messages]
    """Each round's search, as a tool call and its result; and in a conversation, its turns."""


State = ReflexionState
"""A state as a node gets it, or an update as a node returns it."""


def merged(*updates: Run) -> State:
    """One update from several. The later value of a key wins."""
    return cast(State, {key: value for update in updates for key, value in update.items()})


def applied(state: State, update: State) -> State:
    """The state as it will be once the graph has taken in an update."""
    old, new = cast(dict[str, Any], state), cast(dict[str, Any], update)
    return cast(State, old | new | {key: [*old.get(key, []), *new[key]] for key in _ADDED_TO if key in new})
