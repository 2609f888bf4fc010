"""`ask` and `solve`: one task."""

import hashlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..core.errors import ConfigError
from ..core.records import Run
from ..core.secrets import redact_all
from . import flags
from .parts import Searching, open_memory
from .terminal import note, say, say_json


def ask(
    question: Annotated[str | None, Argument(help="With --chat, it can be left out.")] = None,
    docs: flags.Docs = None,
    search: flags.Search = None,
    include: flags.Include = None,
    encoding: flags.Encoding = None,
    model: flags.Model = None,
    max_iterations: flags.Iterations = 3,
    thread: flags.Thread = None,
    memory: flags.Store = None,
    namespace: flags.Namespace = "default",
    task_type: flags.TaskType = None,
    long: Annotated[bool, Option("--long", help="Write about 250 words.")] = False,
    short: Annotated[bool, Option("--short", help="Give the bare name, number or yes, and the facts for it.")] = False,
    chat: Annotated[bool, Option("--chat", help="Go on with follow-ups from standard input.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the answers as one web page.")] = None,
    json: flags.Json = False,
) -> None:
    """Answer a question from documents or the web, with references that were retrieved."""
    from ..core.options import ReflexionOptions
    from ..core.run import start_of
    from ..grounding.page import render_page
    from .answers import say_answer

    if not (searching := Searching(docs, search, include, encoding)):
        raise ConfigError("Say where to search: --docs PATH, --search tavily or --search duckduckgo.")
    if long and short:
        raise ConfigError("Choose --long or --short.")
    if html and html.is_dir():
        raise ConfigError(f"--html takes a file, and {html} is a folder.")
    given: dict[str, Any] = {"task": question, "max_iterations": max_iterations, "task_type": task_type}
    if question is not None or not chat:
        start_of(given)  # Bad input should not have to wait for an index or a model.
    options = ReflexionOptions(answer="long" if long else "short" if short else "brief", stream_answer=True)
    store, is_good = open_memory(memory, namespace, recalls=True), True
    graph = _graph(model, thread, memory=store, options=options, **searching.parts())
    settings = {"--docs or --search": str(searching), "--long": long, "--short": short}
    turns: list[Any] = []
    answered: list[Run] = []
    for asked in _questions(question) if chat else [question]:
        history = {"messages": [*turns, ("user", asked)]} if chat else {}
        state = _run(graph, given | {"task": asked} | history, thread, settings, store)
        _say_state(state) if json else say_answer(state)
        answered.append(state)
        if html:
            html.parent.mkdir(parents=True, exist_ok=True)
            html.write_text(render_page(*answered), "utf-8", "replace")
        turns, is_good = state["messages"], bool(state["current_attempt"] and state["sources"])
    raise Exit(0 if is_good else 1)


def _questions(first: str | None) -> Iterator[str]:
    yield from filter(None, [first])
    while True:
        if sys.stdin.isatty():
            note("\n> ", end="")
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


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
    encoding: flags.Encoding = None,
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
    from ..core.files import check_encoding, read_text
    from ..core.options import ReflexionOptions
    from ..core.run import start_of
    from ..evaluators import Command, Evaluator, Matches, PythonTests, all_of

    checks: list[Evaluator] = [Matches(match, rule)] if match else []
    if check:
        try:
            checks.append(Command(shlex.split(check), suffix=suffix))
        except ValueError as error:
            raise ConfigError(f"--check: {error}") from error
    source = read_text(tests, encoding=check_encoding(encoding)) if tests else ""
    checks += [PythonTests(source)] if tests else []
    if not checks:
        raise ConfigError("Say how to check the answer: --tests FILE, --check COMMAND or --match REGEX.")
    given = {"task": task, "max_iterations": max_iterations, "task_type": task_type}
    options = ReflexionOptions(retry=retry)  # type: ignore[arg-type]
    start_of(given)
    store = open_memory(memory, namespace, recalls=True)
    graph = _graph(model, thread, evaluator=all_of(*checks), options=options, memory=store)
    settings = {"check": repr([source, check, suffix, match, rule]), "--retry": retry}
    state = _run(graph, given, thread, settings, store)
    if json:
        _say_state(state)
    else:
        say(state["current_attempt"])
    if not state["success_achieved"]:
        note("No attempt passed; that was the best.")
        raise Exit(1)


def _graph(model: str | None, thread: str | None, **parts: Any) -> Any:
    from ..graph.build import create_reflexion_graph
    from ..memory.checkpoints import DEFAULT_PATH, open_checkpointer
    from ..models.choose import load_model

    return create_reflexion_graph(
        load_model(model), checkpointer=open_checkpointer(DEFAULT_PATH) if thread else None, **parts
    )


def _stamped(graph: Any, given: dict[str, Any], thread: str | None, settings: dict[str, Any]) -> dict[str, str]:
    """The settings, for the checkpoints' metadata. A run must resume with those that it began with."""
    stamps = {name: hashlib.sha256(repr(value).encode()).hexdigest()[:12] for name, value in settings.items()}
    saved = thread and graph.get_state({"configurable": {"thread_id": thread}})
    if saved and saved.tasks and saved.values.get("task") == given["task"]:
        changed = [name for name, stamp in stamps.items() if saved.metadata.get(name, stamp) != stamp]
        changed += ["--max-iterations"] * (saved.values["max_iterations"] != given["max_iterations"])
        if changed:
            raise ConfigError(
                f"The thread {thread!r} was begun with another {' and '.join(changed)}. Repeat that command to resume it, "
                "or choose a new --thread."
            )
    return stamps


def _run(graph: Any, given: dict[str, Any], thread: str | None, settings: dict[str, Any], memory: object) -> Any:
    from ..graph.runner import run_steps
    from ..runtime.steps import run_sync
    from .progress import LiveProgress

    progress, metadata = LiveProgress(), _stamped(graph, given, thread, settings)
    try:
        state = run_sync(run_steps(graph, given, thread or "default", {"callbacks": [progress], "metadata": metadata}))
    except KeyboardInterrupt:
        progress.stop()
        note("Interrupted. " + ("Run the same command to resume." if thread else "With --thread, a run can resume."))
        raise Exit(130) from None
    finally:
        progress.stop()
    usage = state["usage"]
    tokens = usage["input_tokens"] + usage["output_tokens"]
    spent = f"Model calls: {usage['llm_calls']}, searches: {usage['searches']}, tokens: {tokens:,}."
    note(f"Stopped: {state['stop_reason']}. {spent}")
    if memory is not None:
        note(f"Run id, for `reflexion feedback`: {state['run_id']}")
    return state


def _say_state(state: dict[str, Any]) -> None:
    say_json(redact_all({"answer": state["current_attempt"], **{k: v for k, v in state.items() if k != "messages"}}))
