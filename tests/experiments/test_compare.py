import asyncio
import json
import re
import threading
from pathlib import Path

import pytest
from langchain_core.embeddings import Embeddings

from langgraph_reflexion import ConfigError, LocalSearch, MockLLM, ReflexionOptions, compare, run_batch
from langgraph_reflexion.experiments.summary import paired
from tests.scripted import DONE, DRAFT, RULE, TASK, Learner, search


def tasks(count, **fields):
    row = {"match": r"^\d{4}-", "rule": RULE, "expected": "2020-01-02", "task_type": "dates"}
    return [{"task": f"Date of event {n}?", **row, **fields} for n in range(count)]


def rows(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_arms():
    comparison = compare(Learner(), tasks(8))
    figures = {name: (arm["by_attempt"], arm["calls_per_task"]) for name, arm in comparison.summary["arms"].items()}
    assert figures == {
        "single": ([0, 0, 0], 1),
        "resample": ([0, 0, 0], 3),
        "feedback": ([0, 1, 1], 2),
        "reflexion": ([0, 1, 1], 3),
        "memory": ([7 / 8, 1, 1], 10 / 8),
    }
    lines = {line.split(":")[0]: line for line in str(comparison).splitlines()}
    assert lines["feedback against resample, pass rate"].endswith("better.")
    assert lines["reflexion against feedback, pass rate"].endswith("within noise.")


def test_the_grader_is_apart_from_the_loop():
    llm = MockLLM(["2020-01-02"])
    (row,) = compare(llm, tasks(1, expected="1999-09-09"), arms=["feedback"]).rows
    assert (row["passed"], row["correct"], "1999" in str(llm.calls)) == (True, False, False)
    with pytest.raises(ConfigError, match="no check for the loop"):
        compare(llm, tasks(1, match=""))


def test_research_is_graded_on_its_words():
    comparison = compare(
        MockLLM([DRAFT, DONE]), [{"task": TASK, "expected": "paris"}], arms="single", search_tool=search
    )
    assert comparison.summary["arms"]["single"]["solved"] == 1


def test_the_paired_interval_matches_newcombes_example():
    """Newcombe (1998), 'Improved confidence intervals for the difference between binomial proportions based on paired data'."""
    result = paired([(True, True)] * 36 + [(True, False)] * 12 + [(False, True)] * 2)
    assert result["interval"] == pytest.approx([0.0569, 0.3404], abs=1e-4)
    assert paired([(True, False)] * 5)["within_noise"] and not paired([(True, False)] * 6)["within_noise"]


def test_the_report_shows_what_the_memory_did_beside_a_baseline():
    comparison = compare(Learner(), tasks(8), arms="single,memory")
    page = comparison.save_html("report.html").read_text()
    assert "✓ memory (try 2)" in page and "Example: Date of event 0? → 2020-01-02" in page
    single, memory = re.findall(r'points="([^"]*)"[^>]*opacity', page.split("Learning curve")[1])
    assert [[point.split(",")[1] for point in line.split()] for line in (single, memory)] == [
        ["200.0"] * 4,
        ["56.0", "20.0", "20.0", "20.0"],
    ]


def test_noise_is_explained_where_the_interval_excludes_zero():
    assert "but 5 won and 0 lost is still within noise." in str(compare(Learner(), tasks(5), arms="single,feedback"))


def test_with_feedback_from_the_answers_first_tries_lead():
    text = str(compare(Learner(), tasks(2), arms="single,memory", feedback="correction"))
    assert text.index("single, first tries") < text.index("single, pass rate")


def test_the_memory_arm_recalls_by_meaning():
    class Same(Embeddings):
        def embed_query(self, text):
            return [1.0, 0.5]

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    unlike = [{"task": text, "match": "."} for text in ("Parcel missing", "Package late")]
    for embeddings, shown in ((None, []), (Same(), [{"task": "Parcel missing", "answer": "post"}])):
        rows = compare(MockLLM(["post"] * 2), unlike, arms="memory", embeddings=embeddings).rows
        assert rows[1]["examples_used"] == shown


def test_the_report_keeps_text_as_text():
    attack = "<script>alert(1)</script>"
    comparison = compare(MockLLM([attack]), tasks(1, task=attack, id=attack, rule=attack), arms=["single"])
    page = comparison.save_html("new/report.html").read_text()
    assert "<script" not in page and page.count("&lt;script&gt;") == 5


def test_one_failure_does_not_end_the_rest_and_resuming_redoes_only_what_is_missing():
    assert run_batch(
        MockLLM(["2020-01-02", OSError("down"), "2020-01-02", "2020-01-02"]), tasks(4), "out.jsonl", concurrency=1
    ) == {
        "tasks": 4,
        "passed": 3,
        "errors": 1,
    }
    Path("out.jsonl").write_text(Path("out.jsonl").read_text()[:-40])
    assert run_batch(MockLLM(["2020-01-02"] * 2), tasks(4), "out.jsonl") == {"tasks": 4, "passed": 4, "errors": 0}
    assert sorted(row["id"] for row in rows()) == ["1", "2", "3", "4"]


def test_a_resumed_memory_arm_keeps_its_lessons_and_a_fresh_one_has_none():
    def first_tries(count):
        return [
            row["correct_by_attempt"][0]
            for row in compare(Learner(), tasks(count), arms=["memory"], out="out.jsonl").rows
        ]

    assert (first_tries(1), first_tries(2)) == ([False], [False, True])
    Path("out.jsonl").unlink()
    assert first_tries(1) == [False]


def test_other_files_and_other_settings_are_refused():
    Path("notes.jsonl").write_text('{"task": "mine"}\n')
    with pytest.raises(ConfigError, match="not a result"):
        run_batch(Learner(), tasks(1), "notes.jsonl")
    assert Path("notes.jsonl").read_text() == '{"task": "mine"}\n'
    run_batch(Learner(), tasks(1), "out.jsonl")
    with pytest.raises(ConfigError, match="another number of attempts"):
        run_batch(Learner(), tasks(1), "out.jsonl", max_iterations=5)
    for part in ("check", "grade"):
        with pytest.raises(ConfigError, match=f"another {part}"):
            run_batch(Learner(), tasks(1), "out.jsonl", **{part: lambda task: bool})


def test_concurrency_is_bounded():
    active, peaks = set(), []

    def check(task):
        async def slow(answer):
            active.add(task.id)
            await asyncio.sleep(0.2)
            peaks.append(len(active))
            active.remove(task.id)
            return True

        return slow

    run_batch(Learner(), tasks(6), "out.jsonl", check=check, concurrency=3, checkpoints="checkpoints.db")
    assert (max(peaks), len(rows())) == (3, 6)


def test_other_documents_or_options_are_refused():
    for name in "ab":
        Path(f"{name}.md").write_text("Paris is the capital of France.")
    run_batch(MockLLM([DRAFT, DONE]), [TASK], "out.jsonl", search_tool=LocalSearch("a.md"))
    with pytest.raises(ConfigError, match="another search"):
        run_batch(MockLLM([]), [TASK], "out.jsonl", search_tool=LocalSearch("b.md"))
    with pytest.raises(ConfigError, match="another set of options"):
        run_batch(
            MockLLM([]), [TASK], "out.jsonl", search_tool=LocalSearch("a.md"), options=ReflexionOptions(redraft=False)
        )


def test_a_task_whose_every_search_failed_runs_again():
    for found, errors in ((OSError("down"), 1), ([], 0)):
        llm = MockLLM([DRAFT, DONE])
        totals = run_batch(llm, [TASK], "out.jsonl", search_tool=lambda query, found=found: found, max_iterations=1)
        assert (totals["errors"], len(llm.calls)) == (errors, 2)


def test_a_row_added_at_the_top_runs_alone():
    run_batch(MockLLM(["2020-01-02"] * 4), [*tasks(3), *tasks(1)], "out.jsonl")
    moved = [*tasks(1, task="New?"), *tasks(3), *tasks(1)]
    assert run_batch(MockLLM(["2020-01-02"]), moved, "out.jsonl") == {"tasks": 5, "passed": 5, "errors": 0}
    assert sorted((row["id"], row["task"]) for row in rows()) == [(str(n), x["task"]) for n, x in enumerate(moved, 1)]


def test_a_batch_in_progress_cannot_be_started_again():
    started, go_on = threading.Event(), threading.Event()

    def actor(task):
        started.set()
        return go_on.wait(30) and "2020-01-02"

    (first := threading.Thread(target=run_batch, args=(None, tasks(1), "out.jsonl"), kwargs={"actor": actor})).start()
    assert started.wait(30)
    with pytest.raises(ConfigError, match="Another run"):
        run_batch(None, tasks(1), "out.jsonl", actor=actor)
    go_on.set()
    first.join()
    assert len(rows()) == 1


@pytest.mark.parametrize(("feedback", "first_tries"), [("verdict", [False] * 3), ("correction", [False, True, True])])
def test_your_own_agent_learns_from_expected(feedback, first_tries):
    def actor(request):
        return "2020-01-02" if "2020-01-02" in request else "soon"

    comparison = compare(None, tasks(3, match=""), arms=["memory"], actor=actor, feedback=feedback)
    assert [row["correct_by_attempt"][0] for row in comparison.rows] == first_tries
    assert "expected" in str(comparison)
