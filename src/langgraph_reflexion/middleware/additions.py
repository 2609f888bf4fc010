"""What we add to a thread's requests. Providers cache by prefix, and some refuse a changed history, so requests only grow."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from ..core.options import ReflexionOptions
from ..core.records import ShownExample, ToolUse
from ..core.text import one_line, shorten
from ..learning.guidance import examples_as_text, examples_as_turns, examples_for, guidance, ruled_out
from ..models.budget import Budget, guarded
from ..models.profiles import Profile
from .state import Addition, Turn

_NO_FEEDBACK = "Answer again."
_SAME_CALLS_NOTICED = (2, 4, 8)
_SAME_CALL = (
    "Note: this same call has now given this same result {count} times. Unless you are waiting for something to change, "
    "do something else."
)
_WAY_PAST = "On an earlier task, the next call after this result was:"
_CALL_CHARS = 300


def with_additions(messages: Sequence[AnyMessage], additions: Sequence[Addition], task_at: str) -> list[AnyMessage]:
    """A copy of the messages with each addition in its place.

    Once a summary has replaced the message that one of this turn's went with, it goes with the first message instead.
    """
    ids = {message.id for message in messages}
    first = next((message.id for message in messages if isinstance(message, HumanMessage)), None)
    by_message: dict[str | None, list[Addition]] = {}
    for addition in additions:
        if addition["at"] in ids:
            by_message.setdefault(addition["at"], []).append(addition)
        elif addition["task_at"] == task_at and first:
            by_message.setdefault(first, []).append(addition)
    request: list[AnyMessage] = []
    for message in messages:
        own = by_message.get(message.id)
        request += _around(message, own) if own else [message]
    return request


def for_the_task(
    turn: Turn, earlier: Sequence[Addition], options: ReflexionOptions, profile: Profile, as_turns: bool
) -> Addition:
    """Lessons, and the examples that the thread does not have yet."""
    budget = _budget(profile)
    advice = guidance(turn["run"], options, budget)
    examples = _new_examples(turn, earlier)
    addition = Addition(at=turn["task_at"], task_at=turn["task_at"], examples=[example["id"] for example in examples])
    if as_turns:
        addition["before"] = [[message.type, message.text] for message in examples_as_turns(examples, budget)]
        addition["note"] = advice
    else:
        addition["note"] = _paragraphs(examples_as_text(examples, budget, options.example_results), advice)
    return addition


def for_a_retry(
    turn: Turn, last: AnyMessage, earlier: Sequence[Addition], options: ReflexionOptions, profile: Profile
) -> Addition:
    """The feedback, after the `last` message so far, with any example that now stands in for one that failed."""
    run, budget = turn["run"], _budget(profile)
    advice = guidance(run, options, budget, ruled_out(run, options, turn["instructions"], profile.repeats_itself))
    examples = _new_examples(turn, earlier)
    note = _paragraphs(examples_as_text(examples, budget, options.example_results), advice)
    if last.type != "tool":
        after = [["human", note]] if note else []
    elif note or options.retry != "resample":
        # Mistral refuses a user's message straight after a tool's result, so the failed answer stands between them.
        after = [["ai", guarded(run["attempts"][-1]["answer"]) or "…"], ["human", note or _NO_FEEDBACK]]
    else:
        after = []
    return Addition(at=last.id or "", task_at=turn["task_at"], after=after, examples=[x["id"] for x in examples])


def for_a_loop(turn: Turn, result: AnyMessage, new_calls: Sequence[ToolUse]) -> Addition | None:
    """Advice on a call that has given the same result before. Polling a job is legitimate, so it is no more than advice."""
    made = [step for steps in turn["calls"].values() for step in steps]
    for step in new_calls:
        count = made.count(step)
        if count in _SAME_CALLS_NOTICED:
            note = _paragraphs(_SAME_CALL.format(count=count), _way_past(step, turn))
            return Addition(at=result.id or "", task_at=turn["task_at"], note=note)
    return None


def _way_past(stuck: ToolUse, turn: Turn) -> str:
    """What a recalled example did next, when it had seen the same result."""
    run = turn["run"]
    for example in [*run["examples_used"], *run["progress"].get("spare_examples", [])]:
        for step in example["steps"]:
            saw = one_line(step.get("saw", "")).removesuffix("…")
            if saw and one_line(stuck["result"]).startswith(saw) and step["args"] != stuck["args"]:
                return f"{_WAY_PAST} {guarded(step['tool'])}({guarded(shorten(step['args'], _CALL_CHARS))})"
    return ""


def _new_examples(turn: Turn, earlier: Sequence[Addition]) -> list[ShownExample]:
    shown = {example_id for addition in earlier for example_id in addition.get("examples", [])}
    return [example for example in examples_for(turn["run"]) if example["id"] not in shown]


def _budget(profile: Profile) -> Budget:
    return Budget(profile.prompt_tokens // 2)  # The rest is the agent's own, and not ours to trim.


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _around(message: AnyMessage, additions: Sequence[Addition]) -> list[AnyMessage]:
    before = [_message(*said) for addition in additions for said in addition.get("before", [])]
    after = [_message(*said) for addition in additions for said in addition.get("after", [])]
    note = _paragraphs(*(addition.get("note", "") for addition in additions))
    if note and isinstance(message.content, str):
        message = message.model_copy(update={"content": f"{message.content}\n\n{note}"})
    elif note:
        message = message.model_copy(update={"content": [*message.content, {"type": "text", "text": note}]})
    return [*before, message, *after]


def _message(role: str, text: str) -> AnyMessage:
    return HumanMessage(text) if role == "human" else AIMessage(text)
