"""A memory as a tree of readable JSON files, and back."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..core.errors import ConfigError, StoreError, describe
from ..core.files import load_json, read_text, replacing
from .records import Episode, Event, Example, Lesson, Outcome, Record
from .stats import trend
from .store import Store

_FORMAT = 2
_CATALOG = "indexes/memory-catalog.json"
_FOLDERS = ("semantic", "procedural", "examples", "episodic", "open", "meta")
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|untyped")


class _LessonFile(Lesson):
    history: list[Event]


class _MetaFile(Record):
    insight: str
    outcomes: list[Outcome]


class _Catalog(Record):
    format: int
    files: list[str]


def _name(label: str | None) -> str:
    """A file name that is safe and distinct on every system, also where case is ignored. The file holds the real label."""
    if label is None:
        return "untyped"
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", label) and not _RESERVED.fullmatch(label):
        return label
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', label)[:40].strip('-')}~{hashlib.sha256(label.encode()).hexdigest()[:12]}"


def _inside(root: Path, name: str) -> Path:
    path = root / name
    if not path.resolve().is_relative_to(root.resolve()) or not name.endswith(".json"):
        raise ValueError("it leads outside the export's folder")
    return path


@contextmanager
def _blaming(path: Path, doing: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise StoreError(f"Cannot {doing} {path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    except (OSError, ValueError) as error:
        raise StoreError(f"Cannot {doing} {path}: {describe(error)}") from None


def _catalog(root: Path) -> _Catalog:
    with _blaming(root / _CATALOG, "read"):
        data = load_json(read_text(root / _CATALOG))
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > _FORMAT:
            raise ConfigError("it was written by a newer release. Upgrade langgraph-reflexion.")
        return _Catalog.model_validate(data)


def export_to(store: Store, root: Path) -> None:
    files: dict[str, Any] = {}
    with store.reading():
        for lesson in store.all():
            history = [event.model_dump(mode="json") for event in store.history(lesson.id)]
            files[f"{lesson.kind}/{_name(lesson.task_type)}/{_name(lesson.id)}.json"] = lesson.model_dump(
                mode="json"
            ) | {"history": history}
        for folder, shelf in (("examples", store.examples), ("episodic", store.episodes), ("open", store.open_runs)):
            for record in shelf.all():
                files[f"{folder}/{_name(record.task_type)}/{_name(record.id)}.json"] = record.model_dump(mode="json")
        by_type: dict[str | None, list[Outcome]] = defaultdict(list)
        for outcome in store.outcomes.all():
            by_type[outcome.task_type].append(outcome)
    for task_type, outcomes in by_type.items():
        meta = _MetaFile(insight=trend(task_type or "", [outcome.passed for outcome in outcomes]), outcomes=outcomes)
        files[f"meta/{_name(task_type)}/outcomes.json"] = meta.model_dump(mode="json")
    stale = set(_catalog(root).files) - files.keys() if (root / _CATALOG).exists() else set()
    files = {_CATALOG: _Catalog(format=_FORMAT, files=list(files)).model_dump(), **files}
    with _blaming(root, "write"), ExitStack() as renames:  # Nothing is replaced until all is written; the catalog last.
        for name, content in files.items():
            with _blaming(root / name, "write"):
                path, text = _inside(root, name), json.dumps(content, indent=2, ensure_ascii=False) + "\n"
                path.parent.mkdir(parents=True, exist_ok=True)
                renames.enter_context(replacing(path)).write_text(text, encoding="utf-8")
    for name in stale:  # Left by an earlier export into this folder.
        with _blaming(root / name, "remove"):
            if name.split("/")[0] in _FOLDERS and ".." not in name:
                _inside(root, name).unlink(missing_ok=True)


def import_from(store: Store, root: Path) -> int:
    """Returns how many lessons were new or newer."""
    present = [
        path.relative_to(root).as_posix() for folder in _FOLDERS for path in sorted(root.glob(f"{folder}/*/[!.]*.json"))
    ]
    changed = 0
    with store.writing():
        for name in dict.fromkeys([*_catalog(root).files, *present]):
            with _blaming(root / name, "import"):
                data, folder = load_json(read_text(_inside(root, name))), name.split("/")[0]
                if folder == "meta":
                    for outcome in _MetaFile.model_validate(data).outcomes:
                        _take_outcome(store, outcome)
                elif folder == "examples":
                    _take_example(store, Example.model_validate(data))
                elif folder in {"episodic", "open"}:
                    _take_episode(store, Episode.model_validate(data), is_open=folder == "open")
                else:
                    changed += _take_lesson(store, _LessonFile.model_validate(data))
    return changed


def _take_outcome(store: Store, outcome: Outcome) -> None:
    """A verdict that differs from ours replaces it only if that is a person's, in the episode."""
    known, episode = store.outcomes.find(outcome.run_id), store.episodes.find(outcome.run_id)
    if known is None or (episode and episode.review and episode.first_try == outcome.passed != known.passed):
        store.outcomes.save(outcome)
        store.count_outcome(outcome)
        if known:
            store.count_outcome(known, -1)


def _take_example(store: Store, example: Example) -> None:
    if not example.id.isprintable():
        raise ConfigError("an example needs a printable id.")
    if (known := store.examples.find(example.id)) is None or known.updated_at < example.updated_at:
        if known:
            store.examples.delete(known)
        store.examples.save(example)


def _take_episode(store: Store, episode: Episode, is_open: bool) -> None:
    """One that is already here is replaced only by its ended or reviewed self."""
    ended = store.episodes.find(episode.id)
    if is_open and not (ended or store.open_runs.find(episode.id)):
        store.open_runs.save(episode)
    elif not is_open and (ended is None or (episode.review and not ended.review and ended.task)):
        store.open_runs.delete(episode.id)
        store.episodes.save(episode)


def _take_lesson(store: Store, file: _LessonFile) -> bool:
    """A lesson that is already here is replaced only by a later state of itself."""
    lesson = Lesson.model_validate(file.model_dump(exclude={"history"}))
    if not lesson.id.isprintable() or not (lesson.text.strip() or lesson.reason == "purged"):
        raise ConfigError("a lesson needs a printable id and some text.")
    known, history = store.find(lesson.id), store.history(lesson.id)
    if known and known.reason == "purged":
        return False
    if known and lesson.reason != "purged" and known.text != lesson.text:
        raise ConfigError("this memory has other text under that id. An edit is a new lesson: use `add`.")
    if any((a.at, a.action) != (b.at, b.action) for a, b in zip(history, file.history, strict=False)):
        raise ConfigError("this lesson has changed both here and there. Import into an empty memory or namespace.")
    if known and len(file.history) <= len(history):
        return False
    store.save(lesson, *file.history[len(history) :])
    if known and lesson.reason == "purged":
        store.erase_traces(known)
        store.save(lesson, *file.history)
    return True
