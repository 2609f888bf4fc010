"""The end of `revise`, where there is a judge: each claim of the revision is checked against what it cites."""

from ...core.run import best_answer, is_revision
from ...grounding.claims import checked, claims_in, failed
from ...grounding.judges import Judging
from ...runtime.steps import Steps
from ..stage import Logic
from ..state import State, applied, merged


def checking(revise: Logic, judge: Judging) -> Logic:
    def stage(state: State) -> Steps[State]:
        update = yield from revise(state)
        if not update.get("attempts") or not is_revision(attempt := update["attempts"][-1]):
            return update
        sources = applied(state, update)["sources"]
        claims = claims_in(attempt["answer"], attempt["references"], sources)
        attempt["claims"] = yield from checked(claims, sources, judge)
        update["progress"]["unsupported"] = bool(failed(attempt["claims"]))
        return merged(update, best_answer(applied(state, update)))

    return stage
