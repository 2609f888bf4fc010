"""`runs` and `namespaces`: seeing what a memory has been told, and undoing it."""

import sys
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ..core.errors import ConfigError
from . import flags
from .lessons import DEFAULT, Store, brief, existing
from .terminal import note, say, say_json, say_table

if TYPE_CHECKING:
    from ..learning.memory import Memory
    from ..memory.records import Episode

app = Typer(help="List, show and revert a memory's runs.", no_args_is_help=True, rich_markup_mode=None)
namespaces_app = Typer(help="List and erase a memory's namespaces.", no_args_is_help=True, rich_markup_mode=None)

Time = Annotated[str | None, Option(metavar="TIME", help="Such as 2030-01-31 or 2030-01-31T14:00, in local time.")]
By = Annotated[str | None, Option(metavar="NAME", help="As given to `feedback --by`.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would be removed.")]
Yes = Annotated[bool, Option("--yes", help="At a terminal, do not ask first.")]
_RUNS_NAMED = 20


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _verdict(passed: bool | None) -> str:
    return {True: "passed", False: "failed", None: "not judged"}[passed]


def _say_runs(episodes: list["Episode"]) -> None:
    rows = []
    for run in episodes:
        people = ", ".join(dict.fromkeys(review.by or "someone" for review in run.reviews))
        texts = brief(run.task, 60), brief(run.answer, 30)
        rows.append((run.id, _when(run.at), run.task_type, _verdict(run.passed), people or None, *texts))
    say_table(("id", "when", "task type", "verdict", "feedback by", "task", "answer"), rows)


@app.command("list")
def list_(
    since: Time = None,
    until: Time = None,
    task_type: flags.TaskType = None,
    passed: Annotated[bool | None, Option("--passed/--failed", help="Only those judged so.")] = None,
    by: By = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="Only the latest so many.")] = 100,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """List runs, oldest first."""
    found = _known(memory, namespace).episodes(since=since, until=until, task_type=task_type, passed=passed, by=by)
    latest = found[-limit:]
    if json:
        say_json([episode.model_dump(mode="json") for episode in latest])
    elif latest:
        _say_runs(latest)
    else:
        note("No runs.")
    if len(latest) < len(found):
        note(f"These are the latest {len(latest)} of {len(found)}. Raise --limit to see more.")


