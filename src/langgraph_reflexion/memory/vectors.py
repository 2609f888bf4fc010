"""Lessons' embeddings, kept apart for each embedder."""

import json
import uuid
from typing import Any

import numpy as np

from .store import Store

# Unrelated to any task. Their vectors identify an embedder, and show what similarity it gives to unrelated text.
_PROBES = [
    "The heron stood still in the reeds.",
    "Grandmother's plum jam needs more sugar.",
    "Violins tune to an oboe.",
]
_BATCH = 256


class Vectors:
    """Embeds lessons when they are first needed, so that writes stay cheap and a new embedder needs no migration."""

    def __init__(self, store: Store, embeddings: Any) -> None:
        self._store, self._embeddings, self._space = store, embeddings, ""
        self._probes: Any = None
        self._done = 0

    def embed_query(self, task: str) -> Any:
        """Bring the stored vectors up to date, and embed the task. Holds no transaction while the embedder works."""
        store = self._store
        if not self._space:
            self._identify()
        while True:
            with store.reading():
                last = store.db.run("SELECT max(seq) FROM reflexion_vectors WHERE space = ?", self._space)[0][0]
                waiting = store.after(max(last or 0, self._done), _BATCH)
            if not waiting:
                return unit(self._embeddings.embed_query(task))
            texts = {seq: f"{lesson.text}\n{lesson.task}".strip() for seq, lesson in waiting.items() if lesson.text}
            vectors = self._embeddings.embed_documents(list(texts.values())) if texts else []
            with store.writing():
                for seq, vector in zip(texts, vectors, strict=True):
                    store.db.add_vector(self._space, seq, unit(vector))
            self._done = max(waiting)

    def similar(self, query: Any, limit: int) -> dict[int, float]:
        """Similarities rescaled so that 0 is unrelated text: some embedders give that a cosine of 0.7."""
        base = float(np.clip(np.median(self._probes @ query), 0.0, 0.9))
        return {
            seq: (cosine - base) / (1 - base)
            for seq, cosine in self._store.db.nearest(self._space, query, limit).items()
        }

    def _identify(self) -> None:
        self._probes = np.array([unit(vector) for vector in self._embeddings.embed_documents(_PROBES)])
        model = getattr(self._embeddings, "model_name", None) or getattr(self._embeddings, "model", None)
        label = f"{type(self._embeddings).__name__} {model if isinstance(model, str) else ''}"
        db = self._store.db
        with db.transaction(writing="schema"):
            db.prepare_vectors()
            for name, value in db.run("SELECT name, value FROM reflexion_meta WHERE name != 'version'"):
                known_label, probes = json.loads(value)
                if (
                    known_label == label
                    and np.shape(probes) == self._probes.shape
                    and np.allclose(probes, self._probes, atol=0.01)
                ):
                    embedder = name
                    break
            else:
                embedder = f"embedder-{uuid.uuid4().hex[:8]}"
                db.set_meta(embedder, json.dumps([label, self._probes.astype(float).round(4).tolist()]))
        self._space = f"{embedder}:{self._store.prefix}"


def unit(vector: Any) -> Any:
    array = np.nan_to_num(np.asarray(vector, dtype=np.float32))
    return array / (np.linalg.norm(array) or np.float32(1))
