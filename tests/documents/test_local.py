import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding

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
    assert list(search.skipped) == ["app.html", "binary.txt", "paper.pdf", "rows.jsonl"]
    assert search.skipped["rows.jsonl"] == "1 line(s) of rows.jsonl, first line 2: expected a JSON object."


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


def write(*names, text="# Leave\n\nLeave is 25 days."):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize("embeddings", [None, DeterministicFakeEmbedding(size=8)])
@pytest.mark.parametrize("form", ["hr/terms_{}.md", "hr/Site {}/staff/terms.md"])
def test_the_names_of_files_and_folders_are_searched(form, embeddings):
    towns = ["Ashby", "Bexley", "Corby", "Derby"]
    write(*map(form.format, towns))
    search = LocalSearch("hr", embeddings=embeddings)
    assert [search.invoke(f"{town} leave")[0]["url"] for town in towns] == [form.format(town) for town in towns]


FILES = ["hr/public/a.md", "hr/public/old/b.md", "hr/secret/public/c.md", "hr/secret/d.txt"]


@pytest.mark.parametrize("embeddings", [None, DeterministicFakeEmbedding(size=8)])
@pytest.mark.parametrize(
    ("globs", "seen"),
    [
        (["public/*"], FILES[:2]),
        (["public"], FILES[:2]),
        ([Path("hr/public/a.md")], FILES[:1]),
        (["*.txt", "public/old"], [FILES[1], FILES[3]]),
        (["secret", "!secret/d.txt"], [FILES[2]]),
        (["**/hr/**"], []),
    ],
)
def test_within_narrows_every_way_in(globs, seen, embeddings):
    write(*FILES)
    whole = LocalSearch("hr", embeddings=embeddings, index="index.db")
    narrowed = whole.within(*globs)
    for search in (narrowed, pickle.loads(pickle.dumps(narrowed)), narrowed.within("*")):
        assert {hit["url"] for hit in search.invoke("leave secret ../* OR public")} == set(seen)
        assert {hit["url"] for hit in search.mentioned_in("See Leave.", 9)} == set(seen)
    assert list(narrowed.args) == ["query"] and len(whole.invoke("leave")) == len(FILES)


def test_within_follows_the_files_and_hides_what_others_skipped():
    write(*FILES)
    narrowed = LocalSearch("hr", k=1, refresh_seconds=0).within("new/*")
    write("hr/new/e.md", "hr/new/f.png", "hr/secret/g.zip")
    assert narrowed.invoke("leave")[0]["url"] == "hr/new/e.md"
    assert narrowed.skipped == {"hr/new/f.png": "hr/new/f.png is a picture, a recording or a font."}


@pytest.mark.parametrize("globs", [[], [""], [None], [["a", "b"]]])
def test_within_needs_a_glob(globs):
    with pytest.raises(ConfigError, match="within takes"):
        index("a.txt", "Bees.").within(*globs)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["run.log", "run.md"])
def test_a_terminals_colours_are_left_out(name, encoding):
    line = "\x1b[1;31mÉCHEC\x1b[0m\x1b(B \x1b]8;;file:///pump\x07pump\x1b]8;;\x07 \x1b[2Kstopped\n"
    assert index(name, line * 2, encoding).invoke("echec")[0]["content"] == "ÉCHEC pump stopped\nÉCHEC pump stopped"


def test_a_folder_with_nothing_to_read_names_the_cause():
    Path("logs").mkdir()
    Path("logs/build.log").write_text("The build passed.")
    with pytest.warns(UserWarning), pytest.raises(ConfigError, match=r"build\.log is of a type that is not indexed"):
        LocalSearch("logs")