@app.command()
def show(
    id: Annotated[str, Argument(help="The run's id.")],
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Show what a run was shown, what it answered, who said what, and what was learned."""
    store = _known(memory, namespace)
    episode = store.episode(id)
    account = [row for row in _account(store, episode) if row[1]]
    if json:
        say_json(episode.model_dump(mode="json") | {"account": account})
    else:
        say_table(("field", "value"), account)


def _account(store: "Memory", run: "Episode") -> Iterator[tuple[str, str | None]]:
    yield from [("id", run.id), ("when", _when(run.at)), ("task type", run.task_type), ("task", run.task)]
    for label, lesson_ids in (("shown lesson", run.lessons_used), ("withheld lesson", run.lessons_withheld)):
        yield from ((label, _lesson(store, lesson_id)) for lesson_id in lesson_ids)
    yield from (("shown example", _example(store, example_id)) for example_id in run.examples_used)
    for label, steps in (("failed call", run.detours), ("tool call", run.steps)):
        yield from ((label, f"{step['tool']}({step['args']}) gave: {brief(step['result'])}") for step in steps)
    yield from (("evaluator said", text) for text in run.feedback)
    yield from [("answer", run.answer), ("verdict", _verdict(run.passed))]
    for review in run.reviews:
        said = [f"{review.by or 'someone'}, {_when(review.at)}: {_verdict(review.passed)}"]
        if review.correction:
            said.append(f"correction: {review.correction}")
        if review.comment:
            said.append(f"comment: {review.comment}")
        yield "feedback", "\n".join(said)
    yield from (("learned lesson", _lesson(store, lesson_id)) for lesson_id in run.lessons_learned)
    if store._example_by_id(run.id):
        yield "learned example", _example(store, run.id)


def _lesson(store: "Memory", lesson_id: str) -> str:
    try:
        lesson = store.get(lesson_id)
    except ConfigError:
        return f"{lesson_id} (no longer here)"
    return f"{lesson.id} ({lesson.reason or lesson.status}): {lesson.text}"


def _example(store: "Memory", example_id: str) -> str:
    example = store._example_by_id(example_id)
    if example is None:
        return f"{example_id} (no longer here)"
    return f"{example.id}: {brief(example.task, 80)} -> {brief(example.answer, 80)}"


@app.command()
def revert(
    since: Time = None,
    by: By = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Undo all that was learned --since a time, or the feedback given --by a person: all of it, or nothing."""
    if since is None and by is None:
        raise ConfigError("Say what to revert: --since TIME, --by NAME, or both.")
    store = _known(memory, namespace)
    removed = store.revert(since=since, by=by, dry_run=True)
    counts = {name: len(ids) for name, ids in removed.items()}
    if not json:
        say(f"This removes {_counted(counts)}.")
        touched = list(dict.fromkeys([*removed["feedback"], *removed["runs"]]))
        if touched:
            _say_runs([store.episode(run_id) for run_id in touched[:_RUNS_NAMED]])
        if len(touched) > _RUNS_NAMED:
            say(f"... and {len(touched) - _RUNS_NAMED} more runs.")
        for lesson_id in removed["lessons"]:
            say(f"Lesson {brief(_lesson(store, lesson_id))}")
    if any(counts.values()) and _may_go_ahead(counts, dry_run, yes):
        removed = store.revert(since=since, by=by)
        note("Reverted.")
    if json:
        say_json(removed)


@namespaces_app.command("list")
def list_namespaces(memory: Store = DEFAULT, json: flags.Json = False) -> None:
    """List the namespaces that hold anything."""
    names = existing(memory, "default").namespaces()
    if json:
        say_json(names)
    elif names:
        say("\n".join(names))
    else:
        note("No namespaces.")


@namespaces_app.command()
def erase(
    name: Annotated[str, Argument(help="The namespace.")],
    dry_run: DryRun = False,
    yes: Yes = False,
    memory: Store = DEFAULT,
    json: flags.Json = False,
) -> None:
    """Delete a namespace, with all of its runs, examples and lessons, for good."""
    store = existing(memory, "default")
    held = store.erase(name, dry_run=True)
    if not json:
        say(f"This removes the namespace {name!r}, with {_counted(held)}.")
    if _may_go_ahead(held, dry_run, yes):
        held = store.erase(name)
        note("Erased.")
    if json:
        say_json(held)


def _known(location: str, namespace: str) -> "Memory":
    """A mistyped namespace should not pass for one with no runs."""
    store = existing(location, namespace)
    names = store.namespaces()
    if names and namespace not in names:
        raise ConfigError(f"There is no namespace {namespace!r:.60} in this memory. See `reflexion namespaces list`.")
    return store


def _counted(counts: Mapping[str, int]) -> str:
    parts = [
        f"the feedback on {n} run(s)" if name == "feedback" else f"{n} {name[:-1]}(s)"
        for name, n in counts.items()
        if n
    ]
    return ", ".join(parts) or "nothing"


def _may_go_ahead(counts: Mapping[str, int], dry_run: bool, yes: bool) -> bool:
    """A person at a terminal is asked. A script is not."""
    if dry_run:
        note("Nothing was changed.")
        return False
    if yes or not sys.stdin.isatty():
        return True
    note(f"Remove {_counted(counts)} for good? [y/N] ", end="")
    if sys.stdin.readline().strip().casefold() not in {"y", "yes"}:
        note("Nothing was changed.")
        raise Exit(1)
    return True
