"""A short answer from a small model: `draft` plans the hops, and `revise` answers each from a passage or two.

Given five passages and a question of several hops, such a model stops at the first hop, or joins the wrong facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from pydantic import BaseModel

from ...core import prompts
from ...core.options import ReflexionOptions
from ...core.records import Claim, Plan, Progress, Reading, Source
from ...core.run import best_answer, is_last_round, noted
from ...core.schemas import Conclusion, HopAnswer, HopPlan
from ...core.text import names, one_line, words
from ...grounding import hops
from ...grounding.claims import checked, failed
from ...grounding.judges import Judging, by_overlap, coverage
from ...models.budget import guarded, quoted
from ...models.model import Model
from ...models.parse import as_text, as_texts, fields_of
from ...models.profiles import Profile
from ...models.streaming import AnswerWords
from ...retrieval import packing, queries
from ...retrieval.ranking import Ranking
from ...runtime import ledger
from ...runtime.steps import Steps
from .. import conversation, searches
from ..stage import Logic, token_writer
from ..state import State, applied, merged
from . import research
from .draft import begin_round
from .execute_tools import with_evidence

_MAX_STEPS = 4
_FOR_A_HOP, _FOR_THE_TASK = 2, 4  # Passages.
_PASSAGE_TOKENS = 225


@dataclass(frozen=True)
class Hops:
    model: Model
    options: ReflexionOptions
    rank: Ranking
    judge: Judging | None

    def drafting(self, usual: Logic) -> Logic:
        def draft(state: State) -> Steps[State]:
            if not self._applies(state):
                return (yield from usual(state))
            if "plan" in state.get("progress", {}):
                return begin_round(state, {})
            said = yield from self._ask(prompts.PLAN, prompts.PLAN_EXAMPLES, HopPlan, "steps", guarded(state["task"]))
            steps = [one_line(step) for step in as_texts(said.get("steps"))[:_MAX_STEPS]]
            plan = Plan(steps=steps if len(steps) > 1 else [], compares=said.get("compares") is True)
            return begin_round(state, {"progress": noted(state, {"plan": plan})})

        return draft

    def revising(self, usual: Logic) -> Logic:
        def revise(state: State) -> Steps[State]:
            is_planned = self._applies(state) and "plan" in state.get("progress", {})
            return (yield from (self._revise if is_planned else usual)(state))

        return revise

    def _applies(self, state: State) -> bool:
        """A hop's prompt has no place for history, instructions, lessons, examples or feedback."""
        more = conversation.turns(state) or conversation.instructions(state)
        return self.model.profile.examples and not (
            more or any(state.get(key) for key in ("lessons_used", "examples_used", "evaluations"))
        )

    def _revise(self, state: State) -> Steps[State]:
        state, update = with_evidence(state, self.model.profile.evidence_tokens(self.options))
        task, plan, searched = state["task"], state["progress"]["plan"], searches.searched(state)
        readings = dict(state["progress"].get("readings", {}))
        stream = AnswerWords(token_writer("revise")) if self.options.stream_answer else None
        done: list[Reading] = []
        gap = ""
        for _ in plan["steps"] or [task]:
            query, asked, subject = _next_hop(plan, task, done)
            readings[asked] = yield from self._read(state, query, asked, subject, done, readings.get(asked))
            if not readings[asked]["answer"]:
                gap = query
                break
            done.append(readings[asked])
            if stream:
                stream.reach(_prose(done))

        answer, is_settled = "", not gap
        waits = gap and not is_last_round(state) and queries.plan(task, [gap], searched, state["sources"])
        if not gap and plan["compares"] and plan["steps"]:
            facts = guarded("\n".join(claim["text"] for claim in _claims(done)))
            request = f"{research.today()}\n\n{facts}\n\nQuestion: {task}"
            if request not in readings:
                said = yield from self._ask(prompts.COMPARE, prompts.COMPARE_EXAMPLES, Conclusion, "answer", request)
                readings[request] = Reading(shown=[], claims=[], answer=as_text(said.get("answer")), is_stated=True)
            answer = readings[request]["answer"]
        elif not gap:
            answer, is_settled = done[-1]["answer"], done[-1]["is_stated"]
        elif (
            plan["steps"] and (plan["compares"] or not done) and not waits
        ):  # The plan may be at fault, and not the sources.
            whole = readings[task] = yield from self._read(state, task, task, task, done, readings.get(task))
            if whole["answer"] and whole["is_stated"] and not failed(whole["claims"]):
                answer, done = whole["answer"], [*done, whole]

        claims, text = _claims(done), f"{_prose(done)} {'' if answer else prompts.NOT_ANSWERED}".strip()
        if stream:
            stream.reach(text)
        numbers = [str(number) for claim in claims for number in claim["sources"]]
        fields = {"answer": text, "references": numbers, "search_queries": [gap], "reflection": gap or "nothing"}
        update |= research.from_reply(state, fields, state["sources"])
        update["attempts"][0]["short_answer"] = answer or None
        if self.judge:
            update["attempts"][0]["claims"] = claims
        after = applied(state, update)
        findings = Progress(
            readings=readings,
            unreadable=False,
            nothing_missing=bool(answer and is_settled),
            unsupported=bool(failed(claims)),
            unchanged=not searches.planned(after),
        )
        return merged(update, best_answer(after), {"progress": noted(after, findings)})

    def _read(
        self, state: State, query: str, asked: str, subject: str, done: Sequence[Reading], before: Reading | None
    ) -> Steps[Reading]:
        """One hop. It is read again only if its reply failed, and a search has since changed its best passages."""
        if before and before["answer"] and not failed(before["claims"]):
            return before
        shown = yield from self._passages(state, query, subject)
        reading = Reading(shown=[source["id"] for source in shown], claims=[], answer="", is_stated=False)
        if not shown or (before and set(before["shown"]) >= set(reading["shown"])):
            return before or reading
        wrong = "\n".join(f"- {quoted(claim)}" for claim in failed(before["claims"])) if before else ""
        parts = [research.today(), packing.listed(shown, numbered=False), wrong and f"{prompts.UNSUPPORTED}\n{wrong}"]
        request = "\n\n".join([*filter(None, parts), f"Question: {guarded(asked)}"])
        said = yield from self._ask(prompts.HOP, prompts.HOP_EXAMPLES, HopAnswer, "answer", request)
        answer, fact = one_line(as_text(said.get("answer"))), one_line(as_text(said.get("fact")))
        if answer and fact:
            reading = yield from self._held(state, reading, answer, fact, subject, done)
        is_no_better = before and before["answer"] and (not reading["answer"] or failed(reading["claims"]))
        return before | {"shown": reading["shown"]} if before and is_no_better else reading

    def _passages(self, state: State, query: str, subject: str) -> Steps[list[Source]]:
        sources, found, count = state["sources"], state["progress"].get("found", {}), _FOR_THE_TASK
        if query != state["task"]:
            about = [source for source in sources if hops.is_about(subject, source)]
            # With no ranker, the order is that of the hop's own search, if it has had one.
            nearest = [source["id"] for source in sorted(about, key=lambda source: -coverage(query, [source]))]
            sources, found, count = about, {query: found.get(query) or nearest}, _FOR_A_HOP
        tokens = min(count * _PASSAGE_TOKENS, self.model.profile.evidence_tokens(self.options))
        return packing.pack((yield from self.rank(query, sources, found, [])), query, tokens, count)

    def _held(
        self, state: State, reading: Reading, answer: str, fact: str, subject: str, done: Sequence[Reading]
    ) -> Steps[Reading]:
        """An answer counts if its fact rests on a passage about the subject, and is supported or has the passages' words."""
        by_id, known = {source["id"]: source for source in state["sources"]}, _claims(done)
        at_hand = dict.fromkeys([*reading["shown"], *(number for claim in known for number in claim["sources"])])
        claims = [
            Claim(text=text, sources=numbers, verdict="unchecked", quote="")
            for text, numbers in hops.cited(fact, [by_id[number] for number in at_hand])
            if all(words(text) != words(claim["text"]) for claim in known)
        ]
        if self.judge:
            claims = yield from checked(claims, state["sources"], self.judge)
            is_supported = not failed(claims)
        else:
            is_supported = all(by_overlap(x["text"], [by_id[number] for number in x["sources"]]) for x in claims)
        used = [by_id[number] for claim in claims for number in claim["sources"]]
        is_shown = any(hops.is_stated(answer, by_id[number]) for number in reading["shown"])
        if not (any(hops.is_about(subject, source) for source in used) and (is_shown or is_supported)):
            return reading
        return reading | {"answer": answer, "claims": claims, "is_stated": any(hops.is_stated(answer, s) for s in used)}

    def _ask(
        self, instructions: str, examples: prompts.Examples, schema: type[BaseModel], key: str, request: str
    ) -> Steps[dict[str, Any]]:
        def prompt(profile: Profile) -> list[BaseMessage]:
            return [*profile.opening(instructions, examples), HumanMessage(request)]

        if (fields := fields_of((yield from self.model.ask(prompt, schema)), key, prose=False)) is None:
            ledger.warn("The model's reply to one step was cut off, empty or unparseable, so that step has no result.")
        return fields or {}


def _next_hop(plan: Plan, task: str, done: Sequence[Reading]) -> tuple[str, str, str]:
    """What to search for, what to ask the model, and what the passage must be about."""
    if not plan["steps"]:
        return task, task, task
    step, subject = hops.filled(plan, task, done)
    if plan["compares"] or not done:
        return step, step, subject or step
    known = [claim["text"] for claim in _claims(done)]
    query = step if subject else f"{step} ({done[-1]['answer']})"  # It says "this actor" where it should say "#1".
    about = subject or (step if names(step) else done[-1]["answer"])
    if len(done) + 1 == len(plan["steps"]):  # A plan loses the task's details, such as that it asks for a year.
        return query, " ".join([*known, task]), about
    return query, step if subject else f"{known[-1]} {step}", about


def _claims(done: Sequence[Reading]) -> list[Claim]:
    return [claim for reading in done for claim in reading["claims"]]


def _prose(done: Sequence[Reading]) -> str:
    def marked(claim: Claim) -> str:
        text = claim["text"].removesuffix(".")
        return f"{text} {''.join(f'[{number}]' for number in claim['sources'])}{claim['text'][len(text) :]}"

    return " ".join(map(marked, _claims(done)))
