"""`eval` and `batch`: a file of tasks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from . import flags
from .parts import Searching, embedder, open_memory
from .terminal import note, say, say_json

TaskFile = Annotated[Path, Argument(help="JSON Lines, JSON or CSV.")]
Concurrency = Annotated[int, Option(min=1, metavar="N", help="Tasks in progress at once.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")]
ActorName = Annotated[
    str | None, Option("--actor", metavar="MODULE:NAME", help="Your agent or function. --model then only reflects.")
]
Feedback = Annotated[
    str | None,
    Option(metavar="KIND", help="Tell the loop what 'expected' shows: verdict (pass or fail), or correction."),
]


def evaluate(
    tasks: TaskFile,
    arms: Annotated[
        str, Option(metavar="LIST", help="Also: last_attempt.")
    ] = "single,resample,feedback,reflexion,memory",
    attempts: Annotated[int, Option(min=1, metavar="N", help="For every arm but single.")] = 3,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Results, to resume from. Default: TASKS.results.jsonl here.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="The report. Default: beside the results.")] = None,
    model: flags.Model = None,
    docs: flags.Docs = None,
    search: flags.Search = None,
    include: flags.Include = None,
    encoding: flags.Encoding = None,
    concurrency: Concurrency = 1,
    ray: Ray = None,
    actor: ActorName = None,
    agent: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="A function that builds your agent from a list of middleware."),
    ] = None,
    feedback: Feedback = None,
    json: flags.Json = False,
) -> None:
    """Find out whether reflection helps on your tasks."""
    from ..experiments.compare import compare

    out = out or Path(f"{tasks.stem}.results.jsonl")
    shared = _shared(tasks, model, Searching(docs, search, include, encoding), ray, actor, feedback)
    if agent:
        shared |= {"agent": agent, "llm": model}  # With no --model, nothing reflects.
    shared["embeddings"] = embedder() if "memory" in arms else None
    comparison = compare(**shared, arms=arms, attempts=attempts, out=out, concurrency=concurrency)
    if json:
        say_json({**comparison.summary, "rows": comparison.rows})
    else:
        say(comparison)
    note(f"Results: {out}. Report: {comparison.save_html(html or out.with_suffix('.html'))}")
    _exit_on_errors([row["error"] for row in comparison.rows if row["error"]])


def batch(
    tasks: TaskFile,
    out: Annotated[Path, Option(metavar="FILE", help="Results, one JSON line a task. The same command resumes.")],
    model: flags.Model = None,
    docs: flags.Docs = None,
    search: flags.Search = None,
    include: flags.Include = None,
    encoding: flags.Encoding = None,
    max_iterations: flags.Iterations = 3,
    memory: flags.Store = None,
    namespace: flags.Namespace = "default",
    checkpoints: Annotated[
        str | None,
        Option(metavar="PATH", help="A SQLite file or postgresql:// URL. With --ray, the default is --memory."),
    ] = None,
    concurrency: Concurrency = 4,
    ray: Ray = None,
    actor: ActorName = None,
    feedback: Feedback = None,
    json: flags.Json = False,
) -> None:
    """Run a file of tasks, here or on a Ray cluster."""
    from ..experiments.batch import run_batch
    from ..memory.postgres import is_postgres

    totals = run_batch(
        **_shared(tasks, model, Searching(docs, search, include, encoding), ray, actor, feedback),
        out=out,
        memory=open_memory(memory, namespace, recalls=True),
        checkpoints=checkpoints or (memory if ray and is_postgres(memory) else None),
        max_iterations=max_iterations,
        concurrency=concurrency,
    )
    if json:
        say_json(totals)
    else:
        say(f"{totals['passed']} of {totals['tasks']} tasks passed. Results: {out}")
    _exit_on_errors([f"see 'error' in {out}"] * totals["errors"])


def _shared(
    tasks: Path,
    model: str | None,
    searching: Searching,
    ray: str | None,
    actor: str | None,
    feedback: str | None,
) -> dict[str, Any]:
    from ..experiments.tasks import load_tasks
    from ..models.choose import default_model

    loaded = load_tasks(tasks, encoding=searching.encoding)
    parts = {"llm": model or (None if actor else default_model()), "actor": actor, "feedback": feedback}
    return parts | searching.parts() | {"tasks": loaded, "ray_address": ray, "progress": True}


def _exit_on_errors(errors: list[str]) -> None:
    if errors:
        note(f"{len(errors)} run(s) ended in an error ({errors[0]}). The same command retries them.")
        raise Exit(3)
