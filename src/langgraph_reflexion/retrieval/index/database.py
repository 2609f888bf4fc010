"""The index's SQLite file. Processes share it: one writes at a time, and none has to wait to read."""

import json
import sqlite3
import threading
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from ...core.errors import ConfigError, describe
from ...memory.vectors import Signature
from ..mentions import names_of
from .entries import Entry, terms_of
from .lookup import Cache

_OURS = 0x52464C58
_FORMAT = 2
"""Raise it when passages or their terms change. An index is only a cache, so an older one is rebuilt."""
_SCHEMA = """
CREATE TABLE settings (value TEXT);
CREATE TABLE files (id INTEGER PRIMARY KEY, name TEXT UNIQUE, relative TEXT, label TEXT, stamp TEXT, fault TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER, data TEXT, joint TEXT, repeated INTEGER);
CREATE INDEX passages_file ON passages (file);
CREATE TABLE sections (file INTEGER, title TEXT, heading TEXT, depth INTEGER, is_list INTEGER, first INTEGER, last INTEGER);
CREATE INDEX sections_file ON sections (file);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE names (name TEXT, id INTEGER, PRIMARY KEY (name, id)) WITHOUT ROWID;
-- The text arrives already split into terms, which the `ascii` tokenizer leaves as they are.
CREATE VIRTUAL TABLE words USING fts5(title, body, label, content='', tokenize='ascii')
"""


class TakenOver(Exception):
    """A search over other folders, or with another embedder, has opened the file since."""


