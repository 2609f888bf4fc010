"""A capable model drafts, writes and reviews. Its replies here are scripted, so these test the mechanics alone."""

import re
import threading

import pytest
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel

from langgraph_reflexion import MockLLM, ModelProfile, ReflexionOptions, RunError, Support, create_reflexion_graph
from langgraph_reflexion.research.caveats import caveat
from tests.scripted import CONFIRMED, DRAFT, PARIS, TASK, capable, prompt, reply, review, search

ANSWER = "Paris is the capital [1]."
MEALS = {
    "title": "Meals",
    "url": "meals.md",
    "content": "It was $55 until 2025.\nThe allowance is\n**$70** a day.[3] Keep receipts.",
}
TRAINS = {"title": "Trains", "url": "trains.md", "content": "Trains are second class. The line opened in 2018."}
RIGHT_YEAR = ("supported", "opened in 2018")
WRONG_YEAR = ("contradicted", "opened in 2018", "The source gives another year.")


def run(*replies, found=(MEALS, TRAINS), rounds=3, parts=None, **options):
    graph, llm = capable([DRAFT, *replies], lambda query: list(found), parts=parts, **options)
    result = graph.invoke({"task": TASK, "max_iterations": rounds})
    assert len(llm.calls) == len(replies) + 1
    return result, llm


def verdicts(result):
    return [claim["verdict"] for claim in result["claims"]]


def test_twenty_sentences_are_checked_in_three_calls_that_share_their_opening():
    pages = [
        {"title": f"Page {n}", "url": f"{n}.md", "content": f"Fact {n} holds. " + "Some filler text. " * 60}
        for n in range(1, 21)
    ]
    answer = " ".join(f"It is known that fact {n} holds [{n}]." for n in range(1, 21))
    result, llm = run(answer, review(*(("supported", f"Fact {n} holds") for n in range(1, 21))), found=pages)
    assert (result["stop_reason"], verdicts(result), result["usage"]["llm_calls"]) == (
        "complete",
        ["supported"] * 20,
        3,
    )
    sources = prompt(llm, 1)[: prompt(llm, 1).index("\n\nUnchecked draft")]
    assert prompt(llm, 2).startswith(sources) and pages[-1]["content"] in sources
    assert "<s20>It is known that fact 20 holds [20]." in prompt(llm, 2)


def test_a_wrong_figure_is_caught_and_mended_in_two_more_calls():
    result, llm = run("It opened in 2013 [2].", review(WRONG_YEAR), "It opened in 2018 [2].", review(RIGHT_YEAR))
    assert (result["current_attempt"], result["stop_reason"]) == ("It opened in 2018 [2].", "complete")
    assert result["searches"] == [TASK, "France capital city"]
    for seen in ("Your earlier answer: It opened in 2013 [2].", "Why: The source gives", "says: opened in 2018"):
        assert seen in prompt(llm, 3)
    assert "Contradicted: “It opened in 2013.” The source gives another year." in result["reflections"][1]
    assert result["current_reflection"] == result["reflections"][2]


@pytest.mark.parametrize(
    "quote",
    ["The allowance is\n**$70** a day.", "The allowance is $70 a day.", "allowance is $70 a day. Keep receipts"],
)
def test_the_quote_is_the_reviewers_own_as_the_source_writes_it(quote):
    (claim,) = run("The allowance is **$70** [1].", review(("supported", quote)))[0]["claims"]
    assert claim["quote"] in MEALS["content"] and "$70" in claim["quote"] and "$55" not in claim["quote"]


@pytest.mark.parametrize("quote", ["The allowance is $90", "The allowance is $7", "The allowance is $7.0", "", "..."])
def test_support_with_a_quote_that_no_source_has_is_unconfirmed(quote):
    result, _ = run("The allowance is $90 [1].", review(("supported", quote)))
    assert (result["stop_reason"], result["success_achieved"], verdicts(result)) == (
        "unconfirmed",
        False,
        ["unchecked"],
    )
    assert "The allowance is $90." in caveat(result)


def test_a_true_sentence_that_cites_the_wrong_source_fails():
    result, _ = run("It opened in 2018 [1].", review(RIGHT_YEAR), rounds=1)
    assert (verdicts(result), result["claims"][0]["reason"]) == (
        ["unsupported"],
        "It is [2] that says this. Cite that.",
    )


def test_a_sentence_with_no_marker_cites_the_source_of_its_quote():
    result, _ = run("It opened in 2018.", review(RIGHT_YEAR))
    assert (result["references"], result["stop_reason"]) == (["[2] Trains - trains.md"], "complete")


