"""The graph's stages, hung on the hooks of LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import ExtendedModelResponse, OmitFromInput, PrivateStateAttr
from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import Runnable
from langgraph.constants import TAG_NOSTREAM
from langgraph.runtime import Runtime
from langgraph.types import Command
from typing_extensions import TypedDict

from ..core import limits
from ..core.errors import ConfigError, check_count
from ..core.labels import check_label
from ..core.options import ReflexionOptions
from ..core.protocols import ChatModel, Evaluator
from ..core.records import Attempt, Evaluation, ShownExample, ShownLesson, ToolUse
from ..core.run import best_answer, next_num, start_of
from ..core.stop import stop_reason
from ..graph.nodes.attempt import as_answer
from ..graph.nodes.evaluate import evaluate_logic
from ..graph.stage import Logic, accounted, of_state
from ..graph.state import State, applied, merged
from ..graph.tracing import labelling_calls
from ..learning.guidance import examples_as_text, examples_as_turns, examples_for, guidance, ruled_out
from ..learning.learner import Learner, MemorySource
from ..models.budget import Budget
from ..models.model import Model
from ..models.profiles import profile_of
from ..models.wrappers import unwrapped
from ..runtime import ledger
from ..runtime.steps import Steps, run_async, run_sync
from . import history

_INSTRUCTION_CHARS = 20_000


class ReflexionSummary(TypedDict):
    """The result's `reflexion` key."""

    run_id: str
    """What `memory.feedback` takes."""
    passed: bool | None
    """None if there is no evaluator."""
    attempts: int
    evaluations: list[Evaluation]
    lessons_used: list[ShownLesson]
    examples_used: list[ShownExample]
    warnings: list[str]


class _Turn(TypedDict):
    """One turn of a thread, as far as it has got."""

    run: State
    task_at: str
    """The id of the user's message."""
    retry_at: str
    """The id of the last message before the present attempt."""
    instructions: str
    calls: dict[str, list[ToolUse]]
    """The present attempt's, gathered as it goes: a summary may take their place in the history."""
    best: list[Any]
    """The final messages and the structured response of the best failed attempt."""


class _State(AgentState[Any]):
    reflexion: NotRequired[Annotated[ReflexionSummary | None, OmitFromInput]]
    reflexion_turn: NotRequired[Annotated[_Turn | None, PrivateStateAttr]]


