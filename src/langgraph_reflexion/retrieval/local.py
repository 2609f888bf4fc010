"""Search over files on disk."""

import os
import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import PrivateAttr

from ..core.errors import ConfigError, check_count
from ..core.text import any_term_query, terms
from .documents import Passage, read_passages

_Path = str | os.PathLike[str]
_TITLE_WEIGHT = 3.0


class LocalSearch(BaseTool):
    """BM25 search over Markdown, text, reST, HTML and JSON Lines files, as a LangChain tool.

    The index is built in memory, once. A query returns up to `k` passages as `{title, url, content}`, where `url` is
    the file's path.
    """

    name: str = "local_search"
    description: str = "Search the local documents. The input is a few keywords or a question."
    k: int = 5
    _passages: list[Passage] = PrivateAttr()
    _index: sqlite3.Connection = PrivateAttr()
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, paths: _Path | Iterable[_Path], *, k: int = 5) -> None:
        check_count("k", k)
        super().__init__(k=k)
        roots = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self._passages = list(read_passages(roots))
        if not self._passages:
            raise ConfigError(
                f"Found no text to search in {', '.join(map(str, roots)) or 'an empty list of paths'}. "
                "LocalSearch reads Markdown, text, reST, HTML and JSON Lines files."
            )
        self._build_index()

    def __reduce__(self) -> tuple[Any, ...]:
        """Other machines get the passages, so they need no copy of the files."""
        return _from_passages, (self._passages, self.k)

    def _build_index(self) -> None:
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        # The text arrives already split into terms, which the `ascii` tokenizer leaves as they are.
        self._index.execute("CREATE VIRTUAL TABLE passages USING fts5(title, body, content='', tokenize='ascii')")
        self._index.executemany(
            "INSERT INTO passages (rowid, title, body) VALUES (?, ?, ?)",
            ((row, " ".join(terms(p.title)), " ".join(terms(p.content))) for row, p in enumerate(self._passages)),
        )

    def _run(self, query: str) -> list[dict[str, str]]:
        if not (match := any_term_query(terms(query)[:200])):
            return []
        with self._lock:
            rows = self._index.execute(
                "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, ?, 1.0) LIMIT ?",
                (match, _TITLE_WEIGHT, self.k),
            ).fetchall()
        return [self._passages[row]._asdict() for (row,) in rows]


def _from_passages(passages: list[Passage], k: int) -> LocalSearch:
    search = LocalSearch.model_construct(k=k)
    search._passages = passages
    search._build_index()
    return search
