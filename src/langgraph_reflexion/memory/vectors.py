"""Embeddings of lessons and examples, kept apart for each embedder."""

import json
import uuid
from functools import lru_cache
from typing import Any

import numpy as np

from .database import Database
from .shelf import Shelf

# Unrelated to any task. Their vectors identify an embedder, and show what similarity it gives to unrelated text.
_PROBES = [
    "The heron stood still in the reeds.",
    "Grandmother's plum jam needs more sugar.",
    "Violins tune to an oboe.",
]
_BATCH = 256


class Vectors:
    """Embeds records when they are first needed, so that writes stay cheap and a new embedder needs no migration."""

    def __init__(self, database: Database, embeddings: Any) -> None:
        self._db, self._embeddings, self._name = database, embeddings, ""
        self._probes: Any = None
        self._embed = lru_cache(16)(lambda task: unit(embeddings.embed_query(task)))

    def similar(self, shelf: Shelf[Any], task: str, limit: int, task_type: str | None = None) -> dict[int, float]:
        """Similarities by `seq`, rescaled so that 0 is unrelated text: some embedders give that a cosine of 0.7."""
        with self._db.transaction():
            (live,) = shelf.counts(["live"])
        if not live:
            return {}
        self._name = self._name or self._identify()
        self._catch_up(shelf, space := f"{self._name}:{shelf.prefix}")
        query = self._embed(task)
        base = float(np.clip(np.median(self._probes @ query), 0.0, 0.9))
        with self._db.transaction():
            nearest = self._db.nearest(space, query, limit, task_type, live)
        return {seq: (cosine - base) / (1 - base) for seq, cosine in nearest.items()}

    def _catch_up(self, shelf: Shelf[Any], space: str) -> None:
        """Holds no transaction while the embedder works."""
        db, done = self._db, 0
        while True:
            with db.transaction():
                last = db.run("SELECT max(seq) FROM reflexion_vectors WHERE space = ?", space)[0][0]
                waiting = shelf.after(max(last or 0, done), _BATCH)
            if not waiting:
                return
            if texts := {seq: text for seq, item in waiting.items() if (text := shelf.embeddable(item))}:
                vectors = self._embeddings.embed_documents(list(texts.values()))
                with db.transaction(writing=shelf.ns):
                    for seq, vector in zip(texts, vectors, strict=True):
                        db.add_vector(space, seq, unit(vector))
            done = max(waiting)

    def _identify(self) -> str:
        signature = Signature(self._embeddings)
        self._probes = signature.probes
        with self._db.transaction(writing="schema"):
            self._db.prepare_vectors(self._probes.shape[1])
            for name, value in self._db.run("SELECT name, value FROM reflexion_meta WHERE name != 'version'"):
                if signature.matches(json.loads(value)):
                    return str(name)
            name = f"embedder-{uuid.uuid4().hex[:8]}"
            self._db.set_meta(name, json.dumps(signature.stored))
            return name


class Signature:
    """What an embedder is recognised by: its name, and its vectors for the probes."""

    def __init__(self, embeddings: Any) -> None:
        self.probes = np.array([unit(vector) for vector in embeddings.embed_documents(_PROBES)])
        model = getattr(embeddings, "model_name", None) or getattr(embeddings, "model", None)
        label = f"{type(embeddings).__name__} {model if isinstance(model, str) else ''}"
        self.stored = [label, self.probes.astype(float).round(4).tolist()]

    def matches(self, stored: list[Any]) -> bool:
        label, probes = stored
        return (
            label == self.stored[0]
            and np.shape(probes) == self.probes.shape
            and np.allclose(probes, self.probes, atol=0.01)
        )


def unit(vector: Any) -> Any:
    array = np.nan_to_num(np.asarray(vector, dtype=np.float32))
    return array / (np.linalg.norm(array) or np.float32(1))