def test_advice_headings_and_gaps_are_no_claims():
    answer = "## What to do\n\nIt opened in 2018 [2]. I would go by train. The sources give no fare."
    result, _ = run(answer, review("no claim", RIGHT_YEAR, "no claim", "gap"))
    assert (result["current_attempt"], result["stop_reason"], verdicts(result)) == (answer, "complete", ["supported"])


def test_a_heading_can_be_a_false_claim():
    result, _ = run(
        "## It opened in 2013\n\nTrains are second class [2].",
        review(WRONG_YEAR, ("supported", "second class")),
        rounds=1,
    )
    assert verdicts(result) == ["contradicted", "supported"]


@pytest.mark.parametrize("of_the_code", ["no claim", ("supported", "")])
def test_code_that_the_review_does_not_fail_stands(of_the_code):
    answer = "It opened in 2018 [2].\n\n```js\nusers.forEach(user => send(user))\n```"
    assert run(answer, review(RIGHT_YEAR, of_the_code))[0]["stop_reason"] == "complete"


def test_the_critique_is_the_reflection_and_its_queries_are_the_next_search():
    critique = review(
        RIGHT_YEAR, "gap", complete=False, missing="The fare is not given.", queries=["<dialog> vs <details>"]
    )
    llm = MockLLM([DRAFT, "It opened in 2018 [1]. No fare is given.", critique, "Paris it is [2].", CONFIRMED])
    options = ReflexionOptions(profile=ModelProfile(reviews=True))
    graph = create_reflexion_graph(llm, lambda query: [PARIS] if "dialog" in query else [TRAINS], options=options)
    result = graph.invoke({"task": TASK})
    assert result["reflections"][1] == "Missing: The fare is not given.\nSuperfluous: nothing"
    assert (result["searches"][-1], result["stop_reason"]) == ("<dialog> vs <details>", "complete")
    assert "Missing: The fare is not given." in prompt(llm, 3) and "request_search" not in prompt(llm, 3)


def test_a_question_with_no_answer_is_searched_again_and_then_left():
    result, _ = run("The sources do not answer the question.", review(complete=False, queries=["another way"]))
    assert (result["stop_reason"], result["searches"][-1], result["claims"]) == ("stalled", "another way", [])


def test_a_part_that_the_writer_left_out_earns_one_rewrite():
    short = ["It opened in 2018 [2].", review(RIGHT_YEAR, complete=False, missing="the class")]
    assert run(*short, *short)[0]["stop_reason"] == "stalled"


@pytest.mark.parametrize(
    "failure", [ValueError("overloaded"), "I like it.", '{"findings": [{"sen', {"findings": 3}, review()]
)
def test_a_default_review_that_fails_leaves_the_answer_unconfirmed(failure):
    result, _ = run("It opened in 2018 [2].", failure)
    assert (result["current_attempt"], result["stop_reason"]) == ("It opened in 2018 [2].", "unconfirmed")


def test_a_users_judge_that_raises_is_an_error():
    with pytest.raises(RunError):
        run(ANSWER, parts={"judge": MockLLM([ValueError("overloaded")])})


def test_a_judge_takes_the_place_of_the_writers_own_review():
    judge = MockLLM([review(RIGHT_YEAR)])
    assert verdicts(run("It opened in 2018 [2].", parts={"judge": judge})[0]) == ["supported"]


def test_with_checking_off_complete_is_the_writers_word():
    result, llm = run("It opened in 2013 [2].", parts={"judge": False})
    assert (result["stop_reason"], verdicts(result)) == ("complete", ["unchecked"])
    assert "<request_search>" in prompt(llm, 1)


def test_an_unsure_judge_ends_the_run_unless_an_evaluator_passes_it():
    unsure = {"judge": lambda claim, sources: Support("unchecked")}
    assert run(ANSWER, parts=unsure)[0]["stop_reason"] == "unconfirmed"
    assert run(ANSWER, parts=unsure | {"evaluator": bool})[0]["stop_reason"] == "passed"


def test_a_full_answer_with_one_fault_beats_a_single_sentence():
    first = ["It opened in 2018 [2].", review(RIGHT_YEAR, complete=False, missing="the rest")]
    full = "It opened in 2018 [2]. " * 5 + "It closed in 2013 [2]."
    result, _ = run(*first, full, review(*[RIGHT_YEAR] * 5, "unsupported"), rounds=2)
    assert (result["current_attempt"], result["success_achieved"]) == (full, False)
    assert "It closed in 2013." in result["warnings"][0]


def test_every_key_is_from_the_best_round():
    full = "It opened in 2018 [2]. Trains are second class [2]. It closed in 2013 [2]."
    first = review(RIGHT_YEAR, ("supported", "second class"), "unsupported", missing="first critique")
    result, _ = run(full, first, "It is $90 [1].", review("unsupported"), rounds=2)
    assert (result["current_attempt"], result["references"]) == (full, ["[2] Trains - trains.md"])
    assert len(result["claims"]) == 3 and "first critique" in result["current_reflection"]


