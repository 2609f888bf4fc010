"""Fact checking, as a configuration of the research loop."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.types import Checkpointer

from ..core.errors import ConfigError
from ..core.options import ReflexionOptions
from ..core.prompts import FACT_CHECK
from ..core.protocols import ChatModel, Judge, Ranker, SearchTool
from ..core.records import Claim
from ..core.schemas import CheckClaim
from ..core.text import numbers
from ..grounding.claims import checked
from ..grounding.judges import Judging, judging_by, text_of
from ..grounding.references import cited_ids
from ..models.model import Model
from ..models.parse import as_text
from ..runtime import ledger
from ..runtime.steps import Steps
from .build import create_reflexion_graph
from .internals import Graph
from .nodes.revise import revise_logic, standing_alone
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
    options = replace(options, prompts=options.prompts.over(FACT_CHECK))
    model = Model(llm, options)
    amend = partial(_lead_with_verdict, model, None if judge is None else judging_by(judge))
    revise = standing_alone(revise_logic(model, options, ranker, CheckClaim, amend), options)

    def weigh(state: State) -> Steps[State]:
        update = yield from revise(state)
        return update | {"verdict": _verdict_of(update["current_attempt"]) if update["references"] else _UNDECIDED}

    return create_reflexion_graph(llm, search_tool, checkpointer, revisor=Stage("revise", weigh), options=options)


def _verdict_of(text: str) -> str:
    return match[1].lower() if (match := _VERDICT.match(text)) else _UNDECIDED


def _lead_with_verdict(
    model: Model, judge: Judging | None, state: State, fields: Mapping[str, Any], update: State
) -> Steps[None]:
    attempt = update["attempts"][0]
    ids = cited_ids(attempt["references"])
    cited = [source for source in state["sources"] if source["id"] in ids]
    verdict = said = _verdict_of(as_text(fields.get("verdict")) or attempt["answer"]) if cited else _UNDECIDED
    attempt["claims"] = [Claim(text=state["task"], sources=ids, verdict="unchecked", quote="")]
    if judge is not None:
        attempt["claims"] = yield from checked(attempt["claims"], cited, judge)
        found = attempt["claims"][0]["verdict"]
        if (said == "supported") != (found == "supported") and said != _UNDECIDED:
            verdict = "refuted" if found == "contradicted" else _UNDECIDED
            ledger.warn(f"The model found the claim {said}, but the judge found it {found}.")
    elif said == "supported" and model.profile.examples:
        # A small model agrees with a claim whatever its figures. A strong one may rightly find that 330 is "over 300".
        stated = numbers(text_of(cited))
        if stated and (unsourced := numbers(state["task"]) - stated):
            verdict = _UNDECIDED
            ledger.warn(
                f"The model found the claim supported, but no cited source says {', '.join(sorted(unsourced))}."
            )
    opening = _VERDICT.match(attempt["answer"])
    reasons = attempt["answer"][opening.end() if opening else 0 :]
    if reasons and (verdict != said or not cited):
        reasons = f"Unverified: {reasons}"
    attempt["answer"] = update["current_attempt"] = f"{verdict.capitalize()}. {reasons}".strip()
