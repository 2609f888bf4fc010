"""Search over files on disk."""

import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.tools import BaseTool
from numpy.typing import NDArray
from pydantic import PrivateAttr

from ..core import limits
from ..core.errors import ConfigError, check_count, describe
from ..core.files import check_encoding
from ..core.sources import Result
from ..memory.store.vectors import unit
from ..runtime import ledger
from .fusion import best_rows, rows_by_mentioned_title
from .index.live import LiveIndex
from .index.lookup import Lookup
from .index.scope import Scope, anchored
from .readers.walk import MEDIA, OTHER_TYPE, Folders, globs
from .wholes import asked, guessed

_Path = str | os.PathLike[str]
_FILES_NAMED_IN_WARNING = 5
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
        _check_refresh_seconds(refresh_seconds)
        folders = _folders(paths, include, index)
        self._index = LiveIndex(folders, embeddings, check_encoding(encoding), refresh_seconds)
        try:
            skipped = self._index.read(Lookup.faults)
            _warn_of_skipped(skipped)
            if self._index.read(Lookup.is_empty):
                roots = ", ".join(map(str, folders.roots)) or "an empty list of paths"
                reason = next(iter(skipped.values()), "Hidden files, and those that a .gitignore names, are left out.")
                raise ConfigError(f"Found no text to search in {roots}. {reason}")
        except BaseException:
            self._index.close()
            raise

    def __reduce__(self) -> tuple[Callable[..., "LocalSearch"], tuple[LiveIndex, Scope, int]]:
        return _restored, (self._index, self._scope, self.k)

    def __str__(self) -> str:
        narrowings = "".join(f".within({', '.join(group)})" for group in self._scope)
        return f"LocalSearch({self._index.folders}, k={self.k}){narrowings}"

    @property
    def skipped(self) -> dict[str, str]:
        """Each file that was not read, in whole or in part, with the reason."""
        self._index.refresh_if_due()
        return self._index.read(Lookup.faults, self._scope)

    def within(self, *patterns: str | os.PathLike[str]) -> "LocalSearch":
        """A search over only the files that match one of these globs, on the same index. No query can widen it.

        A glob starts at one of the search's folders, or is written as the passages' `url` is.
        """
        if not patterns or not all(map(_is_glob, patterns)):
            raise ConfigError(f"within takes one or more globs, such as within('policies/2025/*'), not {patterns!r}.")
        texts = [pattern if isinstance(pattern, str) else Path(pattern).as_posix() for pattern in patterns]
        narrowed = self.model_copy()
        narrowed._scope = (*self._scope, anchored(texts))
        return narrowed

    def _run(self, query: str) -> list[Result]:
        self._index.refresh_if_due()
        vector = self._embed(query)

        def find(lookup: Lookup) -> list[Result]:
            return lookup.results(best_rows(lookup, query, vector, self.k))

        return self._index.read(find, self._scope)

    def mentioned_in(self, text: str, limit: int) -> list[Result]:
        """The passages whose titles a text mentions. The graph uses them as the next hop."""

        def find(lookup: Lookup) -> list[Result]:
            rows = [row for title_rows in rows_by_mentioned_title(lookup, text) for row in title_rows]
            return lookup.results(rows[:limit])

        return self._index.read(find, self._scope)

    def document_paths(self) -> list[Path]:
        """For batches: the absolute path of each file that a search can find text in."""
        self._index.refresh_if_due()
        names = self._index.read(Lookup.file_names, self._scope)
        return [(self._index.folders.directory / name).resolve() for name in names]

    def whole_named(self, subject: str, tokens: int) -> list[Result]:
        """For the graph: the table, list, section or document that a draft needs all of. "" asks for an overview."""
        vector = self._embed(subject)

        def find(lookup: Lookup) -> list[Result]:
            return asked.whole_named(lookup, subject, best_rows(lookup, subject, vector, _HITS_FOR_A_WHOLE), tokens)

        return self._index.read(find, self._scope)

    def table_for(self, question: str, tokens: int) -> list[Result]:
        """For the graph: the table that a question's best passage was cut from, if there is one."""
        question = question[: limits.QUERY_CHARS]
        vector = self._embed(question)

        def find(lookup: Lookup) -> list[Result]:
            return asked.table_for(lookup, question, best_rows(lookup, question, vector, self.k), tokens)

        return self._index.read(find, self._scope)

    def whole_for(self, question: str, tokens: int) -> list[Result]:
        """For the graph, where no draft has said what it needs: a guess at the whole that a question is about."""
        question = question[: limits.QUERY_CHARS]
        question_vector = self._embed(question)

        def similarity(title: str) -> float:
            if question_vector is None:
                return 0.0
            title_vector = self._embed(title)
            if title_vector is None:
                return 0.0
            return float(question_vector @ title_vector)

        def find(lookup: Lookup) -> list[Result]:
            hits = best_rows(lookup, question, question_vector, _HITS_FOR_A_WHOLE)
            return guessed.whole_for(lookup, question, hits, tokens, similarity)

        return self._index.read(find, self._scope)

    def _embed(self, query: str) -> NDArray[np.float32] | None:
        """The query's unit vector. It is None if the query is blank, or if the embedder is missing or fails."""
        if self._index.embeddings is None or not query.strip():
            return None
        try:
            return np.asarray(unit(self._index.embeddings.embed_query(query)))
        except Exception as error:
            ledger.warn(f"The embedder failed, so the search was by words alone: {describe(error)}")
            return None


