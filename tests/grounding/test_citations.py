import pytest
from hypothesis import given
from hypothesis import strategies as st

from langgraph_reflexion.grounding.citations import check, cited_ids, markers, reference
from langgraph_reflexion.retrieval import evidence
from tests.scripted import PARIS, TASK

SOURCES = [
    {"id": 1, **PARIS},
    {
        "id": 2,
        "title": "Seine",
        "url": "https://example.org/Seine_(river)",
        "content": "The Seine flows through Paris.",
    },
    {"id": 3, "title": "Bees", "url": "notes/bees.md", "content": "Bees make honey."},
]
FULL = "The Seine flows through Paris"


@pytest.mark.parametrize(
    ("answer", "claimed", "kept", "ids"),
    [
        (f"{FULL} [2].", [], f"{FULL} [2].", [2]),
        (f"{FULL}.", ["2"], f"{FULL}.", [2]),
        (f"{FULL}.", [], f"{FULL}.", []),
        (f"{FULL} [1, 2, 9].", [], f"{FULL} [1][2].", [1, 2]),
        (f"{FULL} [3].", ["3"], f"{FULL}.", []),
        (f"{FULL}.", ["Seine", "http://www.example.org/paris/"], f"{FULL}.", [1, 2]),
        (f"{FULL}.", ["Paris Match, 1987", "https://example.org/par"], f"{FULL}.", []),
        (f"{FULL} [1].", ["[1] https://example.org/Seine_(river)"], f"{FULL} [2].", [2]),
        (f"{FULL} [1].", ["[1] Paris - https://invented.example"], f"{FULL}.", []),
        (f"{FULL} [1].", ["Smith et al., 2020"], f"{FULL}.", []),
        (f"{FULL} (https://invented.example/a).", [], f"{FULL}.", []),
        (f"[{FULL}](https://invented.example/a).", [], f"{FULL}.", []),
        (f"{FULL}, see https://example.org/paris.", [], f"{FULL}, see https://example.org/paris.", [1]),
        (f"{FULL} in `a[7]`, b[0], [2024] [2].", [], f"{FULL} in `a[7]`, b[0], [2024] [2].", [2]),
        ("Yes [1].", [], "Yes [1].", [1]),
    ],
)
def test_only_what_was_retrieved_and_cited_is_kept(answer, claimed, kept, ids):
    assert check(answer, claimed, SOURCES, TASK) == (kept, [reference(SOURCES[n - 1]) for n in ids])


PIECES = st.sampled_from(
    ["Paris ", "Seine", "[1]", "[2]", "[7]", "[1-3]", "[", "]", "9", " https://invented.example/x ", "."]
)
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=12).map("".join)


@given(TEXTS, st.lists(TEXTS, max_size=3))
def test_every_marker_and_reference_names_a_source(answer, claimed):
    kept, references = check(answer, claimed, SOURCES, TASK)
    assert set(references) <= set(map(reference, SOURCES))
    assert set(markers(kept)) <= set(cited_ids(references))


def test_a_page_is_one_source_and_a_files_passages_are_several():
    sources = []
    files = [{"title": "Notes", "url": "notes.md", "content": text} for text in ("First.", "Second.", "First.")]
    evidence.add(sources, [PARIS, {**PARIS, "content": "It lies on the Seine."}, *files], TASK)
    assert [source["content"] for source in sources] == [
        f"{PARIS['content']} … It lies on the Seine.",
        "First.",
        "Second.",
    ]


def test_the_second_hop_outranks_noise():
    pages = {
        "Night Owl": "A director born in a night town.",
        "Ines Brandt": "Ines Brandt was born in Graz.",
        "Night Ferry": "Night Ferry is a film by the director Ines Brandt.",
    }
    sources = [{"id": n, "title": title, "url": "", "content": text} for n, (title, text) in enumerate(pages.items())]
    ranked = evidence.rank("Where was the director of Night Ferry born?", sources)
    assert [source["title"] for source in ranked] == ["Night Ferry", "Ines Brandt", "Night Owl"]
