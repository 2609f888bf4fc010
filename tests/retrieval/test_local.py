import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langgraph_reflexion import ConfigError, LocalSearch

FRENCH = "Le café coûte 3 € à Orléans, “très” cher."


def index(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return LocalSearch(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, newline):
    search = index("menu.md", f"# Menu{newline}{newline}{FRENCH}{newline}", encoding)
    assert search.invoke("cafe orleans") == [{"title": "Menu", "url": "menu.md", "content": FRENCH, "lines": [3, 3]}]


@pytest.mark.parametrize(
    ("text", "query", "encoding"),
    [
        ("北京是中国的首都，也是历史悠久的文化名城。", "中国首都", "utf-8"),
        ("東京は日本の首都です。人口はとても多いです。", "日本の首都はどこ", "utf-8"),
        ("東京は日本の首都です。人口はとても多いです。電車で移動するのが便利です。", "首都", "shift_jis"),
        ("Москва является столицей России и крупнейшим городом страны.", "МОСКВА", "cp1251"),
        ("दिल्ली भारत की राजधानी है", "राजधानी", "utf-8"),
        ("กรุงเทพเป็นเมืองหลวงของไทย", "เมืองหลวง", "utf-8"),
    ],
)
def test_any_script(text, query, encoding):
    assert index("a.txt", text, encoding).invoke(query)[0]["content"] == text


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.md", "# Guide\n```\n# not a heading\n```\n## Bees\nBees make honey.", "Guide: Bees"),
        ("a.rst", "=====\nGuide\n=====\n\nBees\n----\n\nBees make honey.", "Guide: Bees"),
        (
            "a.HTML",
            "<title>Guide</title><script>honey()</script><h2>Bees</h2><p>Bees <b>make</b>\nhoney.",
            "Guide: Bees",
        ),
        ("a.jsonl", json.dumps({"Title": "Bees", "Text": "Bees make honey."}) + "\n\n", "Bees"),
    ],
)
def test_formats(name, content, title):
    (hit,) = index(name, content).invoke("honey")
    assert (hit["title"], hit["url"], hit["content"]) == (title, name, "Bees make honey.")
    assert "honey." in content.split("\n")[hit["lines"][1] - 1]


def test_a_long_file_is_split_and_loses_nothing():
    search = index("long.txt", " ".join(f"Sentence number n{n} is here." for n in range(500)) + "x" * 5000 + " tail")
    for word in ("n0", "n250", "n499", "tail"):
        (hit,) = search.invoke(word)
        assert word in hit["content"] and len(hit["content"]) <= 1200


def test_skipped_files_are_named():
    Path("good.md").write_text("Bees make honey.")
    Path("binary.txt").write_bytes(bytes(range(256)) * 9)
    Path("paper.pdf").write_bytes(b"%PDF")
    Path("rows.jsonl").write_text('{"text": "Wasps sting."}\n{oops\n')
    Path("app.html").write_text("<body><script>render()</script></body>")
    with pytest.warns(UserWarning) as caught:
        search = LocalSearch(".")
    said = " ".join(str(warning.message) for warning in caught)
    assert all(text in said for text in ("binary.txt", "paper.pdf", "first line 2", "app.html holds no text"))
    assert len(search.invoke("honey wasps")) == 2


@pytest.mark.parametrize("path", ["missing", "."])
def test_nothing_to_search(path):
    with pytest.raises(ConfigError):
        LocalSearch(path)


def test_any_query_is_text_not_syntax():
    search = pickle.loads(pickle.dumps(index("a.txt", "An off-by-one error in 6 * 7.")))

    @given(st.text() | st.sampled_from(['"', "a AND", "NEAR(", "title:*", "6 * 7?", "^-"]))
    def finds(query):
        assert len(search.invoke(f"off-by-one {query}")) == 1

    finds()
