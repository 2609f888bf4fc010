"""The end of a round. A router cannot write to the state, so the round's last stage applies the stop rule."""

from langgraph.graph import END

from ...core.errors import ConfigError
from ...core.options import ReflexionOptions
from ...core.protocols import StopRule
from ...core.run import best_answer
from ...core.stop import stop_reason
from ...core.text import shorten
from ...grounding.claims import failed
from ...runtime import ledger
from ...runtime.steps import Steps, call
from .. import conversation
from ..stage import Logic
from ..state import State, applied, merged
from .draft import begin_round


def ending_round(logic: Logic, options: ReflexionOptions, should_continue: StopRule | None) -> Logic:
    """Add `stop_reason` to a stage's update, and at the end of the run its best answer."""

    def stage(state: State) -> Steps[State]:
        update = yield from logic(state)
        after = applied(state, update)
        reason = stop_reason(after, options)
        if reason is None and should_continue is not None:
            route = yield call(should_continue, after)
            if route not in {"draft", END}:
                raise ConfigError(f"should_continue must return 'draft' or END, not {route!r}.")
            reason = "stopped" if route == END else None
        update |= {"stop_reason": reason, "success_achieved": reason in {"passed", "complete"}}
        if reason is None:
            return update if options.redraft else begin_round(state, update)
        best = best_answer(after)
        for claim in failed(best.get("claims", [])):
            ledger.warn(f"No cited source supports this claim: {shorten(claim, 200)!r}")
        update = merged(update, best)
        if state.get("progress", {}).get("in_conversation"):
            update["messages"] = [*update.get("messages", []), *conversation.closing(applied(state, update))]
        return update

    return stage
