import itertools
import json
import re
import threading
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage

from langgraph_reflexion import ConfigError, Memory, MockLLM, StoreError
from langgraph_reflexion.core import limits
from tests.memory.agents import record


class Reflector:
    """Replies by a function of the prompt."""

    def __init__(self, reply=lambda prompt: "Ask for the order number first."):
        self.reply = reply
        self.prompts = []

    def invoke(self, messages):
        self.prompts.append(messages[-1].text)
        reply = self.reply(messages[-1].text)
        return AIMessage(reply if isinstance(reply, str) else json.dumps(reply))


def talk(task, *turns, **fields):
    roles = itertools.cycle(["user", "assistant"])
    return {"messages": [{"role": next(roles), "content": text} for text in (task, *(turns or ["Done."]))], **fields}


def failures(count):
    return [talk(f"Task {number}.", id=f"run-{number}", passed=False) for number in range(count)]


def looked_up(task, order, **fields):
    call = {"id": "1", "function": {"name": "find", "arguments": json.dumps({"order": order})}}
    row = talk(task, **fields)
    row["messages"][1:1] = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Found."},
    ]
    return row


def test_all_that_a_log_teaches_waits_for_approval(memory):
    rows = [talk("Refund me.", id="a", passed=False, comment="Never refund."), talk("Refund me.", "No.", passed=True)]
    report = memory.learn_from(rows, Reflector(), task_type="shop")
    (lesson,) = memory.lessons()
    assert (report["candidates"], report["episodes"], report["unread"]) == ([lesson.id], 2, 0)
    assert (lesson.status, lesson.source, lesson.task_type) == ("candidate", "log", "shop")
    assert memory.episode("a").feedback == ["Never refund."]
    assert memory.start("Refund me.", task_type="shop").prompt == ""
    memory.approve(lesson.id)
    assert lesson.text in memory.start("Refund me.", task_type="shop").prompt


def test_only_a_signal_costs_a_call():
    rows = [
        talk("Passed.", "Yes?", "More.", "Done.", passed=True),
        talk("Unjudged."),
        talk("Corrected.", "Ten.", "That is wrong.", "Nine."),
        talk("Commented.", passed=True, comment="Too curt."),
    ]
    llm = Reflector()
    Memory().learn_from(rows, llm, concurrency=1)
    assert len(llm.prompts) == 2
    assert "That is wrong." in llm.prompts[0] and "Too curt." in llm.prompts[1]


def test_a_user_who_repeats_the_question_is_read_from_the_start():
    llm = Reflector()
    Memory().learn_from([talk("Where is it?", "First answer.", "Where is it?", "Second answer.")], llm)
    assert "First answer." in llm.prompts[0]


@pytest.mark.parametrize(
    "tries",
    [
        [talk("Cancel  it.", passed=False), talk("Cancel it.", passed=True)],
        [talk("Cancel it.", passed=False, task_id=7), talk("Please stop it.", passed=True, task_id=7)],
        [looked_up("Cancel it.", 7, passed=False), looked_up("Please stop it.", 7, passed=True)],
    ],
    ids=["opening", "task_id", "first call"],
)
def test_tries_of_one_task_are_read_together(tries):
    llm = Reflector()
    Memory().learn_from([tries[0], looked_up("Another.", 8, passed=False), tries[1]], llm, concurrency=1)
    together, alone = llm.prompts
    assert "evaluator FAILED" in together and "evaluator passed" in together and "Another." not in together
    assert "Run 2" not in alone


@pytest.mark.parametrize(("failed", "passed"), list(itertools.product([1, 3, 4, 5, 8, 13], [0, 1, 2, 30])))
def test_every_failed_try_is_read_once(failed, passed):
    rows = [talk("Same.", f"Answer {number}.", passed=number >= failed) for number in range(failed + passed)]
    llm = Reflector()
    Memory().learn_from(rows, llm)
    assert "".join(llm.prompts).count("evaluator FAILED") == failed
    assert all("evaluator FAILED" in prompt for prompt in llm.prompts)
    assert any("evaluator passed" in prompt for prompt in llm.prompts) == bool(passed)


def test_the_same_log_again_costs_nothing_however_it_is_saved(memory):
    rows = failures(3)
    memory.learn_from(rows, Reflector())
    Path("log.json").write_text(json.dumps(rows[::-1], indent=2), "utf-16")
    llm = Reflector()
    assert memory.learn_from("log.json", llm)["episodes"] == 0
    assert llm.prompts == []
    assert memory.learn_from(failures(4), llm)["episodes"] == 1


def test_an_id_that_another_run_has_overwrites_nothing(memory):
    memory.learn_from([talk("First.", id=1, passed=False)], Reflector())
    rows = [talk("Second.", id=1, passed=False), talk("Third.", id=1, passed=False)]
    memory.learn_from(rows, Reflector())
    assert memory.episode("1").task == "First."
    assert sorted(episode.task for episode in memory.episodes()) == ["First.", "Second.", "Third."]
    assert memory.learn_from(rows, Reflector())["episodes"] == 0


