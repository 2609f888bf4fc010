"""One task, from its row to its result. The same code runs in this process and on a cluster."""

import hashlib
import json
import pkgutil
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..core.errors import ConfigError, RunError, describe
from ..core.options import ReflexionOptions
from ..core.protocols import Actor, ChatModel, Evaluator, Judge, Ranker, SearchTool
from ..core.records import Run, VerificationResult
from ..core.run import USAGE_KEYS, best_answer, is_revision
from ..core.secrets import redact_all
from ..core.text import shorten
from ..evaluators.base import BuiltIn, all_of, as_check
from ..graph.build import create_reflexion_graph
from ..graph.internals import Graph
from ..graph.runner import run_steps
from ..learning.memory import Memory
from ..memory.checkpoints import open_checkpointer
from ..runtime.steps import Call, Steps, call
from .tasks import Task

if TYPE_CHECKING:
    from ..middleware.turns import Turns
    from .agents import MakeAgent

Row = dict[str, Any]
ModelSource = ChatModel | str | Callable[[], ChatModel]
"""A chat model, its name for `load_model`, or a function that makes it."""
PerTask = Callable[[Task], Evaluator | None]
Feedback = Literal["verdict", "correction"]


def resolve_model(llm: Any) -> Any:
    """A chat model, from itself, its name, or a function that makes it."""
    if isinstance(llm, str):
        from ..models.choose import load_model

        return load_model(llm)
    return llm() if callable(llm) and not hasattr(llm, "invoke") else llm


def resolve_actor(actor: Actor | str | None) -> Actor | None:
    """An actor, from itself or from `module:name`."""
    return _named(actor, "actor") if isinstance(actor, str) else actor


def _named(name: str, role: str) -> Any:
    """What `module:name` names. The module may be in the working directory."""
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise ConfigError(f"Cannot load the {role} {name!r}. Name it as module:name. {describe(error)}") from error


class _BareVerdict(BuiltIn):
    """A grader as the loop's check. It tells nothing but pass or fail."""

    def __init__(self, grader: Evaluator) -> None:
        self._check = as_check(grader)

    def check(self, answer: str, state: Run) -> Steps[VerificationResult]:
        passed = (yield from self._check(answer, state)).ok
        return VerificationResult(passed, "" if passed else "Wrong.", kind="verdict")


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
    actor: Actor | str | None = None
    feedback: Feedback | None = None
    ranker: Ranker | None = None
    judge: Judge | None = None
    agent: "MakeAgent | str | None" = None

    def resolved(self) -> "Worker":
        agent = _named(self.agent, "agent") if isinstance(self.agent, str) else self.agent
        if agent is not None and (not callable(agent) or hasattr(agent, "invoke")):
            raise ConfigError("agent must be a function that takes a list of middleware and builds the agent with it.")
        return replace(self, llm=resolve_model(self.llm), actor=resolve_actor(self.actor), agent=agent)

    def evaluator(self, task: Task) -> Evaluator | None:
        own, grader = self.check(task), self.feedback and self.grade(task)
        return own if not grader else all_of(own, _BareVerdict(grader)) if own else _BareVerdict(grader)

    def key(self, task: Task) -> str:
        """Names one task in one arm. An edited row gets a new key, and so runs again."""
        return hashlib.sha256(json.dumps([self.arm, asdict(task)], default=str).encode()).hexdigest()[:20]

    def graph(self, task: Task) -> Graph:
        saver = _checkpointer(self.checkpoints) if self.checkpoints else None
        return create_reflexion_graph(
            self.llm,
            self.search_tool,
            saver,
            evaluator=self.evaluator(task),
            memory=self.memory,
            options=self.options,
            actor=resolve_actor(self.actor),
            ranker=self.ranker,
            judge=self.judge,
        )

    def try_parts(self, task: Task) -> None:
        """Raises `ConfigError` if the parts do not go together."""
        if self.agent is None:
            self.graph(task)
        else:
            self._turns(task)

    def run(self, task: Task, batch: str) -> Steps[Row]:
        """Never raises: a task that fails has the cause under `error`."""
        run_id, started = f"{batch}-{self.key(task)}", time.perf_counter()
        state: Any = {}
        try:
            state = yield from self._attempts(task, run_id)
            seconds = time.perf_counter() - started
            if self.feedback == "correction" and self.memory and not state["success_achieved"]:
                yield call(self.memory.feedback, run_id, passed=False, correction=task.expected)
            if self.checkpoints:
                yield Call(partial(_checkpointer(self.checkpoints).delete_thread, run_id))
            if not state["sources"] and (failure := state.get("progress", {}).get("search_failure")):
                return self.row(task, state, seconds, [], f"Every search failed: {failure}")
            return self.row(task, state, seconds, (yield from self._grades(task, state)))
        except Exception as error:
            state = state or (error.state if isinstance(error, RunError) else {})
            return self.row(task, state, time.perf_counter() - started, [], describe(error))

    def _attempts(self, task: Task, run_id: str) -> Steps[Run]:
        if self.agent is None:
            given = {"task": task.task, "max_iterations": self.rounds, "task_type": task.task_type, "tags": task.tags}
            return (yield from run_steps(self.graph(task), {**given, "run_id": run_id}, run_id, None))
        from .agents import run_agent

        make_agent = _named(self.agent, "agent") if isinstance(self.agent, str) else self.agent
        return (yield from run_agent(make_agent, self._turns(task), task.task, run_id))

    def _turns(self, task: Task) -> "Turns":
        from ..middleware.turns import turns_for  # It needs the extra `agents`.

        return turns_for(self.evaluator(task), self.memory, self.rounds, self.llm, task.task_type, self.options)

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
            **({"run_id": state.get("run_id")} if self.memory else {}),
            "task_type": task.task_type,
            "answer": state.get("current_attempt", ""),
            "references": state.get("references", []),
            **{key: state[key] for key in ("claims", "short_answer", "structured_response") if state.get(key)},
            "passed": bool(state.get("success_achieved")),
            "correct": grades[-1] if grades else None,
            "correct_by_attempt": grades,
            "stop_reason": state.get("stop_reason"),
            "attempts": [{"answer": a["answer"], **verdicts.get(a["num"], {})} for a in state.get("attempts", [])],
            **{key: [lesson["text"] for lesson in state.get(key, [])] for key in ("lessons_used", "lessons_learned")},
            **({"examples_used": _examples(state)} if self.memory else {}),
            "usage": state.get("usage") or dict.fromkeys(USAGE_KEYS, 0),
            "seconds": round(seconds, 3),
            "warnings": state.get("warnings", []),
            "error": error,
            "key": self.key(task),
        }
        return redact_all(row)  # type: ignore[no-any-return]


def _examples(state: Mapping[str, Any]) -> list[dict[str, str]]:
    """Shortened: each row would otherwise repeat several others."""
    return [{key: shorten(x[key], 200) for key in ("task", "answer")} for x in state.get("examples_used", [])]


_checkpointer = cache(open_checkpointer)