def test_an_answer_that_its_review_approves_beats_a_longer_one_with_a_false_claim():
    long = "It opened in 2018 [2]. " * 4 + "It closed in 2013 [2]."
    result, _ = run(long, review(*[RIGHT_YEAR] * 4, "unsupported"), "It opened in 2018 [2].", review(RIGHT_YEAR))
    assert (result["current_attempt"], result["stop_reason"]) == ("It opened in 2018 [2].", "complete")


def test_a_judges_last_round_that_is_not_the_best_is_not_complete():
    long = "Trains are second class [2]. " * 4 + "It has moons [2]."
    result, _ = run(long, "Trains are second class [2].", parts={"judge": lambda claim, sources: "moons" not in claim})
    assert (result["current_attempt"], result["stop_reason"]) == (long, "stalled")


class Memo(BaseModel):
    dollars: int
    notes: list[str]


def test_the_values_of_a_structured_answer_are_claims():
    written = reply("It is $70 [1].", "nothing", [], ["1"], result={"dollars": 9000, "notes": ["Daily [7]"]})
    findings = review(("supported", "$70"), ("contradicted", "$70"), ("supported", "a day"))
    result, llm = run(written, findings, rounds=1, answer=Memo)
    assert "<s2>dollars: 9000" in prompt(llm, 2)
    assert (verdicts(result)[1], result["success_achieved"]) == ("contradicted", False)
    assert any("[7]" in warning for warning in result["warnings"])

    result, _ = run(written, rounds=1, answer=Memo, parts={"judge": lambda claim, sources: "9000" not in claim})
    assert verdicts(result) == ["supported", "unsupported", "supported"]


class Approver(MockLLM):
    """Confirms each tagged sentence with the words of its source."""

    def _generate(self, messages, *args, **kwargs):
        self.calls.append(messages)
        facts = re.findall(r"<s\d+>It is known that (fact \d+ holds)", messages[-1].text)
        findings = review(*(("supported", fact) for fact in facts if fact in messages[-1].text.split("Question:")[0]))
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(str(findings).replace("'", '"').replace("True", "true")))]
        )


def test_a_long_answer_is_reviewed_in_parts_that_fit_the_judges_window():
    pages = [
        {"title": "Page", "url": f"{n}.md", "content": f"Here fact {n} holds. " + "Filler. " * 90} for n in range(1, 21)
    ]
    answer = " ".join(f"It is known that fact {n // 5 + 1} holds [{n // 5 + 1}]." for n in range(100))
    judge = Approver([], profile={"max_input_tokens": 4096})
    result, _ = run(answer, found=pages, parts={"judge": judge})
    assert (verdicts(result), result["stop_reason"]) == (["supported"] * 100, "complete")
    assert len(judge.calls) > 2 and all(len(call[-1].text) < 4 * 3072 for call in judge.calls)


def test_rewording_an_earlier_answer_needs_no_search():
    asked = []
    findings = review(("supported", "Paris is the capital"))
    graph, llm = capable([reply(missing="nothing", queries=[]), "París es la capital.", findings], asked.append)
    result = graph.invoke({"messages": [("user", TASK), ("ai", ANSWER), ("user", "Put that in Spanish")]})
    assert (asked, result["stop_reason"], result["warnings"], result["references"]) == ([], "complete", [], [])
    assert "Assistant: Paris is the capital" in prompt(llm, 1) and "[1]" not in prompt(llm, 1)


def test_a_follow_ups_queries_are_sent_alone():
    graph, _ = capable([reply(queries=["Paris by train"]), ANSWER, CONFIRMED], search)
    result = graph.invoke({"messages": [("user", TASK), ("ai", ANSWER), ("user", "How do I get there?")]})
    assert result["searches"] == ["Paris by train"]


def test_a_sentence_about_a_sources_date_may_quote_its_label():
    dated = [{**PARIS, "published_date": "2025-12-20"}]
    result, _ = run("该标准发布于2025年12月20日 [1]。", review(("supported", "2025-12-20")), found=dated)
    assert (result["stop_reason"], result["claims"][0]["quote"]) == ("complete", "2025-12-20")


def test_a_chat_judge_heeds_the_graphs_timeout():
    class Slow(MockLLM):
        def _generate(self, *args, **kwargs):
            threading.Event().wait(2)

    with pytest.raises(RunError, match="model_timeout"):
        run(ANSWER, parts={"judge": Slow([])}, model_timeout=0.3, retries=0)
