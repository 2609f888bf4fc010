"""The one loop: its wiring and its stop rule.

START → recall → draft → execute_tools → revise → evaluate ──done──→ learn → END
                   ↑                                  │
                   └───────────── reflect ←──failed───┘
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..runtime.steps import Steps
from .isolation import IsolatedGraph
from .nodes import attempt, draft, evaluate, execute_tools, learn, recall, reflect, revise, stop
from .stage import Inline, Logic, accounted
from .state import ReflexionState, State, StopReason, is_last_round

Graph = CompiledStateGraph[Any, Any, Any, Any]


def create_reflexion_graph(
    llm: Any,
    search_tool: Any = None,
    checkpointer: Checkpointer = None,
    *,
    evaluator: Any = None,
    memory: Any = None,
    responder: Any = None,
    tool_executor: Any = None,
    revisor: Any = None,
    should_continue: Any = None,
    actor: Any = None,
    revisor_llm: Any = None,
    reflector_llm: Any = None,
    options: ReflexionOptions | None = None,
) -> Graph:
    """Build the Reflexion graph. Its input is `{"task": ...}` and its result a `ReflexionState`.

    Args:
        llm: Any LangChain chat model.
        search_tool: Switches on research: a tool, retriever, Tavily client or function.
        checkpointer: Makes runs resumable.
        evaluator: Switches on retries: takes an answer, returns a `VerificationResult` or a bool.
        memory: A `Memory`, which keeps lessons across tasks.
        responder: Replaces `draft`. Like the next two, a function from the state to an update.
        tool_executor: Replaces `execute_tools`.
        revisor: Replaces `revise`. Its references are checked like ours.
        should_continue: A further stop rule, from the state to "draft" or END.
        actor: A Runnable, agent or function that writes each attempt in place of `llm`.
        revisor_llm: A stronger model for revisions.
        reflector_llm: A stronger model for lessons.
        options: Prompts, budgets, timeouts and stop rules.
    """
    options = ReflexionOptions() if options is None else options
    searches = search_tool is not None or tool_executor is not None
    verifies, remembers = evaluator is not None, memory is not None
    if not isinstance(options, ReflexionOptions):
        raise ConfigError(f"options must be a ReflexionOptions, not {type(options).__name__}.")
    for is_wrong, advice in (
        (not searches and not verifies, "Pass a search_tool, an evaluator, or both."),
        (actor is not None and searches, "An actor does its own searching: give it the search_tool instead."),
        (actor is not None and responder is not None, "Pass an actor or a responder: both write the attempt."),
        (verifies and not options.redraft, "redraft=False cannot go with an evaluator, whose retry is a new draft."),
        (not searches and (revisor, revisor_llm) != (None, None), "A revisor or revisor_llm needs a search_tool."),
        (revisor is not None and revisor_llm is not None, "Pass a revisor or a revisor_llm: both write revisions."),
        (not verifies and reflector_llm is not None, "A reflector_llm needs an evaluator."),
        (should_continue is not None and not callable(should_continue), "should_continue must be a function."),
    ):
        if is_wrong:
            raise ConfigError(advice)

    end_round = partial(stop.ending_round, rule=partial(_stop_reason, options), should_continue=should_continue)
    stages: dict[str, Logic] = {"recall": recall.recall_logic(memory, options)} if remembers else {}
    if searches:
        stages["draft"] = draft.draft_logic(llm, options) if responder is None else draft.custom_draft_logic(responder)
        stages["execute_tools"] = (
            execute_tools.search_logic(search_tool, options)
            if tool_executor is None
            else execute_tools.custom_search_logic(tool_executor)
        )
        revising = _revising(llm, revisor, revisor_llm, replace(options, early_stop=False) if verifies else options)
        stages["revise"] = stop.leaving_verdict_open(revising) if verifies else end_round(revising)
        if not options.redraft:
            stages["revise"] = stop.beginning_next_round(stages["revise"])
    elif actor is not None:
        stages["draft"] = attempt.actor_logic(actor, options)
    else:
        stages["draft"] = (
            attempt.attempt_logic(llm, options) if responder is None else attempt.custom_attempt_logic(responder)
        )
    if verifies:
        stages["evaluate"] = end_round(evaluate.evaluate_logic(evaluator, options))
    forward = list(stages)
    if verifies:
        stages["reflect"] = reflect.reflect_logic(llm if reflector_llm is None else reflector_llm, options, remembers)
    if remembers:
        stages["learn"] = learn.learn_logic(memory)

    builder = StateGraph(ReflexionState)
    for name, logic in stages.items():
        builder.add_node(name, Inline(name, partial(accounted, name, logic)))  # type: ignore[type-var]
    for source, target in pairwise([START, *forward]):
        builder.add_edge(source, target)
    again, done = "draft" if options.redraft else "execute_tools", "learn" if remembers else END
    if verifies:
        _fork(builder, "evaluate", partial(_needs_lesson, remembers), "reflect", done)
    _fork(builder, "reflect" if verifies else "revise", lambda state: not state.get("stop_reason"), again, done)
    if remembers:
        builder.add_edge("learn", END)
    graph = builder.compile(checkpointer, name="reflexion")
    graph.__class__ = IsolatedGraph  # `compile` offers no way to choose the class.
    return graph


def _stop_reason(options: ReflexionOptions, state: State) -> StopReason | None:
    """Why the run ends after this round, if it does. `revise` proposes `unparseable` and `stalled`."""
    verdicts, usage = state.get("evaluations"), state.get("usage", {})
    if verdicts and verdicts[-1]["passed"]:
        return "passed"
    if state.get("success_achieved") and not verdicts:
        return "complete"
    if state.get("stop_reason") == "unparseable":
        return "unparseable"
    if is_last_round(state):
        return "max_iterations"
    if state.get("stop_reason") == "stalled":
        return "stalled"
    if options.token_budget and usage["input_tokens"] + usage["output_tokens"] >= options.token_budget:
        return "budget"
    return None


def _needs_lesson(remembers: bool, state: State) -> bool:
    """A failure is worth a lesson if a retry will read it or a memory can keep it."""
    failed = bool(state.get("evaluations")) and not state["evaluations"][-1]["passed"]
    return failed and (remembers or not state.get("stop_reason"))


def _revising(llm: Any, revisor: Any, revisor_llm: Any, options: ReflexionOptions) -> Logic:
    if revisor is not None:
        return revise.custom_revise_logic(revisor, options)
    logic = revise.revise_logic(llm if revisor_llm is None else revisor_llm, options)
    if revisor_llm is not None and options.revisor_llm_for == "last":
        return revise.last_by(logic, revise.revise_logic(llm, options))
    return logic


def _fork(builder: StateGraph[Any], source: str, condition: Callable[[State], bool], yes: str, no: str) -> None:
    def route(state: State) -> Steps[str]:
        yield from ()  # Steps that wait for nothing: a plain function would take a thread in an async run.
        return yes if condition(state) else no

    builder.add_conditional_edges(source, Inline("route", route), [yes, no])
