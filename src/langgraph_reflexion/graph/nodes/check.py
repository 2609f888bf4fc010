"""The end of `revise`, where there is a judge: each claim of the revision is checked against what it cites."""

from ...core.protocols import Judge
from ...core.records import Claim
from ...core.run import best_answer, is_revision
from ...grounding.claims import checked, claims_in, failed
from ...grounding.judges import judging_by
from ...runtime.steps import Steps, call
from ..stage import Logic
from ..state import State, applied, merged


def checking(revise: Logic, judge: Judge) -> Logic:
    judging, admits_gap = judging_by(judge), getattr(type(judge), "admits_gap", None)

    def stage(state: State) -> Steps[State]:
        update = yield from revise(state)
        if not update.get("attempts") or not is_revision(attempt := update["attempts"][-1]):
            return update
        sources = applied(state, update)["sources"]
        given = claims_in(attempt["answer"], attempt["references"], sources)
        found: list[Claim] = yield from checked(given, sources, judging)
        update["progress"]["unsupported"] = bool(failed(found))
        # No source can support "The sources do not say". The run stays open, but the revisor is not told to correct it.
        attempt["claims"] = []
        for unchecked, claim in zip(given, found, strict=True):
            is_gap = admits_gap and failed([claim]) and (yield call(admits_gap, judge, claim["text"]))
            attempt["claims"].append(unchecked if is_gap else claim)
        return merged(update, best_answer(applied(state, update)))

    return stage