class ReflexionMiddleware(AgentMiddleware[_State, Any, Any]):
    """Has an agent recall before it runs, retry until its answer passes, and learn.

    Lessons, examples and feedback go into the model's request, never into the thread. A failed answer is taken out of
    the thread; the tool calls behind it stay.

    Args:
        evaluator: Judges the final answer. Its `state` has the agent's `messages` and `structured_response` too. With
            none, a run is recorded and waits for `memory.feedback`.
        memory: A `Memory`, or a function from the `Runtime` to one.
        max_attempts: The most answers for one turn.
        reflector_llm: Writes a lesson on a failure. With none, the evaluator's own words serve.
        task_type: The kind of task that this agent does, which groups its lessons and examples.
        options: Budgets, and what a retry sees.
    """

    state_schema = _State

    def __init__(
        self,
        evaluator: Evaluator | None = None,
        *,
        memory: "MemorySource | None" = None,
        max_attempts: int = 3,
        reflector_llm: ChatModel | None = None,
        task_type: str | None = None,
        options: ReflexionOptions | None = None,
    ) -> None:
        super().__init__()
        if evaluator is None and memory is None:
            raise ConfigError("Pass an evaluator, a memory, or both.")
        if not isinstance(options, ReflexionOptions | None):
            raise ConfigError(f"options must be a ReflexionOptions, not {type(options).__name__}.")
        self._options, self._remembers = options or ReflexionOptions(), memory is not None
        self._start = {
            "max_iterations": check_count("max_attempts", max_attempts),
            "task_type": check_label("task_type", task_type),
        }
        self._evaluate = None if evaluator is None else evaluate_logic(evaluator, self._options)
        if isinstance(reflector_llm, Runnable):  # Its words are no part of the agent's answer.
            reflector_llm = reflector_llm.with_config(tags=[TAG_NOSTREAM])
        reflector = None if reflector_llm is None else Model(reflector_llm, replace(self._options, profile=None))
        self._learner = Learner(memory, self._options, reflector)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return run_sync(self._begin(state))

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await run_async(self._begin(state))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        advised, warnings = self._advised(request)
        with labelling_calls(_run_id_of(request.state)):
            return self._noted(request, handler(advised), warnings)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        advised, warnings = self._advised(request)
        with labelling_calls(_run_id_of(request.state)):
            return self._noted(request, await handler(advised), warnings)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return run_sync(self._end_attempt(state))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await run_async(self._end_attempt(state))

    def _begin(self, state: _State) -> Steps[dict[str, Any]]:
        asked = next((m for m in reversed(state["messages"]) if isinstance(m, HumanMessage)), None)
        if asked is None:
            return {"reflexion": None, "reflexion_turn": None}
        run = merged(start_of({**self._start, "task": asked.text.strip()[: limits.TASK_CHARS] or "(no text)"}))
        if self._remembers:
            run = yield from _stage("recall", of_state(self._learner.before), run)
        marks = {"task_at": asked.id, "retry_at": state["messages"][-1].id}
        return {
            "reflexion": _summary(run),
            "reflexion_turn": {"run": run, **marks, "instructions": "", "calls": {}, "best": []},
        }

    def _advised(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], list[str]]:
        if (turn := _turn_of(request.state)) is None:
            return request, []
        run, messages, profile = turn["run"], request.messages, profile_of(unwrapped(request.model), self._options)
        with ledger.opened("draft") as account:
            budget = Budget(profile.prompt_tokens // 2)  # The rest is the agent's own, and not ours to trim.
            advice = guidance(
                run, self._options, budget, ruled_out(run, self._options, turn["instructions"], profile.examples)
            )
            if run["attempts"] and turn["retry_at"] != turn["task_at"]:
                messages, advice = (
                    history.with_note(messages, history.place_after(messages, turn["retry_at"]), advice),
                    "",
                )
            # An earlier turn with a bare answer would teach an agent to do without its tools.
            as_turns = not (request.tools or request.response_format)
            turns = cast(list[AnyMessage], examples_as_turns(examples_for(run), budget)) if as_turns else []
            note = "\n\n".join(filter(None, ["" if as_turns else examples_as_text(examples_for(run), budget), advice]))
        messages = history.with_note(messages, history.place_after(messages, turn["task_at"]), note)
        start = next((index for index, message in enumerate(messages) if message.type != "system"), 0)
        return request.override(messages=[*messages[:start], *turns, *messages[start:]]), account.warnings

    def _noted(
        self, request: ModelRequest[Any], response: ModelResponse[Any], warnings: list[str]
    ) -> ExtendedModelResponse[Any]:
        if (turn := _turn_of(request.state)) is None:
            return ExtendedModelResponse(response)
        run = turn["run"]
        spent: dict[str, int] = next(filter(None, (getattr(m, "usage_metadata", None) for m in response.result)), {})
        usage = {key: count + {"llm_calls": 1, **spent}.get(key, 0) for key, count in run["usage"].items()}
        changes = {
            "run": run | {"usage": usage, "warnings": list(dict.fromkeys([*run["warnings"], *warnings]))},
            "instructions": (request.system_prompt or "")[:_INSTRUCTION_CHARS],
            "calls": turn["calls"] | history.calls_in(_since(request.state["messages"], turn)),
        }
        return ExtendedModelResponse(response, Command(update={"reflexion_turn": {**turn, **changes}}))

    def _end_attempt(self, state: _State) -> Steps[dict[str, Any]]:
        if (turn := _turn_of(state)) is None or not (own := _since(state["messages"], turn)):
            return {}
        structured, instructions = state.get("structured_response"), turn["instructions"]
        final = history.final_answer(own, structured is not None)
        calls = turn["calls"] | history.calls_in(own[: len(own) - len(final)])
        run = _with_attempt(turn["run"], as_answer(own[-1] if structured is None else structured), calls)
        goes_on = False
        if self._evaluate is not None:
            view = cast(State, {key: value for key, value in state.items() if key != "reflexion_turn"})
            run = applied(
                run,
                (yield from accounted("evaluate", self._evaluate, view | run | {"structured_response": structured})),
            )
            run["success_achieved"], goes_on = run["evaluations"][-1]["passed"], not stop_reason(run, self._options)
            if not run["success_achieved"] and (goes_on or self._remembers):
                run = yield from _stage(
                    "reflect", of_state(lambda x: self._learner.after_failure(x, instructions)), run
                )
        is_best = best_answer(run)["current_attempt"] == run["current_attempt"]
        best, removal = [final, structured] if is_best else turn["best"], [RemoveMessage(m.id) for m in final if m.id]
        if goes_on:
            retry_at = own[-len(final) - 1].id if len(own) > len(final) else turn["retry_at"]
            again = {**turn, "run": run, "retry_at": retry_at, "calls": {}, "best": best}
            return {"reflexion": _summary(run), "reflexion_turn": again, "messages": removal, "jump_to": "model"}
        update: dict[str, Any] = {}
        if not is_best and best[0]:
            run, update = merged(run, best_answer(run)), {"messages": [*removal, *best[0]]}
            update |= {} if best[1] is None else {"structured_response": best[1]}
        if self._remembers:
            run = yield from _stage("learn", of_state(lambda x: self._learner.after(x, instructions)), run)
        return update | {"reflexion": _summary(run), "reflexion_turn": None}


def _turn_of(state: Mapping[str, Any]) -> _Turn | None:
    return state.get("reflexion_turn")


def _run_id_of(state: Mapping[str, Any]) -> str | None:
    turn = _turn_of(state)
    return turn["run"]["run_id"] if turn else None


def _since(messages: list[AnyMessage], turn: _Turn) -> list[AnyMessage]:
    return messages[history.place_after(messages, turn["retry_at"]) :]


def _stage(name: str, logic: Logic, run: State) -> Steps[State]:
    return applied(run, (yield from accounted(name, logic, run)))


def _with_attempt(run: State, answer: str, calls: dict[str, list[ToolUse]]) -> State:
    """A retry that made no call rests on those of the attempt before it."""
    steps = [step for made in calls.values() for step in made] or (
        run["attempts"][-1]["trajectory"] if run["attempts"] else []
    )
    attempt = Attempt(num=next_num(run), answer=answer, search_queries=[], trajectory=steps)
    return applied(run, {"attempts": [attempt], "current_attempt": answer, "iteration": attempt["num"]})


def _summary(run: State) -> ReflexionSummary:
    return ReflexionSummary(
        run_id=run["run_id"],
        passed=run["success_achieved"] if run["evaluations"] else None,
        attempts=len(run["attempts"]),
        evaluations=run["evaluations"],
        lessons_used=run["lessons_used"],
        examples_used=run["examples_used"],
        warnings=run["warnings"],
    )
