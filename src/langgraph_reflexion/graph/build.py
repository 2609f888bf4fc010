"""From `create_reflexion_graph`'s arguments to the stages that `wiring` joins."""

from dataclasses import replace
from functools import partial

from langgraph.graph import StateGraph
from langgraph.types import Checkpointer

from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..core.protocols import Actor, ChatModel, Evaluator, Judge, Node, Ranker, SearchTool, StopRule
from ..grounding.checking import Checker
from ..learning.learner import Learner, MemorySource
from ..learning.simple import SimpleMemory
from ..models.model import Model
from .entry import starting_clean
from .internals import Graph
from .nodes import attempt, draft, evaluate, execute_tools
from .nodes.revise import Revisor
from .nodes.round_end import ending_round
from .research.writers import StrongerLastWriter, UsersWriter, Writer, writer_for
from .stage import Logic, of_state
from .state import ReflexionState
from .users_nodes import users_logic
from .wiring import wire


def create_reflexion_graph(
    llm: ChatModel | None,
    search_tool: SearchTool | None = None,
    checkpointer: Checkpointer = None,
    *,
    evaluator: Evaluator | None = None,
    memory: "MemorySource | SimpleMemory | None" = None,
    responder: Node | None = None,
    tool_executor: Node | None = None,
    revisor: Node | None = None,
    should_continue: StopRule | None = None,
    actor: Actor | None = None,
    revisor_llm: ChatModel | None = None,
    reflector_llm: ChatModel | None = None,
    ranker: Ranker | None = None,
    judge: Judge | None = None,
    state_schema: type[ReflexionState] | None = None,
    context_schema: type | None = None,
    options: ReflexionOptions | None = None,
) -> Graph:
    """Build the Reflexion graph. Its input is `{"task": ...}` or `{"messages": ...}`, and its result a `ReflexionState`.

    Args:
        llm: Any LangChain chat model. It may be None if your own parts do all the writing.
        search_tool: Switches on research: a tool, retriever, Tavily client or function, or a list of them.
        checkpointer: Makes runs resumable, and keeps a thread's conversation.
        evaluator: Switches on retries: takes an answer, returns a `VerificationResult` or a bool.
        memory: A `Memory`, which keeps lessons and examples across tasks, or a function from the `Runtime` to one.
        responder: Replaces `draft`. Like the next two, a function from the state to an update.
        tool_executor: Replaces `execute_tools`.
        revisor: Replaces `revise`. Its references are checked like ours.
        should_continue: A further stop rule, from the state to "draft" or END.
        actor: A Runnable, agent or function that writes each attempt in place of `llm`.
        revisor_llm: A stronger model for revisions.
        reflector_llm: A stronger model for lessons.
        ranker: Orders the sources: a function `(query, texts) -> scores`, a cross-encoder or a document compressor.
        judge: Checks each claim against what it cites: a function `(claim, sources)`, such as `load_judge()`, or a model.
        state_schema: A subclass of `ReflexionState` with keys of your own. A new task leaves those as they are.
        context_schema: The type of LangGraph's run-time `context`.
        options: Prompts, budgets, timeouts and stop rules.
    """
    options, schema = ReflexionOptions() if options is None else options, state_schema or ReflexionState
    researches, verifies = search_tool is not None or tool_executor is not None, evaluator is not None
    keys = (
        getattr(schema, "__annotations__", {}).keys()
        if isinstance(schema, type) and issubclass(schema, dict)
        else set()
    )
    if not isinstance(options, ReflexionOptions):
        raise ConfigError(f"options must be a ReflexionOptions, not {type(options).__name__}.")
    for is_wrong, advice in (
        (not researches and not verifies, "Pass a search_tool, an evaluator, or both."),
        (actor is not None and researches, "An actor does its own searching: give it the search_tool instead."),
        (actor is not None and responder is not None, "Pass an actor or a responder: both write the attempt."),
        (verifies and not options.redraft, "redraft=False cannot go with an evaluator, whose retry is a new draft."),
        (not researches and (revisor, revisor_llm) != (None, None), "A revisor or revisor_llm needs a search_tool."),
        (revisor is not None and revisor_llm is not None, "Pass a revisor or a revisor_llm: both write revisions."),
        (not researches and (ranker, judge) != (None, None), "A ranker or a judge needs a search_tool."),
        (
            not researches and (options.answer != "brief" or options.stream_answer),
            "answer and stream_answer need a search_tool.",
        ),
        (ranker is not None and revisor is not None, "With your own revisor, pass the ranker to create_revisor."),
        (not verifies and reflector_llm is not None, "A reflector_llm needs an evaluator."),
        (should_continue is not None and not callable(should_continue), "should_continue must be a function."),
        (not ReflexionState.__annotations__.keys() <= keys, "state_schema must be a subclass of ReflexionState."),
    ):
        if is_wrong:
            raise ConfigError(advice)

    def model(own: ChatModel | None = None) -> Model:
        """A role's own model has its own profile: the one in the options is `llm`'s."""
        return Model(llm, options) if own is None or own is llm else Model(own, replace(options, profile=None))

    def room() -> int:
        return execute_tools.room_of(None if llm is None and revisor_llm is None else model(revisor_llm), options)

    users = partial(users_logic, keys=keys)
    stages: dict[str, Logic] = {}
    reflector = None if not verifies or (llm is None and reflector_llm is None) else model(reflector_llm)
    learner = Learner(memory, options, reflector)
    standing = partial(attempt.instructions, "" if researches else options.prompts.solve)
    if memory is not None:
        stages["recall"] = of_state(lambda state: learner.before(state, researches))

    if responder is not None:
        checked = draft.custom_draft_logic if researches else attempt.custom_attempt_logic
        stages["draft"] = checked(users("responder", responder))
    elif actor is not None:
        stages["draft"] = attempt.actor_logic(actor, options)
    else:
        stages["draft"] = (draft.draft_logic if researches else attempt.attempt_logic)(model(), options)

    if tool_executor is not None:
        stages["execute_tools"] = execute_tools.custom_search_logic(users("tool_executor", tool_executor))
    elif search_tool is not None:
        stages["execute_tools"] = execute_tools.search_logic(search_tool, options, room, ranker)

    revising = replace(options, early_stop=False) if verifies else options  # Then only the evaluator declares success.
    if revisor is not None:
        writer: Writer = UsersWriter(users("revisor", revisor), revising.early_stop)
        stages["revise"] = Revisor(writer, None, revising, None, Checker(judge), room).revise
    elif researches:
        strong_writes_last = revisor_llm is not None and options.revisor_llm_for == "last"
        reader = model() if strong_writes_last else model(revisor_llm)
        writer = writer_for(reader, options)
        if strong_writes_last:
            writer = StrongerLastWriter(writer, writer_for(model(revisor_llm), options), revising.early_stop)
        stages["revise"] = Revisor(writer, reader, revising, ranker, Checker(judge), room).revise

    if evaluator is None:
        stages["revise"] = ending_round(stages["revise"], options, should_continue)
    else:
        stages["evaluate"] = ending_round(evaluate.evaluate_logic(evaluator, options), revising, should_continue)
        stages["reflect"] = of_state(lambda state: learner.after_failure(state, standing(state)))
    if memory is not None:
        stages["learn"] = of_state(lambda state: learner.after(state, standing(state)))

    builder = StateGraph(schema, context_schema)
    wire(builder, stages, options.redraft)
    return starting_clean(builder.compile(checkpointer, name="reflexion"))
