"""What the shared flags build: searches, memories, and the models that help with them."""

import atexit
import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..core.errors import ReflexionError
from ..core.files import cache_folder

logger = logging.getLogger(__name__)
_PASSAGES = 10


@dataclass(frozen=True)
class Searching:
    """`--docs`, `--search` and the flags that go with them."""

    docs: list[Path] | None
    search: str | None
    include: list[str] | None
    encoding: str | None

    def __bool__(self) -> bool:
        return bool(self.docs or self.search)

    def __str__(self) -> str:
        return repr([[str(path.resolve()) for path in self.docs or []], self.search, self.include, self.encoding])

    def parts(self) -> dict[str, Any]:
        """The `search_tool`, `ranker` and `judge` for a graph."""
        from .. import load_judge, load_ranker
        from ..retrieval.web import web_search

        tools = [web_search(self.search)] if self.search else []
        tools = [self._local(self.docs), *tools] if self.docs else tools
        if not tools:
            return {}
        helpers = {"ranker": _helper("RANKER", load_ranker), "judge": _helper("JUDGE", load_judge)}
        return {"search_tool": tools if len(tools) > 1 else tools[0], **helpers}

    def _local(self, docs: list[Path]) -> Any:
        from .. import LocalSearch

        embeddings = embedder() if all(path.exists() for path in docs) else None
        # A passage's url is its path as it was typed, so that is part of the index's name.
        named = repr([[(str(path), str(path.resolve())) for path in docs], self.include, embeddings is None])
        index = cache_folder() / "indexes" / f"{hashlib.sha256(named.encode()).hexdigest()[:16]}.sqlite"
        settings: dict[str, Any] = {"k": _PASSAGES, "embeddings": embeddings, "include": self.include}
        try:
            index.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds the documents' text.
            settings["index"] = index
        except OSError as error:
            logger.warning("The index is not kept, as %s cannot be made: %s.", index.parent, error.strerror)
        return LocalSearch(docs, encoding=self.encoding, **settings)


def embedder() -> Any:
    from .. import load_embeddings

    return _helper("EMBEDDINGS", load_embeddings)


def _helper(role: str, load: Callable[[str | None], Any]) -> Any:
    """The model that `REFLEXION_<role>` names. If it names none, the embedded one, where that can be had."""
    name = os.environ.get(f"REFLEXION_{role}") or None
    if name == "none" or (name is None and find_spec("onnxruntime") is None):
        return None
    try:
        return load(name)
    except ReflexionError as error:
        if name:
            raise
        logger.warning("Going on with no %s; REFLEXION_%s=none stops this notice. %s", role.lower(), role, error)
        return None


def open_memory(location: str | None, namespace: str, recalls: bool = False, **settings: Any) -> Any:
    """A memory that is closed when the command ends, or None.

    One that `recalls` gets the embedder. PostgreSQL may lack pgvector, so there the embedder must be asked for by name.
    """
    if location is None:
        return None
    from ..learning.memory import Memory

    if recalls and ("://" not in location or os.environ.get("REFLEXION_EMBEDDINGS")):
        settings["embeddings"] = embedder()
    memory = Memory(location, namespace, **settings)
    atexit.register(memory.close)
    return memory
