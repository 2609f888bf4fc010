"""One task, from its row to its result. The same code runs in this process and on a cluster."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from ..core.errors import RunError, describe
from ..core.options import ReflexionOptions
from ..core.protocols import ChatModel, Evaluator, SearchTool
from ..core.records import Run
from ..core.run import USAGE_KEYS, best_answer, is_revision
from ..core.secrets import redact_all
from ..evaluators.base import as_check
from ..graph.build import create_reflexion_graph
from ..graph.internals import Graph
from ..graph.runner import run_steps
from ..learning.memory import Memory
from ..memory.checkpoints import open_checkpointer
from ..runtime.steps import Call, Steps
from .tasks import Task

Row = dict[str, Any]
ModelSource = ChatModel | str | Callable[[], ChatModel]
"""A chat model, its name for `load_model`, or a function that makes it."""
PerTask = Callable[[Task], Evaluator | None]


def resolve_model(llm: Any) -> Any:
    """A chat model, from itself, its name, or a function that makes it."""
    if isinstance(llm, str):
        from ..models.choose import load_model

        return load_model(llm)
    return llm() if callable(llm) and not hasattr(llm, "invoke") else llm


@dataclass(frozen=True)
class Worker:
    llm: Any
    search_tool: SearchTool | None = None
    check: PerTask = Task.checker
    grade: PerTask = Task.grader
    memory: Memory | None = None
    checkpoints: str | None = None
    options: ReflexionOptions = field(default_factory=ReflexionOptions)
    rounds: int = 3
    arm: str = ""

    def key(self, task: Task) -> str:
        """Names one task in one arm. An edited row gets a new key, and so runs again."""
        return hashlib.sha256(json.dumps([self.arm, asdict(task)], default=str).encode()).hexdigest()[:20]

    def graph(self, task: Task) -> Graph:
        saver = _checkpointer(self.checkpoints) if self.checkpoints else None
        return create_reflexion_graph(
            self.llm, self.search_tool, saver, evaluator=self.check(task), memory=self.memory, options=self.options
        )

    def run(self, task: Task, batch: str) -> Steps[Row]:
        """Never raises: a task that fails has the cause under `error`."""
        run_id, started = f"{batch}-{self.key(task)}", time.perf_counter()
        given = {"task": task.task, "max_iterations": self.rounds, "task_type": task.task_type, "tags": task.tags}
        state: Any = {}
        try:
            graph = self.graph(task)
            state = yield from run_steps(graph, {**given, "run_id": run_id}, run_id, None)
            seconds = time.perf_counter() - started
            if self.checkpoints:
                yield Call(lambda: graph.checkpointer.delete_thread(run_id))  # type: ignore[union-attr]
            return self.row(task, state, seconds, (yield from self._grades(task, state)))
        except Exception as error:
            state = state or (error.state if isinstance(error, RunError) else {})
            return self.row(task, state, time.perf_counter() - started, [], describe(error))

    def _grades(self, task: Task, state: Run) -> Steps[list[bool]]:
        """Whether the answer would have been right, had the run ended after each round."""
        attempts, verdicts, grader = state["attempts"], state["evaluations"], self.grade(task)
        ends = [v["num"] for v in verdicts] or [a["num"] for a in attempts if is_revision(a)] or [len(attempts)]
        if grader is None:
            return [verdict["passed"] for verdict in verdicts]
        graded: dict[str, bool] = {}
        grades = []
        for end in ends:
            best = best_answer({"attempts": attempts[:end], "evaluations": verdicts})
            if (answer := best["current_attempt"]) not in graded:
                graded[answer] = (yield from as_check(grader)(answer, state | best)).ok
            grades.append(graded[answer])
        return grades

    def row(
        self, task: Task, state: Mapping[str, Any], seconds: float, grades: list[bool], error: str | None = None
    ) -> Row:
        verdicts = {verdict["num"]: verdict for verdict in state.get("evaluations", [])}
        row = {
            "id": task.id,
            **({"arm": self.arm} if self.arm else {}),
            "task": task.task,
            "task_type": task.task_type,
            "answer": state.get("current_attempt", ""),
            "references": state.get("references", []),
            "passed": bool(state.get("success_achieved")),
            "correct": grades[-1] if grades else None,
            "correct_by_attempt": grades,
            "stop_reason": state.get("stop_reason"),
            "attempts": [{"answer": a["answer"], **verdicts.get(a["num"], {})} for a in state.get("attempts", [])],
            **{key: [lesson["text"] for lesson in state.get(key, [])] for key in ("lessons_used", "lessons_learned")},
            "usage": state.get("usage") or dict.fromkeys(USAGE_KEYS, 0),
            "seconds": round(seconds, 3),
            "warnings": state.get("warnings", []),
            "error": error,
            "key": self.key(task),
        }
        return redact_all(row)  # type: ignore[no-any-return]


_checkpointer = cache(open_checkpointer)
