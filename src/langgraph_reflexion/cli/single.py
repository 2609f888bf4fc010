"""`ask` and `solve`: one task."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..core.errors import ConfigError
from ..core.secrets import redact_all
from . import flags
from .terminal import note, say, say_json


def ask(
    question: Annotated[str, Argument()],
    docs: flags.Docs = None,
    search: flags.Search = None,
    model: flags.Model = None,
    max_iterations: flags.Iterations = 3,
    thread: flags.Thread = None,
    memory: flags.Store = None,
    namespace: flags.Namespace = "default",
    task_type: flags.TaskType = None,
    json: flags.Json = False,
) -> None:
    """Answer a question from documents or the web, with references that were retrieved."""
    if not docs and not search:
        raise ConfigError("Say where to search: --docs PATH, --search tavily or --search duckduckgo.")
    given = {"task": question, "max_iterations": max_iterations, "task_type": task_type}
    state = _run(
        given, model, thread, search_tool=flags.search_tool(docs, search), memory=flags.open_memory(memory, namespace)
    )
    if json:
        _say_state(state)
    else:
        say(state["current_attempt"] or "The model gave no readable answer.")
        if state["references"]:
            say("\n".join(["\nSources:", *state["references"]]))
        elif state["sources"]:
            places = dict.fromkeys(source["url"] or source["title"] for source in state["sources"])
            say("\n".join(["\nThe answer cites no source. Consulted:", *list(places)[:5]]))
    raise Exit(0 if state["current_attempt"] and state["sources"] else 1)


def solve(
    task: Annotated[str, Argument()],
    tests: Annotated[Path | None, Option(metavar="FILE", help="Python tests that the answer's code must pass.")] = None,
    check: Annotated[
        str | None,
        Option(metavar="COMMAND", help="A program that must exit with 0. It gets the answer on stdin, and as {file}."),
    ] = None,
    suffix: Annotated[
        str, Option(metavar=".EXT", help="With --check: the answer is code, in a file with this ending.")
    ] = "",
    match: Annotated[str | None, Option(metavar="REGEX", help="A pattern that must be found in the answer.")] = None,
    rule: Annotated[str | None, Option(metavar="TEXT", help="With --match: the feedback, in words.")] = None,
    retry: Annotated[
        str, Option(metavar="MODE", help="resample, feedback, last_attempt or reflection.")
    ] = "reflection",
    model: flags.Model = None,
    max_iterations: flags.Iterations = 3,
    thread: flags.Thread = None,
    memory: flags.Store = None,
    namespace: flags.Namespace = "default",
    task_type: flags.TaskType = None,
    json: flags.Json = False,
) -> None:
    """Attempt a task until its checks pass. Exits with 1 if no attempt does."""
    from ..core.files import read_text
    from ..core.options import ReflexionOptions
    from ..evaluators import Command, Evaluator, Matches, PythonTests, all_of

    checks: list[Evaluator] = [Matches(match, rule)] if match else []
    if check:
        try:
            checks.append(Command(shlex.split(check), suffix=suffix))
        except ValueError as error:
            raise ConfigError(f"--check: {error}") from error
    if tests:
        checks.append(PythonTests(read_text(tests)))
    if not checks:
        raise ConfigError("Say how to check the answer: --tests FILE, --check COMMAND or --match REGEX.")
    given = {"task": task, "max_iterations": max_iterations, "task_type": task_type}
    options = ReflexionOptions(retry=retry)  # type: ignore[arg-type]
    state = _run(
        given, model, thread, evaluator=all_of(*checks), options=options, memory=flags.open_memory(memory, namespace)
    )
    if json:
        _say_state(state)
    else:
        say(state["current_attempt"])
    if not state["success_achieved"]:
        note("No attempt passed; that was the best.")
        raise Exit(1)


def _run(given: dict[str, Any], model: str | None, thread: str | None, **parts: Any) -> Any:
    from ..core.run import start_of
    from ..graph.build import create_reflexion_graph
    from ..graph.runner import run_steps
    from ..memory.checkpoints import DEFAULT_PATH, open_checkpointer
    from ..models.choose import load_model
    from ..runtime.steps import run_sync
    from .progress import LiveProgress

    start_of(given)  # Bad input should not have to wait for a model to load.
    graph = create_reflexion_graph(
        load_model(model), checkpointer=open_checkpointer(DEFAULT_PATH) if thread else None, **parts
    )
    progress = LiveProgress()
    try:
        state = run_sync(run_steps(graph, given, thread or "default", {"callbacks": [progress]}))
    except KeyboardInterrupt:
        progress.stop()
        note("Interrupted. " + ("Run the same command to resume." if thread else "With --thread, a run can resume."))
        raise Exit(130) from None
    finally:
        progress.stop()
    usage = state["usage"]
    tokens = usage["input_tokens"] + usage["output_tokens"]
    note(
        f"Stopped: {state['stop_reason']}. {usage['llm_calls']} model calls, {usage['searches']} searches, {tokens:,} tokens."
    )
    if parts.get("memory") is not None:
        note(f"Run id, for `reflexion feedback`: {state['run_id']}")
    return state


def _say_state(state: dict[str, Any]) -> None:
    say_json(redact_all({"answer": state["current_attempt"], **{k: v for k, v in state.items() if k != "messages"}}))
