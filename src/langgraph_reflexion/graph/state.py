"""The graph's state, and what can be read off it."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Required

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

State = Mapping[str, Any]
"""A state as a node may get it: any key can be missing."""
Update = dict[str, Any]
StopReason = Literal["passed", "complete", "stalled", "unparseable", "budget", "stopped", "max_iterations"]

DEFAULT_ITERATIONS = 3
USAGE_KEYS = ("llm_calls", "searches", "input_tokens", "output_tokens")
ACCUMULATING = ("messages", "attempts", "reflections", "warnings", "evaluations")


class Source(TypedDict):
    """One retrieved result. An answer cites it as `[id]`."""

    id: int
    title: str
    url: str
    content: str


class ReflexionState(TypedDict, total=False):
    """The input and the result of a run: plain JSON, apart from `messages`. Only `task` is required."""

    task: Required[str]
    messages: Annotated[list[AnyMessage], add_messages]
    """Each round's search, as a tool call and its result."""
    attempts: Annotated[list[dict[str, Any]], operator.add]
    """Every draft and revision: `num`, `answer`, `search_queries`, and on a revision `references`."""
    current_attempt: str
    """The latest answer during a run, and the best one at its end."""
    reflections: Annotated[list[str], operator.add]
    """The critique of each research attempt, and the lesson of each failed one."""
    current_reflection: str
    iteration: int
    """Rounds begun so far."""
    max_iterations: int
    success_achieved: bool
    sources: list[Source]
    """Everything that was retrieved, cited or not."""
    references: list[str]
    """The sources that `current_attempt` cites."""
    stop_reason: StopReason | None
    usage: dict[str, int]
    """`llm_calls`, `searches`, `input_tokens` and `output_tokens`."""
    warnings: Annotated[list[str], operator.add]
    """Whatever was repaired, trimmed, dropped or failed along the way."""
    evaluations: Annotated[list[dict[str, Any]], operator.add]
    """The evaluator's verdicts: `num` (the attempt's), `passed`, `score` and `feedback`."""
    task_type: str | None
    tags: list[str]
    run_id: str
    """Makes a resumed or replayed run count once in the memory."""
    lessons_used: list[dict[str, Any]]
    """Recalled lessons that the prompts showed: `id`, `text`, `why`, `feedback` and `example`."""
    lessons_withheld: list[str]
    """The ids of lessons that a memory's `holdout` kept from this run."""
    lessons_learned: list[dict[str, Any]]
    """This run's lessons: `text` and `feedback`, and `id` once a memory keeps them."""
    verdict: str | None
    """Set by the fact-checking graph only."""


def blank_state() -> Update:
    """Every key that a new task resets."""
    return {
        **{key: [] for key in (*ACCUMULATING, "sources", "references")},
        **{key: [] for key in ("lessons_used", "lessons_withheld", "lessons_learned")},
        "current_attempt": "",
        "current_reflection": "",
        "iteration": 0,
        "success_achieved": False,
        "stop_reason": None,
        "usage": dict.fromkeys(USAGE_KEYS, 0),
    }


def applied(state: State, update: State) -> Update:
    """The state as it will be once the graph has taken in an update."""
    return {**state, **update, **{key: [*state.get(key, []), *update[key]] for key in ACCUMULATING if key in update}}


def next_num(state: State) -> int:
    return len(state.get("attempts", [])) + 1


def is_revision(attempt: State) -> bool:
    return "references" in attempt


def is_last_round(state: State) -> bool:
    return bool(state.get("iteration", 0) >= state.get("max_iterations", DEFAULT_ITERATIONS))


def best_answer(state: State) -> Update:
    """`current_attempt` and `references` of the best attempt.

    The evaluator's verdict comes first. Then a cited answer beats an uncited one, a revision beats a draft, and a later
    attempt beats an earlier one.
    """
    verdicts = {e["num"]: (e["passed"], e["score"]) for e in state.get("evaluations", [])}

    def merit(attempt: State) -> tuple[object, ...]:
        verdict = verdicts.get(attempt.get("num"), (False, float("-inf")))
        return *verdict, bool(attempt.get("answer")), bool(attempt.get("references")), is_revision(attempt)

    best = max(reversed(state.get("attempts", [])), key=merit, default={"answer": state.get("current_attempt", "")})
    return {"current_attempt": best.get("answer", ""), "references": list(best.get("references", []))}
