"""Looking things up in the index as it is at one moment, among the files that a search may see."""

import json
import re
import sqlite3
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.records import Result
from ...core.text import any_term_query, terms
from ..documents.sections import Section
from ..documents.walk import globs
from .entries import Passage, as_name_terms

Scope = tuple[tuple[str, ...], ...]
"""A file must match one glob of each group."""
_TITLE_WEIGHT = 3.0
_LABEL_WEIGHT = 1.0
_QUERY_TERMS = 200
_COMPOUND_NUMBER = re.compile(r"\d+(?:[.-]\d+)+")
_SECTION = "title, heading, depth, is_list, first, last"


@dataclass
class Cache:
    """What is held in memory of one index, and brought up to date when that has changed."""

    version: tuple[int, int] = (-1, -1)
    rows: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    matrix: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 0), np.float32))
    files: dict[Scope, str] = field(default_factory=dict)
    """The ids of those in each scope, as JSON."""

    def catch_up(self, db: sqlite3.Connection, has_vectors: bool) -> None:
        version = db.execute("PRAGMA data_version").fetchone()[0], db.total_changes
        if version == self.version:
            return
        self.files = {}
        if has_vectors:
            self._load_vectors(db)
        self.version = version

    def _load_vectors(self, db: sqlite3.Connection) -> None:
        """Ids only grow, and a passage never changes, so only the new vectors are read."""
        rows = np.sort(np.fromiter((row for (row,) in db.execute("SELECT id FROM passages")), np.int64))
        kept = np.flatnonzero(np.isin(self.rows, rows))
        (size,) = db.execute("SELECT length(vector) FROM vectors LIMIT 1").fetchone() or (0,)
        matrix = np.empty((len(rows), size // 4), np.float32)
        if len(kept):
            np.take(self.matrix, kept, axis=0, out=matrix[: len(kept)], mode="clip")
        new = db.execute("SELECT vector FROM vectors WHERE id > ? ORDER BY id", [int(self.rows.max(initial=0))])
        for place, (vector,) in enumerate(new, len(kept)):
            matrix[place] = np.frombuffer(vector, "<f4")
        self.rows, self.matrix = rows, matrix


class Lookup:
    def __init__(self, db: sqlite3.Connection, cache: Cache, scope: Scope) -> None:
        self._db, self._cache, self._is_narrowed = db, cache, bool(scope)
        if scope and scope not in cache.files:
            cache.files[scope] = json.dumps(_files_in(db, scope))
        self._files = cache.files.get(scope)

    def by_words(self, query: str, limit: int) -> list[int]:
        """A number such as 7.3 is also sought as a whole, which tells it from 3.7."""
        numbers = [" ".join(terms(number)) for number in _COMPOUND_NUMBER.findall(query)]
        wanted = terms(query)[:_QUERY_TERMS]
        match = any_term_query([*wanted, *as_name_terms(wanted), *numbers[:_QUERY_TERMS]])
        if not match:
            return []
        order = f"bm25(words, {_TITLE_WEIGHT}, 1.0, {_LABEL_WEIGHT})"
        sql = f"SELECT rowid FROM words WHERE words MATCH :match AND {self._may_see('+rowid')} ORDER BY {order} LIMIT :limit"
        return self._column(sql, match=match, limit=limit)

    def by_meaning(self, vector: NDArray[np.float32], limit: int) -> list[int]:
        rows = self._cache.rows
        if not len(rows):
            return []
        cosines = np.einsum("ij,j->i", self._cache.matrix, vector)
        if self._is_narrowed:
            seen = np.isin(rows, self._column(f"SELECT id FROM passages WHERE {self._is_seen('file')}"))
            rows, cosines = rows[seen], cosines[seen]
        top = np.argpartition(-cosines, min(limit, len(cosines) - 1))[:limit]
        return [int(rows[place]) for place in sorted(top, key=lambda place: -cosines[place])]

    def existing_names(self, phrases: Collection[str]) -> set[str]:
        sql = f"SELECT name FROM names WHERE name IN (SELECT value FROM json_each(:phrases)) AND {self._may_see('+id')}"
        return set(self._column(f"{sql} GROUP BY name", phrases=json.dumps(list(phrases))))

    def named(self, name: str, limit: int) -> list[int]:
        sql = f"SELECT id FROM names WHERE name = :name AND {self._may_see('+id')} LIMIT :limit"
        return self._column(sql, name=name, limit=limit)

    def results(self, rows: Iterable[int]) -> list[Result]:
        return [passage.result for row in rows for passage in self.passages(row, row)]

    def passages(self, first: int, last: int) -> list[Passage]:
        found = self._db.execute("SELECT data, joint, repeated FROM passages WHERE id BETWEEN ? AND ?", (first, last))
        return [Passage(json.loads(data), joint, repeated) for data, joint, repeated in found]

    def sections_around(self, row: int) -> list[Section]:
        """Those that hold a passage, outermost first."""
        return self._sections("first <= :row AND last >= :row", row=row)

    def sections_in(self, section: Section) -> list[Section]:
        inside = "first >= :row AND last <= :last AND depth > :depth AND NOT is_list"
        return self._sections(inside, row=section.first, last=section.last, depth=section.depth)

    def documents(self, limit: int) -> list[Section]:
        sql = (
            f"SELECT {_SECTION} FROM sections WHERE depth = 0 AND NOT is_list AND {self._is_seen('file')} LIMIT :limit"
        )
        return [Section(*fields) for fields in self._db.execute(sql, {"files": self._files, "limit": limit})]

    def label(self, row: int) -> str:
        sql = "SELECT label FROM files WHERE id = (SELECT file FROM passages WHERE id = :row)"
        return str(self._column(sql, row=row)[0])

    def count(self, term: str, section: Section | None = None) -> int:
        """The passages that have a term."""
        first, last = (section.first, section.last) if section else (0, sys.maxsize)
        sql = "SELECT count(*) FROM words WHERE words MATCH :term AND rowid BETWEEN :first AND :last"
        return int(self._column(sql, term=any_term_query([term]), first=first, last=last)[0])

    def is_everywhere(self, term: str) -> bool:
        """Whether most passages of most files have a term, as they have the name of a manual's product."""
        having = "SELECT rowid FROM words WHERE words MATCH :term"
        if 2 * self.count(term) <= self._column("SELECT count(*) FROM passages")[0]:
            return False
        (files,) = self._column(
            f"SELECT count(DISTINCT file) FROM passages WHERE id IN ({having})", term=any_term_query([term])
        )
        return bool(files > 2 and 2 * files > self._column("SELECT count(DISTINCT file) FROM passages")[0])

    def is_empty(self) -> bool:
        return not self._column("SELECT id FROM passages LIMIT 1")

    def faults(self) -> dict[str, str]:
        sql = f"SELECT name, fault FROM files WHERE fault != '' AND {self._is_seen('id')} ORDER BY name"
        return dict(self._db.execute(sql, {"files": self._files}))

    def _sections(self, condition: str, **values: int) -> list[Section]:
        own_file = "file = (SELECT file FROM passages WHERE id = :row)"
        sql = f"SELECT {_SECTION} FROM sections WHERE {own_file} AND {condition} ORDER BY rowid"
        return [Section(*fields) for fields in self._db.execute(sql, values)]

    def _is_seen(self, file: str) -> str:
        return f"{file} IN (SELECT value FROM json_each(:files))" if self._is_narrowed else "TRUE"

    def _may_see(self, passage: str) -> str:
        return f"{passage} IN (SELECT id FROM passages WHERE {self._is_seen('file')})" if self._is_narrowed else "TRUE"

    def _column(self, sql: str, **values: object) -> list[Any]:
        return [value for (value,) in self._db.execute(sql, {"files": self._files, **values})]


def anchored(patterns: Sequence[str]) -> tuple[str, ...]:
    """In a .gitignore, `public` also means `secret/public`. Where it says what may be seen, it must not."""
    lines = []
    for pattern in patterns:
        negation, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        lines.append(negation + (glob if glob.startswith(("*", "/")) else f"/{glob.removeprefix('./')}"))
    globs(lines, "within")
    return tuple(lines)


def _files_in(db: sqlite3.Connection, scope: Scope) -> list[int]:
    """A glob starts at a folder that was given, or where the `url` does."""
    # One that starts with a wildcard could match the folders above ours, which an absolute `url` names too.
    groups = [(globs(group, "within"), globs([x for x in group if x[0] != "*"], "within")) for group in scope]

    def is_in(name: str, relative: str) -> bool:
        for from_folder, from_url in groups:
            verdicts = {from_folder.check_file(relative).include, from_url.check_file(name).include}
            if False in verdicts or True not in verdicts:
                return False
        return True

    return [
        file for file, name, relative in db.execute("SELECT id, name, relative FROM files") if is_in(name, relative)
    ]
