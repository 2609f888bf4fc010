"""Fact checking, as a configuration of the research loop."""

import re
from dataclasses import dataclass, replace
from functools import partial

from langgraph.types import Checkpointer

from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..core.profile import ModelProfile
from ..core.prompts import FACT_CHECK, VERDICT
from ..core.protocols import ChatModel, Judge, Ranker, SearchTool
from ..core.records import Claim, Source
from ..core.schemas import CheckClaim
from ..core.text import numbers
from ..grounding.checking import Checker, Context
from ..grounding.claims import Statement
from ..grounding.judges import text_of
from ..grounding.references import cited_ids
from ..models.model import Model
from ..models.parse import as_text
from ..runtime import ledger
from ..runtime.steps import Steps
from .build import create_reflexion_graph
from .internals import Graph
from .nodes.revise import revisor_of
from .research.forms import json_instructions
from .research.writers import Material, Revision, ask_model, revision_from
from .stage import Stage
from .state import State

_UNDECIDED = "not enough evidence"
_VERDICT = re.compile(
    r"\W*(?:verdict\W*)?(supported|refuted|not enough evidence)\**(?:\s*[.:,\n-][\s*.:,-]*|$)", re.IGNORECASE
)


def create_fact_checking_graph(
    llm: ChatModel,
    search_tool: SearchTool,
    checkpointer: Checkpointer = None,
    *,
    options: ReflexionOptions | None = None,
    ranker: Ranker | None = None,
    judge: Judge | None = None,
) -> Graph:
    """A graph whose task is a claim.

    The result's `verdict` is "supported", "refuted" or "not enough evidence", and `current_attempt` opens with it. The
    first two always come with a retrieved reference. With a `judge`, "supported" needs its word too.
    """
    options = options or ReflexionOptions()
    if options.answer not in ("brief", "long"):
        raise ConfigError("A fact check's conclusion is its verdict, so answer must be brief or long.")
    # A claim has no hops, and is weighed as it stands.
    profile = replace(options.profile or ModelProfile(), plans=False)
    options = replace(options, prompts=options.prompts.over(FACT_CHECK), profile=profile)
    model = Model(llm, options)
    revisor = revisor_of(_VerdictWriter(model, options, Checker(judge)), model, options, ranker)

    def weigh(state: State) -> Steps[State]:
        update = yield from revisor.revise_alone(state)
        return update | {"verdict": _verdict_of(update["current_attempt"]) if update["references"] else _UNDECIDED}

    return create_reflexion_graph(llm, search_tool, checkpointer, revisor=Stage("revise", weigh), options=options)


@dataclass(frozen=True)
class _VerdictWriter:
    """Its answer opens with the verdict, and its one claim is the task."""

    model: Model
    options: ReflexionOptions
    checker: Checker

    def write(self, material: Material) -> Steps[Revision]:
        state = material.state
        instructions = partial(json_instructions, self.options, further_keys=VERDICT)
        fields, shown = yield from ask_model(
            self.model, material, instructions, CheckClaim, self.options.prompts.repair
        )
        revision = revision_from(fields, state, shown)
        if fields is None:
            return revision
        attempt = revision.update["attempts"][0]
        ids = cited_ids(attempt["references"])
        cited = [source for source in state["sources"] if source["id"] in ids]
        statement = Statement(0, len(state["task"]), state["task"], ids)
        claim = yield from self.checker.check_one(statement, Context("", cited, cited))
        said = _verdict_of(as_text(fields.get("verdict")) or attempt["answer"]) if cited else _UNDECIDED
        verdict = self._upheld(said, claim, cited)

        opening = _VERDICT.match(attempt["answer"])
        reasons = attempt["answer"][opening.end() if opening else 0 :]
        if reasons and (verdict != said or not cited):
            reasons = f"Unverified: {reasons}"
        attempt["answer"] = f"{verdict.capitalize()}. {reasons}".strip()
        # A refuted claim is the finding, and no fault of the answer.
        attempt["claims"] = [claim]
        revision.claims = []
        return revision

    def _upheld(self, said: str, claim: Claim, cited: list[Source]) -> str:
        """The model's verdict, unless the judge or the sources' figures speak against it."""
        found = claim["verdict"]
        if self.checker.has_judge:
            if said == _UNDECIDED or (said == "supported") == (found == "supported"):
                return said
            ledger.warn(f"The model found the claim {said}, but the judge found it {found}.")
            return "refuted" if found == "contradicted" else _UNDECIDED
        if said != "supported" or self.model.profile.checks_figures:  # A strong model may find that 330 is "over 300".
            return said
        stated = numbers(text_of(cited))
        unsourced = ", ".join(sorted(numbers(claim["text"]) - stated))
        if stated and unsourced:
            ledger.warn(f"The model found the claim supported, but no cited source says {unsourced}.")
            return _UNDECIDED
        return said


def _verdict_of(text: str) -> str:
    match = _VERDICT.match(text)
    return match[1].lower() if match else _UNDECIDED
