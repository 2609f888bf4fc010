"""The results file: one JSON line a task, written as each finishes, and picked up again after a kill."""

import json
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..core.errors import ConfigError, describe
from ..core.files import load_json, replacing
from .worker import Row


@contextmanager
def opened(path: Path, settings: dict[str, Any]) -> Iterator["Results"]:
    """The results, which no other run can then open."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(f"{path}.lock").acquire(timeout=0)
    except Timeout:
        raise ConfigError(f"Another run is writing to {path}. Wait for it, or choose a new file.") from None
    except OSError as error:
        raise ConfigError(f"Cannot keep results in {path}: {describe(error)}") from error
    with held:
        yield Results(path, settings)


class Results:
    """Beside the file stands `NAME.batch`: the settings, and the id that makes a resumed run count once in a memory."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        note = path.with_name(f"{path.name}.batch")
        try:
            if not path.exists() or (not note.exists() and not path.stat().st_size):
                note.write_text(json.dumps({"format": 1, "id": uuid.uuid4().hex[:12], "settings": settings}))
                path.touch()
            saved: Any = (
                load_json(note.read_text()) if note.exists() else {"id": uuid.uuid4().hex[:12], "settings": settings}
            )
            self.batch: str = saved["id"]
            changed = [name for name, value in saved["settings"].items() if settings.get(name, value) != value]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ConfigError(f"Cannot keep results in {path}: {describe(error)}") from error
        if changed and any(row["error"] is None for row in self.rows()):
            raise ConfigError(f"{path} holds results with another {' and '.join(changed)}. Choose a new file.")
        if changed:
            note.write_text(json.dumps(saved | {"settings": settings}))

    def rows(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    row = load_json(line.decode("utf-8-sig")) if line.strip() else None
                except ValueError:
                    if not line.endswith(b"\n") and b'{"id": '.startswith(line[:7]):
                        return  # Half written when the process was killed.
                    row = {}
                if row is not None and not (isinstance(row, dict) and row.keys() >= {"key", "error"}):
                    raise ConfigError(f"{self.path}, line {number}, is not a result of ours. Choose a new file.")
                if row is not None:
                    yield row

    def resume(self, wanted: Collection[str], renumbered: Callable[[Row], Row]) -> set[str]:
        """The keys that are done. Failed ones among `wanted` are taken out of the file, as they will run again."""
        done = set()
        with replacing(self.path) as partial, partial.open("w") as file:
            for row in map(renumbered, self.rows()):
                if row["error"] is None or row["key"] not in wanted:
                    done.add(row["key"])
                    file.write(json.dumps(row) + "\n")
        return done

    def append(self, row: Row) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
