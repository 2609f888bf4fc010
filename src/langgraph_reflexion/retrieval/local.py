"""Search over files on disk."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.tools import BaseTool
from pydantic import PrivateAttr

from ..core.errors import ConfigError, check_count, describe
from ..core.files import check_encoding
from ..core.records import Result
from ..runtime import ledger
from .documents.walk import files_under
from .index import Index
from .mentions import mentioned, phrases

_Path = str | os.PathLike[str]
_DEPTH = 30
_DAMPING = 5
_SAME_NAME = 4


class LocalSearch(BaseTool):
    """Search over documents, as a LangChain tool.

    A query returns up to `k` passages as `{title, url, content}`, where `url` is the file's path, with their `lines` or
    `page`.

    Args:
        paths: Files and folders.
        k: The most passages for one query.
        embeddings: Search by meaning as well as by words.
        index: A file to keep the index in. Only what has changed is then read again.
        include: Globs, as in `.gitignore`, that a folder's files must match. A match of no known kind is read as text.
        encoding: That of text files which are not Unicode, such as "cp1250".
    """

    name: str = "local_search"
    description: str = "Search the local documents. The input is a few keywords or a question."
    k: int = 5
    _index: Index = PrivateAttr()
    _about: str = PrivateAttr("")

    def __init__(
        self,
        paths: _Path | Iterable[_Path],
        *,
        k: int = 5,
        embeddings: Embeddings | None = None,
        index: _Path | None = None,
        include: str | Iterable[str] | None = None,
        encoding: str | None = None,
    ) -> None:
        super().__init__(k=check_count("k", k))
        if embeddings is not None and not hasattr(embeddings, "embed_documents"):
            raise ConfigError(f"embeddings must be a LangChain Embeddings, not {type(embeddings).__name__}.")
        roots = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        kept = None if index is None else Path(index).expanduser().resolve()
        kept = kept / "index.sqlite" if kept and kept.is_dir() else kept
        globs = [include] if isinstance(include, str) else list(include or ())
        files, encoding = files_under(roots, globs, kept), check_encoding(encoding)
        self._index, self._about = (
            Index(kept, embeddings),
            ", ".join([*(str(root.resolve()) for root in roots), *globs]),
        )
        try:
            if not self._index.update(files, encoding):
                raise ConfigError(
                    f"Found no text to search in {', '.join(map(str, roots)) or 'an empty list of paths'}. "
                    "Hidden files, and those that a .gitignore names, are left out."
                )
        except BaseException:
            self._index.close()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._index, self._about, self.k)

    def __str__(self) -> str:
        return f"LocalSearch({self._about}, k={self.k})"

    def _run(self, query: str) -> list[Result]:
        """Reciprocal rank fusion of words, of meaning, and of the titles that the query names."""
        index, depth = self._index, max(self.k, _DEPTH)
        rankings = [index.by_words(query, depth)]
        if index.embeddings is not None and query.strip():
            try:
                rankings.append(index.by_meaning(query, depth))
            except Exception as error:
                ledger.warn(f"The embedder failed, so the search was by words alone: {describe(error)}")
        scores: dict[int, float] = defaultdict(float)
        for ranking in rankings:
            for rank, row in enumerate(ranking):
                scores[row] += 1 / (_DAMPING + rank) / len(rankings)
        for rows in self._named_in(query):
            for row in rows:
                scores[row] += 0.5 / _DAMPING / len(rows)
        return index.passages(sorted(scores, key=lambda row: -scores[row])[: self.k])

    def mentioned_in(self, text: str, limit: int) -> list[Result]:
        """The passages whose titles a text mentions: the graph's next hop."""
        return self._index.passages([row for rows in self._named_in(text) for row in rows][:limit])

    def _named_in(self, text: str) -> list[list[int]]:
        """A title that many sections share, such as "Examples", names none of them."""
        known = self._index.existing_names(phrases(text))
        found = (self._index.named(name, _SAME_NAME + 1) for name in mentioned(text, known))
        return [rows for rows in found if len(rows) <= _SAME_NAME]


def _restored(index: Index, about: str, k: int) -> LocalSearch:
    search = LocalSearch.model_construct(k=k)
    search._index, search._about = index, about
    return search