@pytest.mark.parametrize(("their_task", "unread"), [("Ours.", 0), ("Theirs.", 1)])
def test_two_readers_at_once_store_a_conversation_once(open_memory, their_task, unread):
    ours, theirs = open_memory(), open_memory()

    def meanwhile(prompt):
        theirs.learn_from([talk(their_task, id="a", passed=False)], Reflector())
        return "Ask in other words."

    assert ours.learn_from([talk("Ours.", id="a", passed=False)], Reflector(meanwhile))["unread"] == unread
    assert (len(ours.lessons()), ours.episode("a").task) == (1, their_task)


def test_what_was_forgotten_stays_out_and_what_was_reverted_can_be_read_again(memory):
    memory.learn_from(failures(2), Reflector())
    memory.forget("run-0")
    memory.revert(since="2000-01-01")
    llm = Reflector()
    assert memory.learn_from(failures(2), llm)["episodes"] == 1
    assert "Task 0." not in llm.prompts[0]
    assert memory.learn_from(failures(2), llm)["episodes"] == 0


def test_a_failed_call_is_all_that_the_next_time_pays_for():
    def reply(prompt):
        if "Task 2." in prompt:
            raise ValueError("Refused.")
        return "Ask first."

    memory = Memory()
    report = memory.learn_from(failures(5), Reflector(reply))
    assert (report["episodes"], report["unread"]) == (4, 1) and "Refused." in report["warnings"][0]
    llm = Reflector()
    memory.learn_from(failures(5), llm)
    assert len(llm.prompts) == 1 and "Task 2." in llm.prompts[0]


def test_a_model_that_always_fails_is_given_up():
    llm = Reflector(lambda prompt: 1 / 0)
    assert Memory().learn_from(failures(100), llm, concurrency=2)["unread"] == 100
    assert len(llm.prompts) == 6


def test_an_interrupted_log_resumes():
    memory = Memory()
    with pytest.raises(KeyboardInterrupt):
        memory.learn_from(failures(5), MockLLM(["Ask first."] * 4 + [KeyboardInterrupt()]), concurrency=2)
    assert memory.learn_from(failures(5), MockLLM(["Ask first."]))["episodes"] == 1
    assert len(memory.lessons()[0].evidence) == 5


def test_calls_run_at_once_and_leave_no_twins(memory):
    all_four = threading.Barrier(4, timeout=30)

    def reply(prompt):
        numbered = re.findall(r"^\[(\d+)\] (\w+)", prompt, re.MULTILINE)
        if "# Run" not in prompt:
            return {"groups": [{"numbers": [int(number) for number, verb in numbered if verb == "Ask"]}]}
        all_four.wait()
        (task,) = re.findall(r"User: Task (\d)", prompt)
        known = [int(number) for number, verb in numbered if verb == "Ask"]
        if known:
            return {"edits": [{"action": "confirm", "number": known[0]}]}
        return "Greet the customer." if task == "0" else f"Ask for the number, wording {task}."

    memory.learn_from(failures(8), Reflector(reply), concurrency=4)
    assert {lesson.text: len(lesson.evidence) for lesson in memory.lessons()} == {
        "Greet the customer.": 1,
        "Ask for the number, wording 1.": 7,
    }


@pytest.mark.parametrize(
    ("merge", "kept"),
    [({"groups": [{"numbers": [1, 2], "text": "Ask A and B."}]}, {"Ask A and B."}), ("No idea.", {"Ask A.", "Ask B."})],
)
def test_two_amendments_at_once_both_survive(merge, kept):
    memory = Memory()
    memory.learn_from([talk("First.", passed=False)], Reflector())
    amendments = [{"edits": [{"action": "amend", "number": 1, "text": text}]} for text in ("Ask A.", "Ask B.")]
    memory.learn_from(failures(2), MockLLM([*amendments, merge]))
    assert {lesson.text for lesson in memory.lessons()} == kept


def test_a_merge_that_fails_loses_no_lesson():
    memory = Memory()
    report = memory.learn_from(failures(2), MockLLM(["Ask first.", "Greet first.", "No idea."]))
    assert len(memory.lessons()) == 2 and "could not compare" in report["warnings"][0]