def _check_refresh_seconds(seconds: float | None) -> None:
    if seconds is None:
        return
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if not (is_number and seconds >= 0):
        raise ConfigError(f"refresh_seconds must be a number of at least 0, or None, not {seconds!r}.")


def _is_glob(pattern: object) -> bool:
    return isinstance(pattern, str | os.PathLike) and bool(os.fspath(pattern).strip())


def _folders(paths: _Path | Iterable[_Path], include: str | Iterable[str] | None, index: _Path | None) -> Folders:
    """Check the arguments that say which files to index, and where to keep the index."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    roots = [Path(path).expanduser() for path in paths]
    for root in roots:
        if not root.exists():
            raise ConfigError(f"There is no file or folder at {root}.")

    patterns = [include] if isinstance(include, str) else list(include or ())
    globs(patterns, "include")  # This refuses a bad glob before any file is read.

    index_file = None
    if index is not None:
        index_file = Path(index).expanduser().resolve()
        if index_file.is_dir():
            index_file /= "index.sqlite"
    return Folders(roots, patterns, index_file, Path.cwd())


def _warn_of_skipped(reasons: dict[str, str]) -> None:
    """Warn once of all the files of unknown types, and once of each file that could not be read.

    Most manuals have pictures and fonts beside their pages. Nobody expects those to be read, so they get no warning.
    """
    unknown_types = []
    failures = []
    for name, reason in reasons.items():
        if reason == f"{name} {OTHER_TYPE}":
            unknown_types.append(name)
        elif reason != f"{name} {MEDIA}":
            failures.append(reason)

    if unknown_types:
        names = ", ".join(unknown_types[:_FILES_NAMED_IN_WARNING])
        if len(unknown_types) > _FILES_NAMED_IN_WARNING:
            names += ", ..."
        warnings.warn(f"Skipped {len(unknown_types)} file(s) of a type that is not indexed: {names}", stacklevel=3)
    for reason in failures:
        warnings.warn(f"Skipped: {reason}", stacklevel=3)


def _restored(index: LiveIndex, scope: Scope, k: int) -> LocalSearch:
    """Unpickle a search around its index, without reading any file."""
    search = LocalSearch.model_construct(k=k)
    search._index = index
    search._scope = scope
    return search
