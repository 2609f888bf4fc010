"""A BERT checkpoint as an ONNX graph: a sentence embedder, or a cross-encoder with one score."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import ConfigError, describe
from .onnx_graph import FUSED, Graph


def settings(folder: Path, is_ranker: bool) -> dict[str, Any]:
    """Reads no weights, so it can refuse a model before they are downloaded."""
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        config["tokenizer"] = (folder / "tokenizer.json").read_text("utf-8")
        if not is_ranker:
            config |= json.loads((folder / "1_Pooling/config.json").read_bytes())
            config |= json.loads((folder / "sentence_bert_config.json").read_bytes())
        pools = config.get("pooling_mode_mean_tokens") or config.get("pooling_mode_cls_token")
        scores = config["architectures"] == ["BertForSequenceClassification"] and len(config["id2label"]) == 1
        if (config["model_type"], config["hidden_act"]) != ("bert", "gelu") or not (scores if is_ranker else pools):
            raise ValueError(f"it is {config['architectures'][0]}")
    except (OSError, KeyError, ValueError) as error:
        kind = "cross-encoders with one score" if is_ranker else "sentence-transformers models"
        raise ConfigError(
            f"Cannot convert the model in {folder}: only BERT {kind} run here. {describe(error)}"
        ) from error
    return config


def convert(folder: Path, target: Path, is_ranker: bool) -> None:
    config = settings(folder, is_ranker)
    graph, inputs = Graph(folder, "bert.", config["layer_norm_eps"]), ("word", "position", "token_type")
    op, dense, normed, weight = graph.op, graph.dense, graph.normed, graph.weight
    word, position, kind = (op("Gather", weight(f"embeddings.{name}_embeddings.weight"), name) for name in inputs)
    x = normed(op("Add", word, kind), position, "embeddings.LayerNorm")
    for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        matrix, bias = (np.concatenate([weight(f"{part}.{end}") for part in parts]) for end in ("weight", "bias"))
        attended = op("Attention", x, matrix.T, bias, num_heads=config["num_attention_heads"], domain=FUSED)
        x = normed(dense(attended, f"{layer}.attention.output.dense"), x, f"{layer}.attention.output.LayerNorm")
        hidden = op("Gelu", dense(x, f"{layer}.intermediate.dense"), domain=FUSED)
        x = normed(dense(hidden, f"{layer}.output.dense"), x, f"{layer}.output.LayerNorm")
    if is_ranker or config["pooling_mode_cls_token"]:
        x = op("Gather", x, np.array([0]), axis=1)
    x = op("ReduceMean", x, axes=[1], keepdims=0)
    x = dense(op("Tanh", dense(x, "pooler.dense")), "classifier") if is_ranker else op("LpNormalization", x)
    longest = config.get("max_seq_length", config["max_position_embeddings"])
    graph.save(target, inputs, x, {"tokenizer": config["tokenizer"], "max_tokens": str(longest)})
