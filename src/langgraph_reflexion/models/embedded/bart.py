"""A BART entailment checkpoint as an ONNX graph, with its matrices at eight bits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ...core.errors import ConfigError, describe
from .onnx_graph import FUSED, Graph

_LABELS = ("entailment", "neutral", "contradiction")
_BLOCK = 64
_FIRST_POSITION = 2


class _Bart(Graph):
    def dense(self, x: str, name: str) -> str:
        rows, columns = (matrix := self.weight(f"{name}.weight")).shape
        blocks = matrix.reshape(rows, columns // _BLOCK, _BLOCK)
        scales = np.maximum(np.abs(blocks).max(-1, keepdims=True), 1e-12) / 127
        quantised = (np.rint(blocks / scales) + 128).astype(np.uint8)
        shape = {"K": columns, "N": rows, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.op("MatMulNBits", x, quantised, scales.ravel(), domain=FUSED, **shape)
        return self.op("Add", product, self.weight(f"{name}.bias"))

    def attend(self, x: str, to: str, name: str, heads: int, is_causal: bool = False) -> str:
        parts = self.dense(x, f"{name}.q_proj"), self.dense(to, f"{name}.k_proj"), self.dense(to, f"{name}.v_proj")
        attended = self.op("MultiHeadAttention", *parts, num_heads=heads, unidirectional=int(is_causal), domain=FUSED)
        return self.normed(self.dense(attended, f"{name}.out_proj"), x, f"{name}_layer_norm")

    def stack(self, config: dict[str, Any], side: str, words: str, tokens: str, encoded: str = "") -> str:
        places = self.op("Gather", self.weight(f"{side}.embed_positions.weight")[_FIRST_POSITION:], "position")
        x = self.op("Cast", self.op("Gather", words, tokens), to=onnx.TensorProto.FLOAT)
        x, heads = self.normed(x, places, f"{side}.layernorm_embedding"), config[f"{side}_attention_heads"]
        for layer in (f"{side}.layers.{n}" for n in range(config[f"{side}_layers"])):
            x = self.attend(x, x, f"{layer}.self_attn", heads, is_causal=bool(encoded))
            x = self.attend(x, encoded, f"{layer}.encoder_attn", heads) if encoded else x
            hidden = self.op("Gelu", self.dense(x, f"{layer}.fc1"), domain=FUSED)
            x = self.normed(self.dense(hidden, f"{layer}.fc2"), x, f"{layer}.final_layer_norm")
        return x


def settings(folder: Path) -> dict[str, Any]:
    """Reads no weights, so it can refuse a model before they are downloaded."""
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        config["tokenizer"] = (folder / "tokenizer.json").read_text("utf-8")
        if config["architectures"] != ["BartForSequenceClassification"] or config["scale_embedding"]:
            raise ValueError(f"it is {config['architectures'][0]}")
        config["order"] = [config["label2id"][label] for label in _LABELS]
    except (OSError, KeyError, ValueError) as error:
        raise ConfigError(
            f"Cannot convert the model in {folder}: only BART entailment models run here. {describe(error)}"
        ) from error
    return config


def convert(folder: Path, target: Path) -> None:
    """The output is the probabilities of entailment, of neither, and of contradiction."""
    config, graph = settings(folder), _Bart(folder, "model.", 1e-5)
    words = graph.op("Identity", graph.weight("shared.weight").astype(np.float16))
    x = graph.stack(config, "decoder", words, "previous", graph.stack(config, "encoder", words, "word"))
    x = graph.op("ReduceMean", graph.op("Gather", x, np.array([-1]), axis=1), axes=[1], keepdims=0)
    x = graph.op("Tanh", Graph.dense(graph, x, "classification_head.dense"))
    x = graph.op("Softmax", Graph.dense(graph, x, "classification_head.out_proj"))
    properties = {"tokenizer": config["tokenizer"], "max_tokens": str(config["max_position_embeddings"])}
    graph.save(
        target, ("word", "previous", "position"), graph.op("Gather", x, np.array(config["order"]), axis=1), properties
    )
