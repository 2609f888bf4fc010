"""Learning from feedback as people give it: on some failures, late, and in their own words."""

import pytest
from langchain.agents import create_agent

from benchmarks import complaints
from langgraph_reflexion import (
    Memory,
    MockLLM,
    ModelProfile,
    ReflexionOptions,
    VerificationResult,
    create_reflexion_graph,
    reflexion,
)
from langgraph_reflexion.middleware import ReflexionMiddleware
from tests.memory.agents import record, run_agent

NOTE = "Customer was angry, call them back"


@pytest.mark.parametrize("delay", [0, 30])
def test_only_some_failures_are_reported(delay):
    assert complaints.comment_stays(1, delay=delay)
    assert not complaints.idle_comment_is_activated(1, delay=delay)


def test_a_real_agent_steps_back_from_misleading_corrections():
    assert complaints.memory_steps_back(1, complaints.through_middleware)


def test_a_memory_that_helps_is_not_stepped_back_from():
    world = complaints.World(0.3, with_examples=0.9, corrects=True)
    with Memory() as memory:
        right = list(complaints.stream(memory, world, seed=1, runs=200))
        assert not memory.stats()["task_types"]["tickets"]["stepped_back"]
    assert sum(right[100:]) > 80


@pytest.mark.parametrize("answers", [["ok"], ["bad", "ok"], ["bad", "worse"]])
def test_a_complaint_counts_whatever_the_evaluator_made_of_the_run(memory, answers):
    def complaint_rate():
        return memory.stats()["task_types"]["route"]["complaint_rate"]

    middleware = ReflexionMiddleware(lambda answer: answer == "ok", memory=memory, task_type="route", max_attempts=2)
    agent = create_agent(MockLLM(answers), middleware=[middleware])
    result = agent.invoke({"messages": [("user", "Route it")]})["reflexion"]
    assert complaint_rate() == 0
    memory.feedback(result["run_id"], passed=False, by="ann")
    assert complaint_rate() == 1
    memory.revert(by="ann")
    assert complaint_rate() == 0


def test_complaints_give_a_complaint_rate_and_no_pass_rate(memory):
    for number in range(50):
        run_id = record(memory, f"Task {number}")
        if number % 25 == 0:
            memory.feedback(run_id, passed=False)
    figures = memory.stats()
    progress = figures["task_types"]["route"]
    assert (progress["runs"], progress["judged"], progress["complaint_rate"]) == (50, 2, 0.04)
    assert (progress["first_try_rate"], progress["curve"]) == (None, [])
    assert "complaints" in figures["insights"][0]


@pytest.mark.parametrize("rule", ["Answer in French.", "Use lowercase.", "Reply in JSON.", "Whisper."])
def test_a_short_rule_is_learned_and_wins_its_trial(rule):
    with Memory() as memory:
        graph = create_reflexion_graph(
            None,
            actor=lambda request: "good" if rule in request else "bad",
            evaluator=lambda answer: VerificationResult(answer == "good", rule, kind="rule"),
            memory=memory,
        )
        runs = [graph.invoke({"task": f"Task {n}", "task_type": "t", "run_id": f"r{n}"}) for n in range(40)]
        first_tries = [run["evaluations"][0]["passed"] for run in runs]
        assert [(lesson.text, lesson.status) for lesson in memory.lessons()] == [(rule, "active")]
    assert all(first_tries[1:12]) and all(first_tries[-10:])


@pytest.mark.parametrize("case", [complaints.reworded_lesson_stays, complaints.lesson_of_an_error_stays])
def test_a_lesson_that_is_worded_anew_each_time_is_one_lesson_and_stays(case):
    assert case(1)


def test_a_comment_is_shown_with_its_task_and_always_as_a_note(memory):
    run_id = run_agent(memory, "My card is late")["run_id"]
    memory.feedback(run_id, passed=False, comment=NOTE, correction="delivery")
    prompt = run_agent(memory, "Where is my card?")["prompt"]
    assert f"My card is late\nA reviewer's note on this task: {NOTE}\ndelivery" in prompt
    assert all("A reviewer's note" in line for line in prompt.splitlines() if NOTE in line)


def test_a_comment_that_holds_the_answer_stays_with_its_task(memory):
    memory.feedback(record(memory, "Capital of Peru?"), passed=False, comment="It is Lima.", correction="Lima")
    no_examples = ReflexionOptions(examples_shown=0)
    assert "Lima" not in run_agent(memory, "Capital of Chad?", options=no_examples)["prompt"]
    assert "It is Lima." in run_agent(memory, "Capital of Peru?", options=no_examples)["prompt"]


def test_an_amended_comment_replaces_the_first(memory):
    run_id = record(memory, "Card fee")
    memory.feedback(run_id, passed=False, comment="Fees go to sales.")
    memory.feedback(run_id, passed=False, comment="Fees go to billing.")
    assert [lesson.text for lesson in memory.lessons()] == ["Fees go to billing."]
    assert "sales" not in run_agent(memory, "Card fee")["prompt"]


def test_a_comment_stays_while_another_run_has_it(memory):
    first, second = record(memory, "Card fee"), record(memory, "Loan fee")
    for run_id in (first, second):
        memory.feedback(run_id, passed=False, comment="Fees go to billing.")
    memory.feedback(first, passed=True)
    assert [(lesson.evidence, lesson.task) for lesson in memory.lessons()] == [([second], "")]


@pytest.mark.parametrize(("first", "second"), [("5", "-5"), ("x > 5", "x < 5"), ("C#", "C++"), ("mb", "MB")])
def test_a_retry_that_differs_at_all_is_judged(first, second):
    options = ReflexionOptions(profile=ModelProfile(examples=True))
    assert reflexion(MockLLM([first, second]), task="Pick", verify=lambda answer: answer == second, options=options).ok
