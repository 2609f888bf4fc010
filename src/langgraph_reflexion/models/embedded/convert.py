"""Quantise a safetensors checkpoint to GGUF with NumPy alone, one tensor at a time."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf

from ...core.errors import ConfigError, describe
from .quantise import BLOCK, q4_k
from .safetensors import read_tensors

logger = logging.getLogger(__name__)
# These tensors, and all of a very small model, keep 8 bits. They are few, and lose most at 4.
_SENSITIVE = ("token_embd", "output", "attn_v")
_SMALL_HIDDEN_SIZE = 1024
_ADVICE = "For any other model pass a GGUF file, as a path or as 'owner/repository/file.gguf'."


@dataclass(frozen=True)
class _Family:
    architecture: gguf.MODEL_ARCH
    splitters: tuple[str, ...]
    """The steps of the checkpoint's pre-tokenizer, which tell it from others of its `model_type`."""
    pre_tokenizer: str
    """llama.cpp's name for those steps."""
    scales: Mapping[str, str] = field(default_factory=dict)
    """GGUF keys, and the settings in `config.json` that fill them."""


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "llama-bpe"),
    "granite": _Family(
        gguf.MODEL_ARCH.GRANITE,
        ("ByteLevel",),
        "refact",
        {
            "attention.scale": "attention_multiplier",
            "embedding_scale": "embedding_multiplier",
            "residual_scale": "residual_multiplier",
            "logit_scale": "logits_scaling",
        },
    ),
}


def plan(folder: Path) -> gguf.GGUFWriter:
    """All of the file but its tensors. It reads no weights, so it can refuse a model before they are downloaded."""
    try:
        config = _read(folder / "config.json")
        family = _FAMILIES.get(config["model_type"])
        tokenizer = _read(folder / "tokenizer.json") if family else {}
        splitter = tokenizer.get("pre_tokenizer") or {}
        splitters = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
        if not family or splitters != family.splitters or config.get("rope_scaling") or "quantization_config" in config:
            raise ValueError("only the Granite 3, SmolLM2 and SmolLM3 families are converted from safetensors")
        writer = gguf.GGUFWriter(None, gguf.MODEL_ARCH_NAMES[family.architecture])
        _add_architecture(writer, config, family)
        _add_tokenizer(writer, folder, config, tokenizer, family)
    except (FileNotFoundError, KeyError, ValueError) as error:
        raise ConfigError(f"Cannot convert the model in {folder}: {describe(error)}. {_ADVICE}") from error
    return writer


def convert(folder: Path, target: Path) -> None:
    writer = plan(folder)
    try:
        _add_tensors(writer, folder, _read(folder / "config.json"))
    except (KeyError, ValueError) as error:
        raise ConfigError(f"The weights in {folder} do not fit its settings: {describe(error)}.") from error
    try:
        writer.write_header_to_file(target)
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any], family: _Family) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    for key, setting in family.scales.items():
        writer.add_float32(f"{writer.arch}.{key}", config[setting])


def _add_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], tokenizer: dict[str, Any], family: _Family
) -> None:
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(ids, key=ids.__getitem__)
    kinds = {
        text: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for text, token in added.items()
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = folder / "chat_template.jinja"
    writer.add_chat_template(
        template.read_text("utf-8") if template.exists() else _read(folder / "tokenizer_config.json")["chat_template"]
    )


def _add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    layers = config["num_hidden_layers"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    done = 0
    for key, tensor in read_tensors(folder):
        if (name := names.get_name(key, try_suffixes=(".weight",))) is None:
            raise ValueError(f"unknown tensor {key}")
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows; the checkpoint pairs the two halves of each head.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
            continue
        precise = config["hidden_size"] <= _SMALL_HIDDEN_SIZE or name.split(".")[-2] in _SENSITIVE
        kind = gguf.GGMLQuantizationType.Q8_0 if precise or tensor.shape[1] % BLOCK else gguf.GGMLQuantizationType.Q4_K
        writer.add_tensor(name, q4_k(tensor) if kind.name == "Q4_K" else gguf.quantize(tensor, kind), raw_dtype=kind)
        if "attn_q" in name and (done := done + 1) % 6 == 1:
            logger.info("Quantising layer %d of %d (first run only)", done, layers)
    if done != layers:
        raise ValueError(f"its safetensors files hold {done} of {layers} layers")
