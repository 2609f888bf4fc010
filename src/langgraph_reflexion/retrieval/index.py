"""The passages of some files, in SQLite. Only their vectors are held in memory."""

import json
import sqlite3
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from ..core.errors import ConfigError, RunError, describe
from ..core.records import Result
from ..core.text import any_term_query, storable, terms
from ..memory.vectors import Signature, unit
from .documents.formats import read_passages
from .mentions import names_of

_OURS = 0x52464C58
_FORMAT = 1
"""Raise it when passages or their terms change. An index is only a cache, so an older one is rebuilt."""
_TITLE_WEIGHT = 3.0
_BATCH = 128
_PASSAGES_A_COMMIT = 500
_SCHEMA = """
CREATE TABLE settings (value TEXT);
CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, warning TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT, data TEXT);
CREATE INDEX passages_path ON passages (path);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE names (name TEXT, id INTEGER, PRIMARY KEY (name, id)) WITHOUT ROWID;
-- The text arrives already split into terms, which the `ascii` tokenizer leaves as they are.
CREATE VIRTUAL TABLE words USING fts5(title, body, content='', tokenize='ascii');
"""


class Index:
    def __init__(self, path: Path | None, embeddings: Any) -> None:
        """With no path it is a temporary file, which SQLite deletes."""
        self.embeddings, self._path, self._lock = embeddings, path, threading.Lock()
        self._db, self._ids, self._matrix = self._connect(), np.empty(0, int), np.empty((0, 0), "f4")

    def __getstate__(self) -> tuple[bytes, Any]:
        """Other machines get the passages, so they need no copy of the files."""
        with self._lock:
            return self._db.serialize(), self.embeddings

    def __setstate__(self, state: tuple[bytes, Any]) -> None:
        Index.__init__(self, None, state[1])
        self._db.deserialize(state[0])
        self._load_vectors()

    def _connect(self) -> sqlite3.Connection:
        with self._blaming():
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            return sqlite3.connect(self._path or "", timeout=600, check_same_thread=False)

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(
                f"Cannot keep the index in {self._path or 'a temporary file'}: {describe(error)}"
            ) from error

    def update(self, files: Sequence[Path], encoding: str | None) -> int:
        """Read what has changed, and give the number of passages. A file is in the index whole or not at all."""
        with self._blaming():
            self._prepare(encoding)
            stamps = {storable(str(path)): (path, _stamp(path)) for path in files}
            known = dict(self._db.execute("SELECT path, stamp FROM files"))
            for name in known.keys() - stamps.keys():
                self._remove(name)
            changed = [(name, *now) for name, now in stamps.items() if known.get(name) != now[1]]
            console, waiting = Console(stderr=True), 0
            for name, path, stamp in track(
                changed, "Indexing", console=console, transient=True, disable=not (changed and console.is_terminal)
            ):
                if (waiting := waiting + self._add(name, path, stamp, encoding)) >= _PASSAGES_A_COMMIT:
                    waiting = self._db.commit() or 0  # type: ignore[func-returns-value]
            self._db.commit()
            for (warning,) in self._db.execute("SELECT warning FROM files WHERE warning != '' ORDER BY path"):
                warnings.warn(f"Skipped: {warning}", stacklevel=3)
            self._load_vectors()
            return int(self._db.execute("SELECT count(*) FROM passages").fetchone()[0])

    def close(self) -> None:
        self._db.close()

    def _prepare(self, encoding: str | None) -> None:
        """Start afresh unless the file is a sound index that was made in the same way."""
        with _embedding():
            signature = None if self.embeddings is None else Signature(self.embeddings)
        try:
            self._db.execute("BEGIN IMMEDIATE")
            tables = [name for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            if tables and self._db.execute("PRAGMA application_id").fetchone() != (_OURS,):
                raise ConfigError(f"{self._path} holds other data, not an index. It was left untouched.")
            if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails its check")
            made = json.loads(self._db.execute("SELECT value FROM settings").fetchone()[0]) if tables else [None] * 3
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            if (
                isinstance(error, ConfigError)
                or self._path is None
                or "locked" in str(error)
                or "readonly" in str(error)
            ):
                raise
            self._db.close()
            aside = self._path.replace(f"{self._path}.damaged")  # It may never have been ours.
            warnings.warn(f"The index was damaged, and is rebuilt. The old file is now {aside}.", stacklevel=4)
            self._db, tables, made = self._connect(), [], [None] * 3
        if made[:2] == [_FORMAT, encoding] and (
            signature.matches(made[2]) if signature and made[2] else not (signature or made[2])
        ):
            return
        for table in ("words", *(name for name in tables if not name.startswith(("sqlite_", "words")))):
            self._db.execute(f'DROP TABLE IF EXISTS "{table}"')
        self._db.execute("SAVEPOINT schema")
        for statement in (*_SCHEMA.split(";\n"), f"PRAGMA application_id = {_OURS}"):
            self._db.execute(statement)
        self._db.execute(
            "INSERT INTO settings VALUES (?)", [json.dumps([_FORMAT, encoding, signature and signature.stored])]
        )

    def _add(self, name: str, path: Path, stamp: str, encoding: str | None) -> int:
        self._remove(name)
        count, warning, title = 0, "", None
        faults: list[str] = []
        passages = _noting(read_passages(path, encoding), faults)
        while batch := list(islice(passages, _BATCH)):
            with _embedding():
                texts = [f"{passage['title']}\n{passage['content']}" for passage in batch]
                vectors = [None] * len(batch) if self.embeddings is None else self.embeddings.embed_documents(texts)
            for passage, vector in zip(batch, vectors, strict=True):
                row = self._db.execute(
                    "INSERT INTO passages (path, data) VALUES (?, ?)", (name, json.dumps(passage))
                ).lastrowid
                self._db.execute("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", (row, *_terms_of(passage)))
                if vector is not None:
                    self._db.execute("INSERT INTO vectors VALUES (?, ?)", (row, unit(vector).astype("<f4").tobytes()))
                if title != (title := passage["title"]):  # A mention leads to where a section begins.
                    self._db.executemany("INSERT INTO names VALUES (?, ?)", [(x, row) for x in names_of(title)])
            count += len(batch)
        warning = storable(
            faults[0] if faults else "" if count or not path.stat().st_size else f"{path} holds no text."
        )
        # One that gave nothing is tried again next time: what it needed may have been installed since.
        self._db.execute("INSERT INTO files VALUES (?, ?, ?)", (name, stamp if count or not faults else "", warning))
        return count

    def _remove(self, name: str) -> None:
        self._db.execute("DELETE FROM files WHERE path = ?", [name])
        for row, data in self._db.execute("DELETE FROM passages WHERE path = ? RETURNING id, data", [name]).fetchall():
            passage = json.loads(data)
            self._db.execute(
                "INSERT INTO words (words, rowid, title, body) VALUES ('delete', ?, ?, ?)", (row, *_terms_of(passage))
            )
            self._db.execute("DELETE FROM vectors WHERE id = ?", [row])
            self._db.executemany(
                "DELETE FROM names WHERE name = ? AND id = ?", [(x, row) for x in names_of(passage["title"])]
            )

    def _load_vectors(self) -> None:
        count, size = self._db.execute("SELECT count(*), max(length(vector)) FROM vectors").fetchone()
        self._ids, self._matrix = np.zeros(count, int), np.zeros((count, (size or 0) // 4), "f4")
        for place, (row, vector) in enumerate(self._db.execute("SELECT id, vector FROM vectors LIMIT ?", [count])):
            self._ids[place], self._matrix[place] = row, np.frombuffer(vector, "<f4")

    def _select(self, sql: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def by_words(self, query: str, limit: int) -> list[int]:
        sql = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, ?, 1.0) LIMIT ?"
        match = any_term_query(terms(query)[:200])
        return [row for (row,) in self._select(sql, match, _TITLE_WEIGHT, limit)] if match else []

    def by_meaning(self, query: str, limit: int) -> list[int]:
        cosines = np.einsum("ij,j->i", self._matrix, unit(self.embeddings.embed_query(query)))
        top = np.argpartition(-cosines, min(limit, len(cosines) - 1))[:limit]
        return [int(self._ids[place]) for place in sorted(top, key=lambda place: -cosines[place])]

    def existing_names(self, phrases: Collection[str]) -> set[str]:
        sql = "SELECT DISTINCT name FROM names WHERE name IN (SELECT value FROM json_each(?))"
        return {name for (name,) in self._select(sql, json.dumps(list(phrases)))}

    def named(self, name: str, limit: int) -> list[int]:
        return [row for (row,) in self._select("SELECT id FROM names WHERE name = ? LIMIT ?", name, limit)]

    def passages(self, rows: Iterable[int]) -> list[Result]:
        found = (self._select("SELECT data FROM passages WHERE id = ?", row) for row in rows)
        return [json.loads(data[0][0]) for data in found if data]


@contextmanager
def _embedding() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RunError(f"The embedder failed while indexing: {describe(error)}") from error


def _noting(passages: Iterator[Result], faults: list[str]) -> Iterator[Result]:
    try:
        yield from passages
    except ConfigError as error:
        faults.append(str(error))


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _terms_of(passage: Result) -> tuple[str, str]:
    return " ".join(terms(passage["title"])), " ".join(terms(passage["content"]))