class Database:
    def __init__(self, path: Path | None) -> None:
        """With no path it is a temporary file, which SQLite deletes."""
        self.path = path
        self.cache = Cache()
        self._lock = threading.RLock()
        self._settings = ""
        with self.blaming():
            self._db = self._connect()

    def __getstate__(self) -> tuple[bytes, str]:
        with self.reading():
            image = self._db.serialize()
        return image[:18] + b"\x01\x01" + image[20:], self._settings  # In memory there is no write-ahead log.

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        Database.__init__(self, None)
        self._db.deserialize(state[0])
        self._settings = state[1]

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def blaming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(
                f"Cannot keep the index in {self.path or 'a temporary file'}: {describe(error)}"
            ) from error

    @contextmanager
    def updating(self, wait: bool) -> Iterator[None]:
        """Raises `filelock.Timeout` if another process is at it and it is not to wait."""
        with FileLock(f"{self.path}.lock", blocking=wait) if self.path else nullcontext():
            yield

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read inside is of one moment, and of our own folders."""
        with self._transaction("BEGIN"):
            if self._db.execute("SELECT value FROM settings").fetchone() != (self._settings,):
                raise TakenOver
            yield self._db

    def claim(self, folders: str, encoding: str | None, signature: Signature | None, extras: list[str]) -> None:
        """Make the file ours. What it holds is kept if it was made in the same way."""
        made = self._stored_settings()
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        is_alike = made[:2] == [_FORMAT, encoding] and _is_same_embedder(signature, made[2])
        with self._transaction("BEGIN IMMEDIATE"):
            if not is_alike:
                self._create_tables()
            if not is_alike or made[3] != folders:
                made = [_FORMAT, encoding, signature and signature.stored, folders, uuid.uuid4().hex]
                self._db.execute("DELETE FROM settings WHERE rowid = 1")
                self._db.execute("INSERT INTO settings (rowid, value) VALUES (1, ?)", [json.dumps(made)])
            self._settings = self._db.execute("SELECT value FROM settings").fetchone()[0]
            # What a file needed may have been installed or mended since.
            retried = "fault != '' AND id NOT IN (SELECT file FROM passages)"
            if self._db.execute("SELECT value FROM settings WHERE rowid = 2").fetchone() != (json.dumps(extras),):
                self._db.execute("REPLACE INTO settings (rowid, value) VALUES (2, ?)", [json.dumps(extras)])
                retried = "fault != ''"
            self._db.execute(f"UPDATE files SET stamp = '' WHERE {retried}")

    def stamps(self) -> dict[str, str]:
        with self.reading() as db:
            return dict(db.execute("SELECT name, stamp FROM files"))

    def write(self, entries: Iterable[Entry] = (), removed: Iterable[str] = ()) -> None:
        """A file is in the index whole or not at all."""
        with self._transaction("BEGIN IMMEDIATE"):
            for name in removed:
                self._remove(name)
            for entry in entries:
                self._remove(entry.file.name)
                self._add(entry)

    def scrub(self) -> None:
        """Removed words linger in the full-text index, in free pages and in the log, until each is written anew."""
        if self.path is None:
            return
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:  # Searches keep their own connection.
            if db.execute("PRAGMA user_version").fetchone() != (0,):
                db.execute("INSERT INTO words (words) VALUES ('optimize')")
                db.execute("VACUUM")
                db.execute("PRAGMA user_version = 0")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        return sqlite3.connect(self.path or "", timeout=600, check_same_thread=False, isolation_level=None)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute(begin)
            yield

    def _tables(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def _stored_settings(self) -> list[object]:
        """Empty for a new file. A damaged one is put aside, since it may never have been ours."""
        try:
            tables = self._tables()
            if tables and self._db.execute("PRAGMA application_id").fetchone() != (_OURS,):
                raise ConfigError(f"{self.path} holds other data, not an index. It was left untouched.")
            if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails its check")
            return list(json.loads(self._db.execute("SELECT value FROM settings").fetchone()[0])) if tables else []
        except (sqlite3.DatabaseError, json.JSONDecodeError, TypeError) as error:
            if self.path is None or "locked" in str(error) or "readonly" in str(error):
                raise
            self._db.close()
            aside = self.path.replace(f"{self.path}.damaged")
            warnings.warn(f"The index was damaged, and is rebuilt. The old file is now {aside}.", stacklevel=2)
            self._db = self._connect()
            return []

    def _create_tables(self) -> None:
        old = [name for name in self._tables() if not name.startswith(("sqlite_", "words_"))]
        for table in old:
            self._db.execute(f'DROP TABLE "{table}"')
        for statement in _SCHEMA.split(";\n"):
            self._db.execute(statement)
        self._db.execute(f"PRAGMA application_id = {_OURS}")
        if old:
            self._note_removal()

    def _note_removal(self) -> None:
        """For `scrub`, even if that comes only in another process."""
        self._db.execute("PRAGMA user_version = 1")

    def _add(self, entry: Entry) -> None:
        found, db = entry.file, self._db
        values = (found.name, found.relative, found.label, found.stamp, entry.fault)
        file = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
        rows: list[int] = []
        title = None
        for (result, joint, repeated), terms in zip(entry.passages, entry.terms, strict=True):
            values_of_passage = (file, json.dumps(result), joint, repeated)
            row = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", values_of_passage).lastrowid or 0
            db.execute("INSERT INTO words (rowid, title, body, label) VALUES (?, ?, ?, ?)", (row, *terms))
            if result["title"] != title:  # A mention leads to where a section begins.
                db.executemany("INSERT INTO names VALUES (?, ?)", [(name, row) for name in names_of(result["title"])])
            rows.append(row)
            title = result["title"]
        db.executemany("INSERT INTO vectors VALUES (?, ?)", zip(rows, entry.vectors, strict=False))
        sections = ((file, *x._replace(first=rows[x.first], last=rows[x.last])) for x in entry.sections)
        db.executemany("INSERT INTO sections VALUES (?, ?, ?, ?, ?, ?, ?)", sections)

    def _remove(self, name: str) -> None:
        db = self._db
        for file, label in db.execute("DELETE FROM files WHERE name = ? RETURNING id, label", [name]).fetchall():
            db.execute("DELETE FROM sections WHERE file = ?", [file])
            passages = db.execute("DELETE FROM passages WHERE file = ? RETURNING id, data", [file]).fetchall()
            for row, data in passages:
                result = json.loads(data)
                forget = "INSERT INTO words (words, rowid, title, body, label) VALUES ('delete', ?, ?, ?, ?)"
                db.execute(forget, (row, *terms_of(result, label)))
                db.execute("DELETE FROM vectors WHERE id = ?", [row])
                db.executemany(
                    "DELETE FROM names WHERE name = ? AND id = ?", [(x, row) for x in names_of(result["title"])]
                )
            if passages:
                self._note_removal()


def _is_same_embedder(signature: Signature | None, stored: object) -> bool:
    if signature is None or not isinstance(stored, list):
        return signature is None and stored is None
    return signature.matches(stored)
