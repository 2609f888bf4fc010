"""The index on disk."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langchain_core.embeddings import Embeddings

from langgraph_reflexion import ConfigError, LocalSearch


class Counting(Embeddings):
    """Takes a word and its synonym for the same."""

    def __init__(self, words=("heart", "myocardial"), stop_at=None):
        self.words, self.stop_at, self.read = words, stop_at, []

    def embed_query(self, text):
        return [float(any(word in text for word in self.words)), 0.1, 0.1 * (len(self.words[0]) > 5)]

    def embed_documents(self, texts):
        if self.stop_at and any(self.stop_at in text for text in texts):
            raise KeyboardInterrupt
        self.read += [text.split("\n")[0] for text in texts if text.split("\n")[0] in "abc"]
        return list(map(self.embed_query, texts))


@pytest.fixture(autouse=True)
def _files():
    Path("notes").mkdir()
    for name, text in {"a": "Bees make honey.", "b": "A myocardial infarction hurts."}.items():
        Path(f"notes/{name}.md").write_text(text)


def opened(embeddings=None):
    return LocalSearch("notes", index="kept/index.db", embeddings=embeddings)


def test_only_what_changed_is_read_again():
    assert opened(Counting()).invoke("heart")[0]["url"] == "notes/b.md"
    Path("notes/a.md").write_text("Wasps sting often.")
    Path("notes/c.md").write_text("Ants march.")
    search = opened(embeddings := Counting())
    assert (embeddings.read, search.invoke("wasps")[0]["url"]) == (["a", "c"], "notes/a.md")
    Path("notes/c.md").unlink()
    search = opened(embeddings := Counting())
    assert (embeddings.read, len(search.invoke("ants"))) == ([], 2)


def test_another_embedder_rebuilds_it():
    opened(Counting())
    opened(other := Counting(("sweetness", "honey")))
    assert other.read == ["a", "b"]
    assert opened().invoke("heart") == []


def test_an_interrupted_one_is_finished():
    with pytest.raises(KeyboardInterrupt):
        opened(Counting(stop_at="infarction"))
    assert len(opened(Counting()).invoke("anything")) == 2


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_damaged_one_is_rebuilt(kept):
    opened()
    (file := Path("kept/index.db")).write_bytes(file.read_bytes()[:kept] + b"junk" * 2000)
    with pytest.warns(UserWarning, match="damaged"):
        assert opened().invoke("honey")


def test_another_database_is_left_alone():
    with closing(sqlite3.connect("mine.db")) as db:
        db.execute("CREATE TABLE files (name)")
    before = Path("mine.db").read_bytes()
    with pytest.raises(ConfigError, match="other data"):
        LocalSearch("notes", index="mine.db")
    assert Path("mine.db").read_bytes() == before
