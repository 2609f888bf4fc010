"""An index that follows its folders."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, TypeVar

import filelock
from langchain_core.embeddings import Embeddings
from rich.console import Console
from rich.progress import track

from ...core.errors import describe
from ...memory.vectors import Signature
from ...runtime import ledger
from ..documents.walk import Folders, Found
from .database import Database, TakenOver
from .entries import Entry, blaming_the_embedder, entry_of
from .lookup import Lookup, Scope

T = TypeVar("T")
logger = logging.getLogger(__name__)
_PASSAGES_A_COMMIT = 500
_PATIENCE_SECONDS = 5.0
"""How long searches wait for an update. A longer one goes on behind them."""
_BEHIND = "The documents have changed and are still being indexed, so a search may have missed the changes."
_OPTIONAL_READERS = ("anydoc", "langchain_text_splitters", "pypdfium2", "rapidocr")


class LiveIndex:
    _refresher: threading.Thread | None = None
    _looked_at = 0.0
    _trouble = ""
    """Why the last look at the files did not bring the index up to date."""

    def __init__(
        self, folders: Folders, embeddings: Embeddings | None, encoding: str | None, refresh_seconds: float | None
    ) -> None:
        self.folders, self.embeddings = folders, embeddings
        self._encoding, self._refresh_seconds = encoding, refresh_seconds
        self._begin(self._opened(Database(folders.index)))

    def __getstate__(self) -> dict[str, Any]:
        """Other machines get the passages, so they need no copy of the files, and do not look for any."""
        self.look(lambda lookup: None)
        return {"folders": self.folders, "embeddings": self.embeddings, "database": self._database}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.folders, self.embeddings = state["folders"], state["embeddings"]
        self._encoding = self._refresh_seconds = None
        self._begin(state["database"])

    def close(self) -> None:
        self._database.close()

    def look(self, ask: Callable[[Lookup], T], scope: Scope = ()) -> T:
        database = self._database
        try:
            with database.reading() as db:
                database.cache.catch_up(db, has_vectors=self.embeddings is not None)
                return ask(Lookup(db, database.cache, scope))
        except TakenOver:
            self._move_out(database)
            return self.look(ask, scope)

    def follow(self) -> None:
        """Look at the files if that is due."""
        if self._refresh_seconds is None:
            return
        with self._lock:
            is_due = time.monotonic() - self._looked_at >= self._refresh_seconds
            if is_due and not (self._refresher and self._refresher.is_alive()):
                self._looked_at = time.monotonic()
                self._refresher = threading.Thread(target=self._refresh, name="reflexion-index", daemon=True)
                self._refresher.start()
            refresher = self._refresher
        if refresher:
            refresher.join(max(self._looked_at + _PATIENCE_SECONDS - time.monotonic(), 0))
            trouble = _BEHIND if refresher.is_alive() else self._trouble
            if trouble:
                ledger.warn(trouble)

    def _begin(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._looked_at = time.monotonic()

    def _opened(self, database: Database) -> Database:
        try:
            with blaming_the_embedder():
                signature = None if self.embeddings is None else Signature(self.embeddings)
            extras = [name for name in _OPTIONAL_READERS if find_spec(name)]
            typed = [str(root) for root in self.folders.roots]
            with database.blaming(), database.updating(wait=True):
                database.claim(f"{self.folders} as {typed}", self._encoding, signature, extras)
                self._update(database, self.folders.files(), shows_progress=True)
                database.scrub()
        except BaseException:
            database.close()
            raise
        return database

    def _move_out(self, taken: Database) -> None:
        with self._lock:
            if self._database is taken:
                logger.warning(
                    "%s now serves another search, so the one over %s goes on with a temporary index. Give each its own.",
                    taken.path,
                    self.folders,
                )
                self._database = self._opened(Database(None))

    def _refresh(self) -> None:
        database = self._database
        self._trouble = ""
        try:
            files = self.folders.files()
            if database.stamps() != {file.name: file.stamp for file in files}:
                with database.updating(wait=False):
                    self._update(database, files, shows_progress=False)
        except TakenOver:
            pass  # The search that follows moves out.
        except filelock.Timeout:
            self._trouble = _BEHIND
        except Exception as error:
            self._trouble = f"The index could not follow the documents: {describe(error)}"
            logger.warning("%s", self._trouble)

    def _update(self, database: Database, files: Sequence[Found], shows_progress: bool) -> None:
        """A changed file keeps its old passages until the new ones are ready, or have failed."""
        known = database.stamps()
        deleted = known.keys() - {file.name for file in files}
        if deleted:
            database.write(removed=deleted)
            database.scrub()
        changed = [file for file in files if known.get(file.name) != file.stamp]
        console = Console(stderr=True)
        is_quiet = not (shows_progress and changed and console.is_terminal)
        ready: list[Entry] = []
        done, waiting = 0, 0
        try:
            for file in changed if is_quiet else track(changed, "Indexing", console=console, transient=True):
                ready.append(entry_of(file, self._encoding, self.embeddings))
                done, waiting = done + 1, waiting + len(ready[-1].passages)
                if waiting >= _PASSAGES_A_COMMIT:
                    database.write(ready)
                    ready, waiting = [], 0
        finally:
            database.write(ready, removed=[file.name for file in changed[done:]])
