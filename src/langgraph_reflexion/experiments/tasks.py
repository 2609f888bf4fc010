"""Task files: JSON Lines, JSON or CSV, as people save them."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..core import limits
from ..core.errors import ConfigError
from ..core.files import check_encoding, nests_too_deep, read_text
from ..core.labels import check_label
from ..core.records import Run
from ..core.run import start_of
from ..core.text import contains, exact_words
from ..evaluators import Evaluator, ExactMatch, Matches, PythonTests, all_of
from ..grounding.markers import without_markers
from ..grounding.references import cited_ids

_ALIASES = {"question": "task", "prompt": "task", "answer": "expected", "expected_answer": "expected", "task_id": "id"}
_TEXT_FIELDS = ("match", "rule", "tests", "expected", "hidden_tests")
_TITLE_ROWS = 20
_NO_TASK = re.compile(r"```|~~~|(?:grand |sub)?totals?:?(?: \(.*\))?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Task:
    """One row of a task file. The loop sees `match` and `tests`; `expected` and `hidden_tests` only grade."""

    id: str
    task: str
    task_type: str | None = None
    tags: tuple[str, ...] = ()
    match: str = ""
    """A regular expression that the answer must match."""
    rule: str = ""
    """The feedback when it does not."""
    tests: str = ""
    expected: str = ""
    hidden_tests: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Any other columns."""

    def checker(self) -> Evaluator | None:
        """The check that the loop sees, if the row has one."""
        checks: list[Evaluator] = [Matches(self.match, self.rule)] if self.match else []
        checks += [PythonTests(self.tests)] if self.tests else []
        return all_of(*checks) if checks else None

    def grader(self) -> Evaluator | None:
        """The check that the loop never sees, if the row has one."""
        if self.hidden_tests:
            return PythonTests(self.hidden_tests)
        return self._is_expected if self.expected else None

    def _is_expected(self, answer: str, state: Run) -> bool:
        """A research answer is prose, so it need only hold the expected words. Its citations are none of them."""
        if not state.get("messages"):
            return ExactMatch(self.expected)(answer).ok
        answer = state.get("short_answer") or answer
        cited = [*cited_ids(state.get("references", [])), *(source["id"] for source in state.get("sources", []))]
        return contains(exact_words(without_markers(answer, cited)), exact_words(self.expected))


