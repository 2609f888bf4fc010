"""The doubts about an answer, in words for its reader."""

from ..core.prompts import NOT_ANSWERED
from ..core.records import Run
from ..core.text import one_line, shorten
from .claims.splitting import failed
from .state import failed_tools

_NAMED_CLAIMS = 3


def caveat(run: Run) -> str:
    """What a reader should know before trusting an answer. Empty if it is complete, was not checked, or says so itself."""
    doubts = [f"The search tool {name} failed, so its sources are missing." for name in failed_tools(run)]
    return " ".join([*doubts, _doubt_about_claims(run)]).strip()


def _doubt_about_claims(run: Run) -> str:
    doubtful = failed(run["claims"])
    if run.get("stop_reason") == "unconfirmed":
        doubtful = [claim["text"] for claim in run["claims"] if claim["verdict"] == "unchecked"]
    if doubtful:
        count = "One claim" if len(doubtful) == 1 else f"{len(doubtful)} claims"
        quotations = " ".join(f"“{shorten(one_line(text), 160)}”" for text in doubtful[:_NAMED_CLAIMS])
        return f"{count} could not be confirmed from the sources: {quotations}"
    was_judged = any(claim["verdict"] != "unchecked" for claim in run["claims"])
    if run["success_achieved"] or not was_judged or NOT_ANSWERED in run["current_attempt"]:
        return ""
    if run.get("short_answer"):
        return "The short answer could not be confirmed from the cited passages."
    return "The answer leaves a part of it open."
