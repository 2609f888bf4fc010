"""Search over files on disk."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.tools import BaseTool
from numpy.typing import NDArray
from pydantic import PrivateAttr

from ..core import limits
from ..core.errors import ConfigError, check_count, describe
from ..core.files import check_encoding
from ..core.records import Result
from ..memory.vectors import unit
from ..runtime import ledger
from .documents.walk import MEDIA, OTHER_TYPE, Folders, globs
from .fusion import best_rows, named_in
from .index.live import LiveIndex
from .index.lookup import Lookup, Scope, anchored
from .wholes.evidence import whole_for

_Path = str | os.PathLike[str]
_FILES_NAMED = 5
_HITS_FOR_A_WHOLE = 10


class LocalSearch(BaseTool):
    """Search over documents, as a LangChain tool.

    A query returns up to `k` passages as `{title, url, content}`, where `url` is the file's path, with their `lines`,
    `page` or `metadata`.

    Args:
        paths: Files and folders.
        k: The most passages for one query.
        embeddings: Search by meaning as well as by words.
        index: A file to keep the index in. Only what has changed is then read again.
        include: Globs, as in `.gitignore`, that a folder's files must match. A match of no known kind is read as text.
        encoding: That of text files which are not Unicode, such as "cp1250".
        refresh_seconds: A search first looks for changed files, at most this often. With None, it never does.
    """

    name: str = "local_search"
    description: str = "Search the local documents. The input is a few keywords or a question."
    k: int = 5
    _index: LiveIndex = PrivateAttr()
    _scope: Scope = PrivateAttr(())

    def __init__(
        self,
        paths: _Path | Iterable[_Path],
        *,
        k: int = 5,
        embeddings: Embeddings | None = None,
        index: _Path | None = None,
        include: str | Iterable[str] | None = None,
        encoding: str | None = None,
        refresh_seconds: float | None = 2.0,
    ) -> None:
        super().__init__(k=check_count("k", k))
        if embeddings is not None and not hasattr(embeddings, "embed_documents"):
            raise ConfigError(f"embeddings must be a LangChain Embeddings, not {type(embeddings).__name__}.")
        is_number = isinstance(refresh_seconds, int | float) and not isinstance(refresh_seconds, bool)
        if refresh_seconds is not None and not (is_number and refresh_seconds >= 0):
            raise ConfigError(f"refresh_seconds must be a number of at least 0, or None, not {refresh_seconds!r}.")
        folders = _folders(paths, include, index)
        self._index = LiveIndex(folders, embeddings, check_encoding(encoding), refresh_seconds)
        try:
            _warn_of(self._index.look(Lookup.faults))
            if self._index.look(Lookup.is_empty):
                raise ConfigError(
                    f"Found no text to search in {', '.join(map(str, folders.roots)) or 'an empty list of paths'}. "
                    "Hidden files, and those that a .gitignore names, are left out."
                )
        except BaseException:
            self._index.close()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._index, self._scope, self.k)

    def __str__(self) -> str:
        narrowings = "".join(f".within({', '.join(group)})" for group in self._scope)
        return f"LocalSearch({self._index.folders}, k={self.k}){narrowings}"

    @property
    def skipped(self) -> dict[str, str]:
        """Each file that was not read, in whole or in part, with the reason."""
        self._index.follow()
        return self._index.look(Lookup.faults, self._scope)

    def within(self, *patterns: str | os.PathLike[str]) -> "LocalSearch":
        """A search over only the files that match one of these globs, on the same index. No query can widen it.

        A glob starts at one of the search's folders, or is written as the passages' `url` is.
        """
        if not patterns or not all(isinstance(x, str | os.PathLike) and os.fspath(x).strip() for x in patterns):
            raise ConfigError(f"within takes one or more globs, such as within('policies/2025/*'), not {patterns!r}.")
        narrowed = self.model_copy()
        narrowed._scope = (*self._scope, anchored([x if isinstance(x, str) else Path(x).as_posix() for x in patterns]))
        return narrowed

    def _run(self, query: str) -> list[Result]:
        self._index.follow()
        vector = self._vector(query)
        return self._index.look(lambda lookup: lookup.results(best_rows(lookup, query, vector, self.k)), self._scope)

    def mentioned_in(self, text: str, limit: int) -> list[Result]:
        """The passages whose titles a text mentions: the graph's next hop."""

        def passages(lookup: Lookup) -> list[Result]:
            return lookup.results([row for rows in named_in(lookup, text) for row in rows][:limit])

        return self._index.look(passages, self._scope)

    def whole_for(self, question: str, tokens: int) -> list[Result]:
        """For the graph: the section, list or outline that a question is about as a whole, if there is one."""
        question = question[: limits.QUERY_CHARS]
        vector = self._vector(question)

        def closeness(title: str) -> float:
            other = None if vector is None else self._vector(title)
            return 0.0 if vector is None or other is None else float(vector @ other)

        def whole(lookup: Lookup) -> list[Result]:
            return whole_for(
                lookup, question, best_rows(lookup, question, vector, _HITS_FOR_A_WHOLE), tokens, closeness
            )

        return self._index.look(whole, self._scope)

    def _vector(self, query: str) -> NDArray[np.float32] | None:
        if self._index.embeddings is None or not query.strip():
            return None
        try:
            return np.asarray(unit(self._index.embeddings.embed_query(query)))
        except Exception as error:
            ledger.warn(f"The embedder failed, so the search was by words alone: {describe(error)}")
            return None


def _folders(paths: _Path | Iterable[_Path], include: str | Iterable[str] | None, index: _Path | None) -> Folders:
    roots = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for root in roots:
        if not root.exists():
            raise ConfigError(f"There is no file or folder at {root}.")
    patterns = [include] if isinstance(include, str) else list(include or ())
    globs(patterns, "include")
    kept = None if index is None else Path(index).expanduser().resolve()
    if kept and kept.is_dir():
        kept /= "index.sqlite"
    return Folders(roots, patterns, kept, Path.cwd())


def _warn_of(skipped: dict[str, str]) -> None:
    others = [name for name, reason in skipped.items() if reason == f"{name} {OTHER_TYPE}"]
    if others:
        names = ", ".join(others[:_FILES_NAMED]) + (", ..." if len(others) > _FILES_NAMED else "")
        warnings.warn(f"Skipped {len(others)} file(s) of a type that is not indexed: {names}", stacklevel=3)
    for name, reason in skipped.items():
        if reason not in {f"{name} {OTHER_TYPE}", f"{name} {MEDIA}"}:
            warnings.warn(f"Skipped: {reason}", stacklevel=3)


def _restored(index: LiveIndex, scope: Scope, k: int) -> LocalSearch:
    search = LocalSearch.model_construct(k=k)
    search._index, search._scope = index, scope
    return search
