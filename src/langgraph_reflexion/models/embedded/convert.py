"""Quantise a SmolLM-family checkpoint to GGUF with NumPy alone, one tensor at a time."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ...core.errors import ConfigError, describe

logger = logging.getLogger(__name__)
# These tensors, and all of a very small model, lose too much at 4 bits.
_SENSITIVE = ("token_embd", "output.", "attn_v", "ffn_down")
_SMALL_HIDDEN_SIZE = 1024
_ADVICE = "For any other model pass a GGUF file, as a path or as 'owner/repository/file.gguf'."


def convert(folder: Path, target: Path) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    try:
        config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
        splitters = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
        if config["model_type"] != "llama" or config.get("rope_scaling") or splitters != ["Digits", "ByteLevel"]:
            raise ValueError("only the SmolLM2 family is converted from safetensors")
        _add_architecture(writer, config)
        _add_tokenizer(writer, folder, config, tokenizer)
        _add_tensors(writer, folder, config)
    except (FileNotFoundError, KeyError, ValueError) as error:
        raise ConfigError(f"Cannot convert the model in {folder}: {describe(error)}. {_ADVICE}") from error
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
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
    for key, tensor in _tensors(folder):
        if (name := names.get_name(key, try_suffixes=(".weight",))) is None:
            raise ValueError(f"unknown tensor {key}")
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows; the checkpoint pairs the two halves of each head.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
            continue
        precise = config["hidden_size"] <= _SMALL_HIDDEN_SIZE or any(part in name for part in _SENSITIVE)
        kind = gguf.GGMLQuantizationType.Q8_0 if precise else gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
        if "attn_q" in name and (done := done + 1) % 6 == 1:
            logger.info("Quantising layer %d of %d (first run only)", done, layers)
    if done != layers:
        raise ValueError(f"its safetensors files hold {done} of {layers} layers")


def _tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Read safetensors directly: its own library cannot give bfloat16 to NumPy."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            start = 8 + int.from_bytes(file.read(8), "little")
            if start > path.stat().st_size:
                raise ValueError(f"{path.name} is damaged")
            header = json.loads(file.read(start - 8))
            header.pop("__metadata__", None)
            for key, entry in header.items():
                begin, end = entry["data_offsets"]
                file.seek(start + begin)
                data = np.frombuffer(
                    file.read(end - begin), {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[entry["dtype"]]
                )
                values = (data.astype(np.uint32) << 16).view(np.float32) if entry["dtype"] == "BF16" else data
                yield key, values.astype(np.float32, copy=False).reshape(entry["shape"])