class _Typed(float):
    """A number that remembers how it was typed: an expected 2.50 is not 2.5."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


Tasks = str | os.PathLike[str] | Iterable[Task | Mapping[str, Any] | str]


def load_tasks(source: Tasks, *, encoding: str | None = None) -> list[Task]:
    """Read and check every task of a file or an iterable. A bad one is a `ConfigError` that names its line.

    `encoding` is that of a file which is not Unicode, such as "cp1250". Without it, it is guessed, with a notice.
    """
    is_file = isinstance(source, str | os.PathLike)
    rows = (
        _rows(Path(source), check_encoding(encoding)) if isinstance(source, str | os.PathLike) else enumerate(source, 1)
    )
    where = f"{source}, line" if is_file else "Task"
    tasks: dict[str, Task] = {}
    for line, row in rows:
        try:
            task = row if isinstance(row, Task) else _task(row, len(tasks) + 1)
            start_of({"task": task.task, "task_type": task.task_type, "tags": task.tags})
            task.checker(), task.grader()
            if tasks.setdefault(task.id, task) is not task:
                raise ConfigError(f"The id {task.id!r} is used twice.")
        except ConfigError as error:
            raise ConfigError(f"{where} {line}: {error}") from None
    if not tasks:
        raise ConfigError(f"There are no tasks in {source if is_file else 'the list'}.")
    return list(tasks.values())


def _column(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def _task(row: Any, number: int) -> Task:
    if not isinstance(row, Mapping | str):
        raise ConfigError(f"Expected an object with a 'task', not {type(row).__name__}.")
    given = {"task": row} if isinstance(row, str) else {_column(name): value for name, value in row.items()}
    fields = {name: value for name, value in given.items() if value is not None and value != ""}
    if "task" not in given and fields.keys() >= {"prompt", "question"}:
        raise ConfigError("Both 'prompt' and 'question' could be the task. Rename the one that is to 'task'.")
    for alias, name in _ALIASES.items():
        if name not in given and alias in fields:
            fields[name] = fields.pop(alias)
    if "task" not in fields:
        raise ConfigError("There is no text under 'task' (or 'question').")
    tags = fields.pop("tags", [])
    if not isinstance(tags, list | tuple):
        tags = re.split(r"[,;|]", str(tags))
    texts = {name: _text(name, fields.pop(name, "")) for name in ("id", "task", "task_type", *_TEXT_FIELDS)}
    return Task(
        id=check_label("id", texts.pop("id").strip()) or str(number),
        task=texts.pop("task").strip(),
        task_type=texts.pop("task_type").strip() or None,
        tags=tuple(filter(None, (str(tag).strip() for tag in tags))),
        **texts,
        data=_plain(fields),
    )


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ConfigError(f"'{name}' must be text or a number, not {type(value).__name__}.")
    return value if isinstance(value, str) else value.text if isinstance(value, _Typed) else json.dumps(value)


def _plain(value: Any) -> Any:
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if type(value) is list else float(value) if isinstance(value, _Typed) else value


def _rows(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    if path.suffix.lower() in {".xlsx", ".xls", ".ods"}:
        raise ConfigError(f"{path} is a spreadsheet. Save it as CSV.")
    text = read_text(path, limits.TASK_FILE_BYTES, encoding)
    is_table = path.suffix.lower() in {".csv", ".tsv"}
    if not is_table and (path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or text.lstrip().startswith(("{", "["))):
        return _json_rows(path, text)
    return _table_rows(path, text) if text.strip() else iter(())


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Objects one after another, in an array, or in an array under "tasks"."""
    decoder, space = json.JSONDecoder(strict=False, parse_float=_Typed), re.compile(r"[\s,]*")
    opening = re.match(r'\s*(\{\s*"tasks"\s*:\s*)?\[', text, re.IGNORECASE)
    position, counted, line = opening.end() if opening else 0, 0, 1
    while (position := space.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        if opening and text[position] == "]":
            if text[position + 1 :].strip() and not opening[1]:
                raise ConfigError(f"{path}, line {line}: there is more after the end of the array.")
            return
        try:
            row, end = decoder.raw_decode(text, position)
            if nests_too_deep(text[position:end]):
                raise RecursionError
        except RecursionError:
            raise ConfigError(f"{path}, line {line}: JSON is nested deeper than {limits.JSON_DEPTH} levels.") from None
        except ValueError as error:
            raise ConfigError(f"{path}, line {line}: not valid JSON ({error}).") from None
        is_wrapper = isinstance(row, dict) and "task" not in row and isinstance(row.get("tasks"), list)
        yield from ((line, item) for item in (row["tasks"] if is_wrapper else [row]))
        position = end
    if opening:
        raise ConfigError(f"{path}, line {line}: the array never ends. Is the file cut off?")


def _table_rows(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), 10 * limits.TASK_CHARS))
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(path, lines)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ConfigError(f"{path}, line {start}: the column {twice[0]!r} appears twice.")
    if len(header) == 1:
        delimiter = "\0"  # With one column, a comma is part of the task.
    reader, line = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True), start + 1
    for cells in reader:
        raw = "".join(lines[line - 1 : start + reader.line_num])
        if "\n" in raw.rstrip("\n") and raw.count('"') % 2:
            raise ConfigError(f"{path}, line {line}: a quote is opened and never closed.")
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ConfigError(
                f"{path}, line {line}: more cells than the header has. Quote text that holds {delimiter!r}."
            )
        filled = [(name, cell.strip()) for name, cell in zip(header, cells, strict=False) if cell.strip()]
        column, first = filled[0] if filled else ("", "")
        if column not in {"task_type", "tags"} and _NO_TASK.fullmatch(first):
            raise ConfigError(f"{path}, line {line}: {first!r} is a totals row or a code fence, not a task. Delete it.")
        if first and list(map(_column, cells)) != header:
            yield line, {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
        line = start + reader.line_num + 1


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. A title above it may itself say "Task", so the widest row wins."""
    known = {"task", "id", "task_type", "tags", *_TEXT_FIELDS, *_ALIASES}
    options = []
    for number, line in enumerate(lines[:_TITLE_ROWS], 1):
        for delimiter in ",;\t|":
            names = [
                _column(cell)
                for cell in next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if any(_ALIASES.get(name, name) == "task" for name in names):
                options.append(((len(known.intersection(names)), -number, len(names)), number, delimiter, names))
    if not options:
        raise ConfigError(
            f"{path}: found no header with a 'task' (or 'question') column in the first {_TITLE_ROWS} lines."
        )
    return max(options, key=lambda option: option[0])[1:]
