"""Running a task through a user's own agent, with the middleware that an arm gives it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..core.errors import ConfigError
from ..graph.state import State
from ..middleware.hooks import Hooks
from ..middleware.turns import Turns
from ..runtime.steps import Steps, invoke

MakeAgent = Callable[[list[Any]], Any]
"""From a list of middleware to an agent that has them."""


def run_agent(make_agent: MakeAgent, turns: Turns, task: str, run_id: str) -> Steps[State]:
    """The middleware's own run, with the attempts, calls and tokens that it counted."""
    ended: list[State] = []
    agent = make_agent([Hooks(replace(turns, run_id=run_id, on_end=ended.append))])
    if not hasattr(agent, "invoke"):
        raise ConfigError(f"agent must be a function from a list of middleware to an agent, not to {agent!r:.60}.")
    result = yield invoke(agent, {"messages": [("user", task)]}, {"configurable": {"thread_id": run_id}})
    if not ended and "__interrupt__" in result:
        raise ConfigError("The agent stopped to ask a person, which a comparison cannot answer.")
    if not ended:
        raise ConfigError("The agent ran without the middleware that it was given. Pass that list to create_agent.")
    return ended[-1]
