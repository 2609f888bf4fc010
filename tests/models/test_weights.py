import json
import sys

import pytest

from langgraph_reflexion import ChatEmbedded, ConfigError
from langgraph_reflexion.models.embedded import convert, weights


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def test_an_interrupted_conversion_leaves_nothing_usable(folder, monkeypatch):
    def interrupted(source, target):
        target.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(convert, "convert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        weights.find_weights(str(folder))
    assert {path.suffix for path in weights.cache_folder().iterdir()} <= {".lock"}
    monkeypatch.setattr(convert, "convert", lambda source, target: target.write_bytes(b"whole"))
    assert weights.find_weights(str(folder)).read_bytes() == b"whole"


def test_another_architecture_is_pointed_to_gguf(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    (folder / "tokenizer.json").write_text(json.dumps({"pre_tokenizer": None}))
    with pytest.raises(ConfigError, match="GGUF"):
        weights.find_weights(str(folder))


def test_a_mistyped_path():
    with pytest.raises(ConfigError, match="neither an existing path"):
        weights.find_weights("./models/none.gguf")


def test_a_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"pip install 'langgraph-reflexion\[embedded\]'"):
        ChatEmbedded("owner/model").load()
