"""Fact checking, as a configuration of the research loop."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.types import Checkpointer

from ..core.options import ReflexionOptions
from ..core.prompts import FACT_CHECK
from ..core.protocols import ChatModel, SearchTool
from ..core.schemas import CheckClaim
from ..grounding.judges import unsourced_numbers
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
) -> Graph:
    """A graph whose task is a claim.

    The result's `verdict` is "supported", "refuted" or "not enough evidence", and `current_attempt` opens with it. The
    first two always come with a retrieved reference.
    """
    options = options or ReflexionOptions()
    options = replace(options, prompts=options.prompts.over(FACT_CHECK))
    model = Model(llm, options)
    revise = standing_alone(revise_logic(model, options, None, CheckClaim, partial(_lead_with_verdict, model)), options)

    def weigh(state: State) -> Steps[State]:
        update = yield from revise(state)
        return update | {"verdict": _verdict_of(update["current_attempt"]) if update["references"] else _UNDECIDED}

    return create_reflexion_graph(llm, search_tool, checkpointer, revisor=Stage("revise", weigh), options=options)


def _verdict_of(text: str) -> str:
    return match[1].lower() if (match := _VERDICT.match(text)) else _UNDECIDED


def _lead_with_verdict(model: Model, state: State, fields: Mapping[str, Any], update: State) -> None:
    attempt = update["attempts"][0]
    ids = cited_ids(attempt["references"])
    cited = [source for source in state["sources"] if source["id"] in ids]
    verdict = _verdict_of(as_text(fields.get("verdict")) or attempt["answer"]) if cited else _UNDECIDED
    # A small model agrees with a claim whatever its figures. A strong one may rightly find that 330 is "over 300".
    unsourced = unsourced_numbers(state["task"], cited)
    is_overruled = model.profile.examples and verdict == "supported" and unsourced
    if is_overruled:
        ledger.warn(f"The model found the claim supported, but no cited source says {', '.join(sorted(unsourced))}.")
        verdict = _UNDECIDED
    stated = _VERDICT.match(attempt["answer"])
    reasons = attempt["answer"][stated.end() if stated else 0 :]
    if reasons and (is_overruled or not cited):
        reasons = f"Unverified: {reasons}"
    attempt["answer"] = update["current_attempt"] = f"{verdict.capitalize()}. {reasons}".strip()
