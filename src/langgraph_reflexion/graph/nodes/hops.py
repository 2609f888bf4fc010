"""A short answer from a small model: `draft` plans the hops, and `revise` answers one at a time.

Given five passages and a question of several hops, such a model stops at the first hop, or joins the wrong facts.
"""

from collections.abc import Sequence

from ...core import prompts
from ...core.records import Claim, Plan, Progress, Reading
from ...core.run import best_answer, is_last_round, noted
from ...core.schemas import MAX_HOPS, Conclusion, HopPlan
from ...core.text import one_line
from ...grounding.claims import failed
from ...grounding.hops import Hop, claims_of, is_stated, next_hop
from ...models.budget import guarded
from ...models.parse import as_text, as_texts
from ...models.streaming import AnswerWords
from ...retrieval import queries
from ...runtime.steps import Steps
from .. import conversation, searches
from ..stage import Logic, token_writer
from ..state import State, applied, merged
from . import research
from .draft import begin_round
from .execute_tools import with_evidence
from .reading import Reader

_GUIDANCE = ("lessons_used", "examples_used", "evaluations")


def planning(usual: Logic, reader: Reader) -> Logic:
    def draft(state: State) -> Steps[State]:
        if not _applies(state, reader):
            return (yield from usual(state))
        if "plan" in state.get("progress", {}):
            return begin_round(state, {})
        said = yield from reader.ask(prompts.PLAN, prompts.PLAN_EXAMPLES, HopPlan, "steps", guarded(state["task"]))
        steps = [one_line(step) for step in as_texts(said.get("steps"))[:MAX_HOPS]]
        is_split = len(steps) > 1
        plan = Plan(steps=steps if is_split else [], compares=is_split and said.get("compares") is True)
        return begin_round(state, {"progress": noted(state, {"plan": plan})})

    return draft


def hopping(usual: Logic, reader: Reader) -> Logic:
    def revise(state: State) -> Steps[State]:
        if not (_applies(state, reader) and "plan" in state.get("progress", {})):
            return (yield from usual(state))
        state, update = with_evidence(state, reader.room)
        walk = _Walk(state, reader)
        answer, is_settled = yield from walk.to_the_answer()
        claims = claims_of(walk.done)
        text = walk.show("" if answer else prompts.NOT_ANSWERED)
        cited = [str(number) for claim in claims for number in claim["sources"]]
        fields = {
            "answer": text,
            "references": cited,
            "search_queries": [walk.gap],
            "reflection": walk.gap or "nothing",
        }
        update |= research.from_reply(state, fields, state["sources"])
        update["attempts"][0]["short_answer"] = answer or None
        if reader.judge:
            update["attempts"][0]["claims"] = claims
        after = applied(state, update)
        findings = Progress(
            readings=walk.readings,
            unreadable=False,
            nothing_missing=is_settled,
            unsupported=bool(failed(claims)),
            unchanged=not searches.planned(after),
        )
        return merged(update, best_answer(after), {"progress": noted(after, findings)})

    return revise


def _applies(state: State, reader: Reader) -> bool:
    """A hop's prompt has no place for history, instructions, lessons, examples or feedback."""
    more = [conversation.turns(state), conversation.instructions(state)]
    return reader.model.profile.examples and not any([*more, *map(state.get, _GUIDANCE)])


class _Walk:
    """One round's way through the plan. What an earlier round has settled costs no call."""

    def __init__(self, state: State, reader: Reader) -> None:
        self._state, self._reader = state, reader
        self._stream = AnswerWords(token_writer("revise")) if reader.options.stream_answer else None
        self.readings = dict(state["progress"].get("readings", {}))
        self.done: list[Reading] = []
        self.gap = ""
        """The query for the hop that is open."""

    def to_the_answer(self) -> Steps[tuple[str, bool]]:
        """The answer, if there is one, and whether every hop to it is settled."""
        task, plan = self._state["task"], self._state["progress"]["plan"]
        for _ in plan["steps"] or [task]:
            reading = yield from self._read(hop := next_hop(plan, task, self.done))
            if not reading["answer"]:
                self.gap = hop.query
                may_be_the_plan = plan["steps"] and (plan["compares"] or not self.done)
                return (yield from self._without_the_plan()) if may_be_the_plan else "", False
            self.done.append(reading)
            self.show()
        if plan["compares"]:
            answer = yield from self._compared()
            return answer, bool(answer) and is_stated(answer, task)  # One of the things compared, or yes or no.
        return self.done[-1]["answer"], self.done[-1]["is_stated"]

    def show(self, ending: str = "") -> str:
        """The facts so far, as cited prose."""
        text = f"{_prose(claims_of(self.done))} {ending}".strip()
        if self._stream:
            self._stream.reach(text)
        return text

    def _read(self, hop: Hop) -> Steps[Reading]:
        reading = yield from self._reader.read(self._state, hop, claims_of(self.done), self.readings.get(hop.asked))
        self.readings[hop.asked] = reading
        return reading

    def _compared(self) -> Steps[str]:
        facts = "\n".join(claim["text"] for claim in claims_of(self.done))
        if (asked := guarded(f"{facts}\n\nQuestion: {self._state['task']}")) not in self.readings:
            request = f"{research.today()}\n\n{asked}"
            said = yield from self._reader.ask(prompts.COMPARE, prompts.COMPARE_EXAMPLES, Conclusion, "answer", request)
            self.readings[asked] = Reading(shown=[], claims=[], answer=as_text(said.get("answer")), is_stated=False)
        return self.readings[asked]["answer"]

    def _without_the_plan(self) -> Steps[str]:
        """The whole question in one call, once the open hop can get no further search."""
        state, task = self._state, self._state["task"]
        if not is_last_round(state) and queries.plan(task, [self.gap], searches.searched(state), state["sources"]):
            return ""
        whole = yield from self._read(Hop(task, task, task))
        if not whole["is_stated"] or failed(whole["claims"]):
            return ""
        self.done.append(whole)
        return whole["answer"]


def _prose(claims: Sequence[Claim]) -> str:
    def marked(claim: Claim) -> str:
        text = claim["text"].removesuffix(".")
        return f"{text} {''.join(f'[{number}]' for number in claim['sources'])}{claim['text'][len(text) :]}"

    return " ".join(map(marked, claims))
