"""`lessons`: a memory, for people."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option, Typer

from ..core.errors import ConfigError
from ..core.text import one_line, shorten
from . import flags
from .parts import open_memory
from .terminal import note, say, say_json, say_table

if TYPE_CHECKING:
    from ..learning.memory import Memory
    from ..memory.records import Lesson, Status

app = Typer(help="Read and curate a memory.", no_args_is_help=True, rich_markup_mode=None)

Store = Annotated[str, Option(envvar="REFLEXION_MEMORY", metavar="PATH", help="A SQLite file or postgresql:// URL.")]
Id = Annotated[str, Argument(help="The lesson's id.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="Can be repeated.")]
DEFAULT = "lessons.db"


def brief(text: str, limit: int = 120) -> str:
    return shorten(one_line(text), limit)


def existing(location: str, namespace: str, recalls: bool = False) -> "Memory":
    """A mistyped path should not quietly become a new, empty memory."""
    if "://" not in location and not Path(location).expanduser().exists():
        raise ConfigError(f"There is no memory at {location}. Pass --memory PATH, or start one with `lessons add`.")
    return cast("Memory", open_memory(location, namespace, recalls))


def _record(passes: int, failures: int, unjudged: int) -> str:
    """Where people report only failures, there is no pass rate to give."""
    if unjudged:
        return f"{failures}/{passes + failures + unjudged} failed"
    return f"{passes}/{passes + failures} passed"


def _show_all(lessons: Sequence["Lesson"], json: bool) -> None:
    if json:
        say_json([lesson.summary() for lesson in lessons])
    elif not lessons:
        note("No lessons. Corrections and passed answers are under `reflexion examples list`.")
    else:
        rows = [
            (
                x.id,
                x.status,
                x.task_type,
                _record(x.passes, x.failures, x.unjudged.shown),
                x.text,
                x.why or x.reason or "",
            )
            for x in lessons
        ]
        say_table(("id", "status", "task type", "runs", "lesson", "why"), rows)


def _show_one(lesson: "Lesson", json: bool) -> None:
    if json:
        say_json(lesson.summary())
    else:
        _show_all([lesson], json)


@app.command("list")
def list_(
    status: Annotated[str | None, Option(help="candidate (the review queue), active or retired.")] = None,
    task_type: flags.TaskType = None,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """List lessons, oldest first."""
    found = existing(memory, namespace).lessons(cast("Status | None", status))
    _show_all([lesson for lesson in found if task_type in (None, lesson.task_type)], json)


@app.command()
def show(id: Id, memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False) -> None:
    """Show a lesson with its evidence and history."""
    store = existing(memory, namespace)
    fields, history = store.get(id).summary(), store.history(id)
    if json:
        say_json(fields | {"history": [event.model_dump(mode="json") for event in history]})
    else:
        say_table(
            ("field", "value"), [(name, value) for name, value in fields.items() if value not in (None, "", [], {})]
        )
        say("")
        say_table(("when", "event", "detail"), [(f"{e.at:%Y-%m-%d %H:%M} UTC", e.action, e.detail) for e in history])


@app.command()
def search(
    task: str,
    task_type: flags.TaskType = None,
    tags: Tags = None,
    limit: Annotated[int, Option(min=1)] = 10,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Show the lessons that a task would recall, and why. `examples list TASK` shows its examples."""
    store = existing(memory, namespace, recalls=True)
    _show_all(store.recall(task, task_type=task_type, tags=tags or (), k=limit, max_tokens=10**9), json)


@app.command()
def add(
    text: str,
    kind: Annotated[str, Option(help="semantic or procedural.")] = "semantic",
    task_type: flags.TaskType = None,
    tags: Tags = None,
    expires: Annotated[str | None, Option(metavar="DATE", help="Such as 2030-01-31.")] = None,
    supersedes: Annotated[list[str] | None, Option(metavar="ID", help="A lesson that this one replaces.")] = None,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Add a lesson of your own. It is active at once."""
    fields = {
        "kind": kind,
        "task_type": task_type,
        "tags": tags or (),
        "expires_at": expires,
        "supersedes": supersedes or (),
    }
    _show_one(open_memory(memory, namespace).add(text, **fields), json)


@app.command()
def approve(id: Id, memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False) -> None:
    """Make a candidate active."""
    _show_one(existing(memory, namespace).approve(id), json)


@app.command()
def retire(
    id: Id,
    reason: str = "retired by a person",
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Stop recalling a lesson."""
    _show_one(existing(memory, namespace).retire(id, reason), json)


@app.command()
def restore(id: Id, memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False) -> None:
    """Make a retired lesson active."""
    _show_one(existing(memory, namespace).restore(id), json)


@app.command()
def stats(memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False) -> None:
    """Show learning curves, each lesson's lift, and what they mean."""
    figures = existing(memory, namespace).stats()
    if json:
        say_json(figures)
        return
    say(", ".join(f"{count} {name}" for name, count in figures["counts"].items()))
    say("Examples: " + ", ".join(f"{count} {name}" for name, count in figures["examples"].items()))
    curves = [_progress(name, progress) for name, progress in figures["task_types"].items()]
    lifts = [
        (x["id"], _record(x["passes"], x["failures"], x["unjudged"]), _lift(x), x["text"]) for x in figures["lessons"]
    ]
    for columns, rows in (
        (("task type", "runs", "judged", "first try", "complaints", "curve"), curves),
        (("id", "runs", "lift", "lesson"), lifts),
    ):
        if rows:
            say("")
            say_table(columns, rows)
    for insight in figures["insights"]:
        say(insight)


def _progress(task_type: str, progress: dict[str, Any]) -> tuple[object, ...]:
    passes = progress["first_try_rate"]
    what = "complaints" if passes is None else "passes"
    curve = " ".join(f"{rate:.0%}" for rate in progress["complaint_curve" if passes is None else "curve"])
    rates = (None if passes is None else f"{passes:.0%}", f"{progress['complaint_rate']:.0%}")
    return task_type or None, progress["runs"], progress["judged"], *rates, f"{what}: {curve}"


def _lift(lesson: dict[str, Any]) -> str | None:
    return "{:+.0%} ({:+.0%} to {:+.0%})".format(lesson["lift"], *lesson["interval"]) if lesson["interval"] else None


@app.command()
def consolidate(
    model: flags.Model = None,
    memory: Store = DEFAULT,
    namespace: flags.Namespace = "default",
    json: flags.Json = False,
) -> None:
    """Draw principles and step lists from new episodes."""
    from ..models.choose import load_model

    store = existing(memory, namespace)
    report = store.consolidate(load_model(model))
    if json:
        say_json(report)
        return
    for line in [*(f"Warning: {warning}" for warning in report["warnings"]), f"Read {report['episodes']} episodes."]:
        note(line)
    _show_all([store.get(lesson_id) for lesson_id in report["candidates"]], json)


@app.command()
def export(
    folder: Path, memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False
) -> None:
    """Write the memory as a tree of JSON files."""
    written = existing(memory, namespace).export_to(folder)
    say_json({"folder": written}) if json else say(f"Exported to {written}.")


@app.command("import")
def import_(
    folder: Path, memory: Store = DEFAULT, namespace: flags.Namespace = "default", json: flags.Json = False
) -> None:
    """Merge an export into the memory: all of it, or nothing."""
    count = open_memory(memory, namespace).import_from(folder)
    say_json({"lessons": count}) if json else say(f"Imported {count} lesson(s).")
