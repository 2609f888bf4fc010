"""PostgreSQL, for a memory that many machines share: its own full-text search, and pgvector."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

from ..core.errors import StoreError, describe, require
from ..core.secrets import hold
from .database import Database


def is_postgres(location: object) -> bool:
    return isinstance(location, str) and location.startswith(("postgresql://", "postgres://"))


class Postgres(Database):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._driver, self._url = require("psycopg", "postgres"), url
        self.name, self.errors = re.sub(r"(?<=://).*@|\?.*", "", url), (self._driver.Error,)
        self.dialect = {
            "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
            "real": "DOUBLE PRECISION",
            "full_text": "CREATE TABLE reflexion_text (seq BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL)",
            "full_text_extra": "CREATE INDEX reflexion_text_terms ON reflexion_text USING GIN (terms)",
        }
        self._connection = connect(url)
        try:
            self.migrate()
        except BaseException:
            self.close()
            raise

    def run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(sql.replace("?", "%s"), values or None)
        return cursor.fetchall() if cursor.description else []

    def _begin(self, writing: str | None) -> None:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ"
        if writing is not None:
            begin = (
                f"BEGIN; SET LOCAL lock_timeout = '60s'; SELECT pg_advisory_xact_lock({zlib.crc32(writing.encode())})"
            )
        try:
            self.run(begin)
        except self._driver.OperationalError:
            if not self._connection.closed:
                raise
            self._connection = connect(self._url)  # The server restarted, or dropped an idle connection.
            self.run(begin)

    def _disconnect(self) -> None:
        self._connection.close()

    def _tables(self) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND starts_with(tablename, 'reflexion_')"
        return {name for (name,) in self.run(sql)}

    def index_terms(self, seq: int, terms: Sequence[str]) -> None:
        if terms:
            self.run(
                "INSERT INTO reflexion_text VALUES (?, ?::tsvector)", seq, " ".join(f"'{term}':1" for term in terms)
            )
        else:
            self.run("DELETE FROM reflexion_text WHERE seq = ?", seq)

    def matching(self, terms: Sequence[str], limit: int) -> list[int]:
        query = " | ".join(f"'{term}'" for term in terms)
        sql = "SELECT seq FROM reflexion_text WHERE terms @@ ?::tsquery ORDER BY ts_rank(terms, ?::tsquery, 1) DESC LIMIT ?"
        return [seq for (seq,) in self.run(sql, query, query, limit)]

    def prepare_vectors(self) -> None:
        if not self.has_vectors():
            self.run("CREATE EXTENSION IF NOT EXISTS vector")
            self.run("CREATE TABLE reflexion_vectors (space TEXT, seq BIGINT, vector VECTOR, PRIMARY KEY (space, seq))")

    def add_vector(self, space: str, seq: int, vector: Any) -> None:
        sql = "INSERT INTO reflexion_vectors VALUES (?, ?, ?::vector) ON CONFLICT DO NOTHING"
        self.run(sql, space, seq, str(vector.tolist()))

    def nearest(self, space: str, vector: Any, limit: int) -> dict[int, float]:
        # An exact scan. An HNSW index filters after it searches, and would lose a small namespace's rows.
        sql = """SELECT seq, -(vector <#> ?::vector) AS cosine FROM reflexion_vectors JOIN reflexion_lessons USING (seq)
            WHERE space = ? AND status != 'retired' ORDER BY cosine DESC LIMIT ?"""
        return dict(self.run(sql, str(vector.tolist()), space, limit))

    def scrub(self) -> None:
        """Nothing to do from here: dead rows go with the server's next vacuum."""


def connect(url: str, **settings: Any) -> Any:
    """A connection in autocommit mode. Raises `StoreError`, without any part of the password."""
    driver = require("psycopg", "postgres")
    hold(url)
    try:
        return driver.connect(
            url, autocommit=True, **({} if "connect_timeout" in url else {"connect_timeout": 10}), **settings
        )
    except driver.Error as error:
        message = describe(error)
        # A malformed URL comes back in the message in pieces.
        for secret in re.findall(r"://[^:/]*:(.*)@|password=([^&]*)", url):
            for piece in re.findall(r"[^@/:?#%\s]{3,}", "".join(secret)):
                message = message.replace(piece, "***")
        raise StoreError(f"Cannot connect to PostgreSQL: {message}") from None
