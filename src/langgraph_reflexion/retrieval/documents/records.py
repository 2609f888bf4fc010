"""JSON and JSON Lines."""

import json
from collections.abc import Iterator
from typing import cast

from ...core.files import load_json, nests_too_deep
from ..results import as_result
from .document import Document, File, Place
from .structure import paragraphs
from .texts import read_plain

_RECORD_CHARS = 1_200


def read_json_lines(file: File) -> Iterator[Document]:
    bad: list[int] = []
    for number, line in enumerate(file.text().split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = {key.strip().lower(): value for key, value in load_json(line).items()}
        except (ValueError, AttributeError):
            bad.append(number)
            continue
        record = as_result(fields, default_title=f"{file.stem}, line {number}")
        place = cast(Place, {key: value for key, value in record.items() if key not in {"title", "content"}})
        if not record["url"]:
            place |= {"url": file.name, "lines": [number, number]}
        yield _record(record["title"], record["content"], place)
    if bad:
        file.faults.append(f"{len(bad)} line(s) of {file.name}, first line {bad[0]}: expected a JSON object.")


def read_json(file: File) -> Iterator[Document]:
    """Each value beside its name. A file that is not quite JSON, as one with comments, is read as the text that it is."""
    text = file.text()
    try:
        # A number stays as it was written: 1.10 may be a version.
        value = None if nests_too_deep(text) else json.loads(text, parse_float=str, parse_int=str, strict=False)
    except ValueError:
        value = None
    if value is None:
        yield from read_plain(file)
        return
    for path, fields in _objects(value, "$"):
        title = file.stem + path.removeprefix("$")
        yield _record(title, "\n".join(fields), {"metadata": {"json_path": path}})


def _objects(value: object, path: str) -> Iterator[tuple[str, list[str]]]:
    """Each object of a list is a record, and so is each part of an object that is too large for one passage."""
    own: list[str] = []
    members = _members(value)
    is_large = sum(map(len, _fields(value, ""))) > _RECORD_CHARS
    for name, member in members:
        is_item = isinstance(value, list) and isinstance(member, dict)
        if _members(member) and (is_item or is_large):
            yield from _objects(member, _joined(path, name))
        else:
            own += _fields(member, name)
    yield path, own if members else list(_fields(value, ""))


def _members(value: object) -> list[tuple[str, object]]:
    """A list of plain values counts as one value."""
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return [(f"[{place}]", item) for place, item in enumerate(value)]
    return []


def _fields(value: object, path: str) -> Iterator[str]:
    members = _members(value)
    for name, member in members:
        yield from _fields(member, _joined(path, name))
    if not members:
        items = value if isinstance(value, list) else [value]
        text = ", ".join(item if isinstance(item, str) else json.dumps(item) for item in items)
        yield f"{path}: {text}" if path else text


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path and not name.startswith("[") else path + name


def _record(title: str, text: str, place: Place) -> Document:
    lines = text.strip().split("\n")
    return Document(title, lines, list(paragraphs(lines, 0, len(lines))), pages=[(0, place)], is_record=True)
