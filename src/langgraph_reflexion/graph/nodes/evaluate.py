"""`evaluate`: the evaluator's verdict on the latest attempt."""

from typing import Any

from langgraph.errors import GraphBubbleUp

from ...core.errors import RunError, describe, redact
from ...core.options import ReflexionOptions
from ...core.text import storable
from ...evaluators.base import as_check
from ...models.budget import most_telling
from ...runtime import ledger
from ...runtime.steps import Steps
from ..stage import Logic
from ..state import State, Update


def evaluate_logic(evaluator: Any, options: ReflexionOptions) -> Logic:
    check = as_check(evaluator)

    def evaluate(state: State) -> Steps[Update]:
        attempts = state.get("attempts", [])
        verdicts = {verdict["num"]: verdict for verdict in state.get("evaluations", [])}
        if not attempts or attempts[-1]["num"] in verdicts:
            return {}
        attempt = attempts[-1]
        for earlier in attempts:
            if earlier["num"] in verdicts and _content(earlier) == _content(attempt):
                ledger.warn(
                    f"Attempt {attempt['num']} repeats attempt {earlier['num']}, so it was not evaluated again."
                )
                return {"evaluations": [{**verdicts[earlier["num"]], "num": attempt["num"]}]}
        view = {**state, "current_attempt": attempt["answer"], "references": attempt.get("references", [])}
        try:
            result = yield from check(attempt["answer"], view)
        except (GraphBubbleUp, RunError):
            raise
        except Exception as error:
            raise RunError(
                f"The evaluator failed on attempt {attempt['num']}. Mend it and resume. ({describe(error)})"
            ) from error
        feedback = most_telling(result.feedback, options.feedback_tokens)
        if feedback != result.feedback:
            ledger.warn(f"The evaluator's feedback was trimmed to {options.feedback_tokens} tokens.")
        verdict = {"passed": result.ok, "score": result.score, "feedback": redact(storable(feedback.strip()))}
        return {"evaluations": [{"num": attempt["num"], **verdict}]}

    return evaluate


def _content(attempt: State) -> tuple[object, ...]:
    """An agent may do different work and report it in the same words."""
    return attempt["answer"], attempt.get("references"), attempt.get("trajectory")