def test_a_log_is_redacted_before_the_reflector_reads_it(open_memory):
    row = talk("I am Ann.", "Hello Ann.", passed=False, comment="Ann left.")
    memory, llm = open_memory(redact=lambda text: text.replace("Ann", "NAME")), Reflector()
    memory.learn_from([row], llm)
    assert "Ann" not in f"{llm.prompts}{memory.episodes()}{memory.lessons()}"
    with pytest.raises(StoreError, match="is redacted"):
        open_memory().learn_from(failures(1), llm)
    assert len(llm.prompts) == 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"messages": [', "not valid JSON"),
        ("Exported on Monday", "not valid JSON"),
        ('{"text": "Hi"}', 'list of "messages"'),
        ('{"messages": "Hi"}', "must be a list"),
        ('{"messages": []}', "no message from the user"),
        ('{"messages": [{"role": "wizard", "content": "Hi"}]}', "Message 1 could not be read"),
        (json.dumps(talk("Hi", passed="no")), "passed must be True or False"),
        (json.dumps(talk("Hi", comment=["a"])), "comment must be a string"),
        ('{"a":' * 5000, "nested deeper"),
        (json.dumps(talk("x" * limits.CONVERSATION_CHARS)), "longer than the limit"),
        (json.dumps(talk("x" * 5 * limits.CONVERSATION_CHARS)), "longer than the limit"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("form", ["{}\n\n{}\n", "[\n{},\n{}\n]"])
def test_a_bad_row_is_named_by_its_line_before_any_call(bad, cause, form):
    Path("log").write_text(form.format(json.dumps(failures(1)[0]), bad))
    llm = Reflector()
    with pytest.raises(ConfigError, match=f"log, line 3: .*{cause}"):
        Memory().learn_from("log", llm)
    assert llm.prompts == []


def test_a_log_is_read_whole_across_the_ends_of_its_buffer(monkeypatch):
    monkeypatch.setattr(limits, "CONVERSATION_CHARS", 200)
    Path("log").write_text(json.dumps(failures(50)))
    assert Memory().learn_from("log", Reflector())["episodes"] == 50


def test_a_log_that_is_too_large_missing_or_empty_is_refused():
    with Path("large").open("wb") as file:
        file.truncate(limits.LOG_BYTES + 1)
    Path("empty").touch()
    Path("latin").write_bytes('{"messages": "é"}'.encode("cp1252"))
    causes = {"large": "limit of 500 MB", "missing": "Cannot read", "empty": "no conversations", "latin": "as UTF-8"}
    for name, cause in causes.items():
        with pytest.raises(ConfigError, match=cause):
            Memory().learn_from(name, Reflector())


def test_an_array_that_was_cut_off_is_refused():
    Path("log").write_text(json.dumps(failures(3))[:-1])
    with pytest.raises(ConfigError, match="never ends"):
        Memory().learn_from("log", Reflector())


def test_a_log_and_the_live_runs_never_push_each_other_out(open_memory):
    memory = open_memory(max_episodes=2)
    record(memory, "Live 1")
    memory.learn_from(failures(5), Reflector(), concurrency=1)
    assert [episode.task for episode in memory.episodes()] == ["Live 1", "Task 3.", "Task 4."]
    restored = Memory(max_episodes=2)
    restored.import_from(memory.export_to("backup"))
    for copy in (memory, restored):
        for task in ("Live 2", "Live 3"):
            record(copy, task)
        assert [episode.task for episode in copy.episodes()] == ["Task 3.", "Task 4.", "Live 2", "Live 3"]


def test_a_conversation_past_max_episodes_can_be_forgotten(open_memory):
    memory = open_memory(max_episodes=1)
    memory.learn_from(failures(2), MockLLM(["Greet Zebulon.", "Ask first."]), concurrency=1)
    memory.forget("run-0")
    assert [lesson.text for lesson in memory.lessons()] == ["", "Ask first."]


def test_a_number_from_the_agents_prompt_does_not_keep_a_lesson_out_of_the_playbook(memory):
    rows = [talk(f"Refund {user}.", passed=False, user=user) for user in ("ann", "bo")]
    for row in rows:
        row["messages"].insert(0, {"role": "system", "content": "Refund up to 1000 euros."})
    memory.learn_from(rows, Reflector(lambda prompt: "Add up the items before you compare them with 1000."))
    assert [lesson.user for lesson in memory.lessons()] == [None]


@pytest.mark.parametrize("call_that_erases", [1, 3])
def test_a_namespace_that_is_erased_while_its_log_is_read_stays_erased(memory, call_that_erases):
    hers = memory.scoped("ann")
    hers.add("Greet her by name.")
    calls = itertools.count(1)

    def reply(prompt):
        if next(calls) == call_that_erases:
            memory.erase("ann")
        return "Ask for the order number first."

    llm = Reflector(reply)
    with pytest.raises(StoreError, match="'ann' was erased while the log was read"):
        hers.learn_from(failures(5), llm, concurrency=1)
    assert "ann" not in memory.namespaces()
    assert len(llm.prompts) == call_that_erases
    assert hers.learn_from(failures(5), llm, concurrency=1)["episodes"] == 5


def test_erasing_another_namespace_leaves_a_log_to_be_read(memory):
    memory.scoped("bob").add("Greet him by name.")

    def reply(prompt):
        if "Task 0." in prompt:
            memory.erase("bob")
        return "Ask for the order number first."

    assert memory.scoped("ann").learn_from(failures(3), Reflector(reply), concurrency=1)["episodes"] == 3
