"""The index's tables, and the rows that one file has in them. The caller holds the transaction."""

import json
import sqlite3

from ...search.mentions import names_of
from .entries import Entry

APPLICATION_ID = 0x52464C58
"""It marks an SQLite file as one of our indexes."""
FORMAT = 5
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
CREATE INDEX names_passage ON names (id);
-- The text arrives already split into terms, which the `ascii` tokenizer leaves as they are.
-- The table keeps those terms, so a passage can be removed even if a newer stemmer would give it others.
CREATE VIRTUAL TABLE words USING fts5(title, body, label, tokenize='ascii')
"""


def table_names(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


def recreate(db: sqlite3.Connection) -> None:
    """Replace whatever tables there are with empty ones."""
    # SQLite's own tables cannot be dropped, and those behind `words` go with it.
    old_tables = [name for name in table_names(db) if not name.startswith(("sqlite_", "words_"))]
    for table in old_tables:
        db.execute(f'DROP TABLE "{table}"')
    for statement in _SCHEMA.split(";\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    if old_tables:
        _note_removed_text(db)


def add_file(db: sqlite3.Connection, entry: Entry) -> None:
    file = entry.file
    file_values = (file.name, file.relative, file.label, file.stamp, entry.fault)
    file_id = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", file_values).lastrowid

    rows = []
    previous_title = None
    for passage, terms in zip(entry.passages, entry.terms, strict=True):
        passage_values = (file_id, json.dumps(passage.result), passage.separator, passage.repeated_chars)
        row = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", passage_values).lastrowid
        db.execute("INSERT INTO words (rowid, title, body, label) VALUES (?, ?, ?, ?)", (row, *terms))
        title = passage.result["title"]
        if title != previous_title:  # A mention leads to where a section begins.
            db.executemany("INSERT INTO names VALUES (?, ?)", [(name, row) for name in names_of(title)])
        rows.append(row)
        previous_title = title

    if entry.vectors:
        db.executemany("INSERT INTO vectors VALUES (?, ?)", zip(rows, entry.vectors, strict=True))
    for title, heading, depth, is_list, first, last in entry.sections:
        section_values = (file_id, title, heading, depth, is_list, rows[first], rows[last])
        db.execute("INSERT INTO sections VALUES (?, ?, ?, ?, ?, ?, ?)", section_values)


def remove_file(db: sqlite3.Connection, file_name: str) -> None:
    """Remove all that the index holds of a file, if it holds any."""
    for (file_id,) in db.execute("SELECT id FROM files WHERE name = ?", [file_name]).fetchall():
        passages = db.execute("SELECT id FROM passages WHERE file = ?", [file_id]).fetchall()
        db.execute("DELETE FROM files WHERE id = ?", [file_id])
        db.execute("DELETE FROM sections WHERE file = ?", [file_id])
        db.execute("DELETE FROM passages WHERE file = ?", [file_id])
        db.executemany("DELETE FROM words WHERE rowid = ?", passages)
        db.executemany("DELETE FROM vectors WHERE id = ?", passages)
        db.executemany("DELETE FROM names WHERE id = ?", passages)
        if passages:
            _note_removed_text(db)


def erase_removed_text(db: sqlite3.Connection) -> None:
    """Rewrite the full-text index, the free pages and the log, in which removed words linger. Use no transaction."""
    (has_removed_text,) = db.execute("PRAGMA user_version").fetchone()
    if has_removed_text:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
        db.execute("VACUUM")
        db.execute("PRAGMA user_version = 0")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _note_removed_text(db: sqlite3.Connection) -> None:
    """The flag is kept in the file, because it may be another process that erases the text."""
    db.execute("PRAGMA user_version = 1")
