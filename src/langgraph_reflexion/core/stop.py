"""The stop rule. Stages report facts; only this turns them into a reason to stop."""

from .options import ReflexionOptions
from .records import Run, StopReason
from .run import is_last_round, tokens_used


def stop_reason(run: Run, options: ReflexionOptions) -> StopReason | None:
    """Why the run ends after this round, if it does. The first reason that applies wins."""
    facts, verdicts = run.get("progress", {}), run.get("evaluations")
    on_own_opinion = options.early_stop and not verdicts
    if verdicts and verdicts[-1]["passed"]:
        return "passed"
    is_answered = (run.get("success_achieved") and not verdicts) or (on_own_opinion and facts.get("nothing_missing"))
    if is_answered and not facts.get("unsupported"):
        return "complete"
    if facts.get("unreadable"):
        return "unparseable"
    if is_last_round(run):
        return "max_iterations"
    if on_own_opinion and facts.get("unchanged"):
        return "stalled"
    if options.token_budget and tokens_used(run) >= options.token_budget:
        return "budget"
    return None
