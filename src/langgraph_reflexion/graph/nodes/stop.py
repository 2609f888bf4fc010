"""The end of a round: decide whether the run goes on. A router cannot write to the state, so the last stage does it."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END

from ...core.errors import ConfigError
from ...runtime.steps import Steps, call
from .. import searches as history
from ..stage import Logic
from ..state import State, StopReason, Update, applied, best_answer


def ending_round(logic: Logic, rule: Callable[[State], StopReason | None], should_continue: Any) -> Logic:
    """Add `stop_reason`, and at the end the best answer, to a stage's update."""

    def stage(state: State) -> Steps[Update]:
        update = yield from logic(state)
        after = applied(state, update)
        reason = rule(after)
        if reason is None and should_continue is not None:
            route = yield call(should_continue, after)
            if route not in {"draft", END}:
                raise ConfigError(f"should_continue must return 'draft' or END, not {route!r}.")
            reason = "stopped" if route == END else None
        update |= {"stop_reason": reason, "success_achieved": reason in {"passed", "complete"}}
        return update | best_answer(after) if reason else update

    return stage


def leaving_verdict_open(revise: Logic) -> Logic:
    """With an evaluator, only the evaluator declares success."""

    def stage(state: State) -> Steps[Update]:
        update = yield from revise(state)
        reason = "unparseable" if update.get("stop_reason") == "unparseable" else None
        return update | {"success_achieved": False, "stop_reason": reason}

    return stage


def beginning_next_round(revise: Logic) -> Logic:
    """With no redraft, the revision itself begins the next round and asks for its search."""

    def stage(state: State) -> Steps[Update]:
        update = yield from revise(state)
        if not update["stop_reason"]:
            update["iteration"] = state["iteration"] + 1
            update["messages"] = [*update.get("messages", []), history.request(applied(state, update))]
        return update

    return stage
