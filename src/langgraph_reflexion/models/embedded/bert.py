"""A BERT checkpoint as an ONNX graph: a sentence embedder, or a cross-encoder with one score."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...core.errors import ConfigError, describe
from .safetensors import read_tensors

_FUSED = "com.microsoft"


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
    """The graph takes one text at a time, so it needs no padding or mask. The tokenizer is stored inside it."""
    config = settings(folder, is_ranker)
    weights = {name.removeprefix("bert."): tensor for name, tensor in read_tensors(folder)}
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def op(kind: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                constants.append(numpy_helper.from_array(np.ascontiguousarray(given), f"w{len(constants)}"))
            names.append(given if isinstance(given, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"x{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def dense(x: str, name: str) -> str:
        return op("Add", op("MatMul", x, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

    def normed(x: str, skip: str, name: str) -> str:
        scale, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return op("SkipLayerNormalization", x, skip, scale, bias, epsilon=config["layer_norm_eps"], domain=_FUSED)

    inputs = ("word", "position", "token_type")
    try:
        word, position, kind = (op("Gather", weights[f"embeddings.{name}_embeddings.weight"], name) for name in inputs)
        x = normed(op("Add", word, kind), position, "embeddings")
        for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
            parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
            matrix, bias = (np.concatenate([weights[f"{part}.{end}"] for part in parts]) for end in ("weight", "bias"))
            attended = op("Attention", x, matrix.T, bias, num_heads=config["num_attention_heads"], domain=_FUSED)
            x = normed(dense(attended, f"{layer}.attention.output.dense"), x, f"{layer}.attention.output")
            hidden = op("Gelu", dense(x, f"{layer}.intermediate.dense"), domain=_FUSED)
            x = normed(dense(hidden, f"{layer}.output.dense"), x, f"{layer}.output")
        if is_ranker or config["pooling_mode_cls_token"]:
            x = op("Gather", x, np.array([0]), axis=1)
        x = op("ReduceMean", x, axes=[1], keepdims=0)
        x = dense(op("Tanh", dense(x, "pooler.dense")), "classifier") if is_ranker else op("LpNormalization", x)
    except KeyError as error:
        raise ConfigError(f"The checkpoint in {folder} lacks the tensor {error}.") from error
    graph = helper.make_graph(
        nodes,
        "bert",
        [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1, "tokens"]) for name in inputs],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, None)],
        constants,
    )
    model = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    )
    longest = config.get("max_seq_length", config["max_position_embeddings"])
    helper.set_model_props(model, {"tokenizer": config["tokenizer"], "max_tokens": str(longest)})
    target.write_bytes(model.SerializeToString())
