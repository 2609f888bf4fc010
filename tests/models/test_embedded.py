"""The embedded models' parts that need no real model."""

import json
import sys
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest

from langgraph_reflexion import ChatEmbedded, ConfigError, RunError, load_embeddings, load_model, load_ranker
from langgraph_reflexion.core.files import cache_folder
from langgraph_reflexion.models.embedded import convert, engine, hardware, weights
from langgraph_reflexion.models.embedded.quantise import q4_k

SETTINGS = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "max_position_embeddings")
CONFIG = {"model_type": "llama", "num_hidden_layers": 1, "rope_theta": 1, "rms_norm_eps": 1, "vocab_size": 1}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "added_tokens": [],
    "model": {"vocab": {"a": 0}, "merges": ["a a"]},
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A checkpoint that every name downloads, and the patterns that were asked for."""
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))
    Path("model").mkdir()
    config = CONFIG | dict.fromkeys(SETTINGS, 2) | {"bos_token_id": 0, "eos_token_id": 0}
    for name, content in (("config.json", config), ("tokenizer.json", TOKENIZER), ("chat_template.jinja", "x")):
        Path("model", name).write_text(json.dumps(content))
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, allow_patterns, **_: asked.extend(allow_patterns) or "model"
    )
    return asked


def usable():
    return [path for path in cache_folder().glob("*") if path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("fault", "error"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), RunError)]
)
def test_a_failed_conversion_leaves_nothing_usable(hub, monkeypatch, fault, error):
    def failing(source, target):
        target.write_bytes(b"half")
        raise fault

    monkeypatch.setattr(convert, "convert", failing)
    with pytest.raises(error):
        weights.find_weights("owner/model")
    assert usable() == []
    monkeypatch.setattr(convert, "convert", lambda source, target: target.write_bytes(b"whole"))
    assert weights.find_weights("owner/model").read_bytes() == b"whole"


@pytest.mark.parametrize(
    "load", [weights.find_weights, *(lambda name, f=f: f(f"embedded:{name}") for f in (load_embeddings, load_ranker))]
)
def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, load):
    Path("model/config.json").write_text(json.dumps({"model_type": "gpt2", "architectures": ["GPT2"]}))
    with pytest.raises(ConfigError, match="Cannot convert"):
        load("owner/other")
    assert not any("safetensors" in pattern for pattern in hub)


def test_a_damaged_download_is_removed_but_a_users_file_is_not(hub):
    (file := Path("model/model.safetensors")).write_bytes(b"\xff" * 40)
    with pytest.raises(RunError, match="damaged"):
        weights.find_weights("./model")
    assert file.exists()
    with pytest.raises(RunError, match="run again"):
        weights.find_weights("owner/model")
    assert (file.exists(), usable()) == (False, [])


def test_a_damaged_conversion_is_removed(hub, monkeypatch):
    monkeypatch.setattr(convert, "convert", lambda source, target: target.write_bytes(b"GGUF and no more"))
    with pytest.raises(RunError, match="Run again"):
        ChatEmbedded("owner/model").load()
    assert usable() == []


def test_offline_the_first_releases_cached_model_still_serves(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *args, **kwargs: 1 / 0)
    monkeypatch.setattr(engine, "load", lambda model, window: weights.find_weights(model))
    with pytest.raises(RunError, match="Could not download"):
        load_model("embedded")
    cache_folder().mkdir()
    (cache_folder() / "SmolLM2-1.7B-Instruct-232bfe095b41.gguf").touch()
    assert load_model("embedded").model == "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def test_a_mistyped_path():
    with pytest.raises(ConfigError, match="neither an existing path"):
        weights.find_weights("./models/none.gguf")


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"pip install 'langgraph-reflexion\[embedded\]'"):
        ChatEmbedded("owner/model").load()


def test_q4_k_reads_back_with_less_error_than_q4_0():
    kinds, values = gguf.GGMLQuantizationType, np.random.default_rng(0).normal(0, 0.02, (8, 512)).astype("f4")
    values[0, :32], values[1, :256], values[2, :32] = 0.05, 0, -0.05
    ours = gguf.dequantize(q4_k(values), kinds.Q4_K) - values
    assert ours.std() < (gguf.dequantize(gguf.quantize(values, kinds.Q4_0), kinds.Q4_0) - values).std()
    assert abs(ours).max() < 0.01


def test_the_notice_names_only_what_the_build_lacks():
    Path("cpu").write_text("flags : avx2 avx512f avx512_vnni")
    assert hardware.unused_instructions("CPU : AVX2 = 1 | ", Path("cpu")) == ["AVX512_VNNI", "AVX512"]
    assert hardware.unused_instructions("CPU : AVX512 = 1 | AVX512_VNNI = 1 | ", Path("cpu")) == []


def test_an_embedder_and_a_ranker_on_ollama(ollama):
    ollama.script = lambda request: [[1.0, float("bee" in text)] for text in request["input"]]
    assert load_embeddings("ollama:nomic").embed_query("bee") == [1.0, 1.0]
    assert load_ranker("ollama:nomic")("bee", ["ant", "a bee"]) == pytest.approx([0.7071, 1.0], abs=1e-3)
