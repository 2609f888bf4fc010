"""An embedder, a ranker and an entailment model that run in this process, on ONNX Runtime."""

from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal

import numpy as np
from langchain_core.embeddings import Embeddings

from ...core.errors import RunError, require
from ...core.text import storable
from . import hardware
from .weights import Conversion, converted, discard

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_CHARS_READ = 10_000  # Far more than the 512 tokens that such a model takes.


class _Encoder:
    def __init__(self, model: str, role: Literal["embedder", "ranker", "judge"]) -> None:
        runtime, tokenizers, _ = (require(name, "embedded") for name in ("onnxruntime", "tokenizers", "onnx"))
        from . import bart, bert

        check, write = (partial(step, is_ranker=role == "ranker") for step in (bert.settings, bert.convert))
        steps: Any = (bart.settings, bart.convert) if role == "judge" else (check, write)
        path = converted(model, Conversion(".onnx" if role == "embedder" else f".{role}.onnx", 1, *steps))
        options = runtime.SessionOptions()
        options.intra_op_num_threads = hardware.threads() or 0
        options.add_session_config_entry("session.force_spinning_stop", "1")  # The chat model needs the cores next.
        try:
            self._session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            stored = self._session.get_modelmeta().custom_metadata_map
            tokenizer = tokenizers.Tokenizer.from_str(stored["tokenizer"])
        except Exception as error:
            raise RunError(discard(path)) from error
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=int(stored["max_tokens"]))
        self._tokenizer = tokenizer.compile()

    def __call__(self, *texts: str) -> Any:
        """The output for a text, or for a pair of them."""
        read = [storable(text[:_CHARS_READ]) for text in texts]
        encoded = self._tokenizer.encode(read if len(read) > 1 else read[0])
        known = {"word": encoded.ids, "position": range(len(encoded.ids)), "token_type": encoded.type_ids}
        known["previous"] = np.roll(encoded.ids, 1)  # BART's decoder starts from the text's closing token.
        inputs = {given.name: np.array([known[given.name]], np.int64) for given in self._session.get_inputs()}
        return self._session.run(None, inputs)[0][0]


encoder = cache(_Encoder)


@dataclass(frozen=True)
class EmbeddedEmbeddings(Embeddings):
    """Unit vectors. A text is read up to the model's own limit, which is 256 tokens for the default."""

    model: str = DEFAULT_EMBEDDER

    def embed_query(self, text: str) -> list[float]:
        return list(map(float, encoder(self.model, "embedder")(text)))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return list(map(self.embed_query, texts))


@dataclass(frozen=True)
class EmbeddedRanker:
    """Scores are the cross-encoder's logits. A query and a text are read up to 512 tokens together."""

    model: str = DEFAULT_RANKER

    def __call__(self, query: str, texts: list[str], /) -> list[float]:
        return [_logit(self.model, query, text[:_CHARS_READ]) for text in texts]


@lru_cache(maxsize=1024)  # Each round ranks the earlier sources again.
def _logit(model: str, query: str, text: str) -> float:
    return float(encoder(model, "ranker")(query, text)[0])


@lru_cache(maxsize=1024)
def entailment(model: str, premise: str, hypothesis: str) -> tuple[float, float]:
    """The probabilities that the premise implies the hypothesis, and that it contradicts it."""
    implies, _, contradicts = map(float, encoder(model, "judge")(premise, hypothesis))
    return implies, contradicts
