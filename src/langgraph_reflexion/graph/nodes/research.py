"""What `draft` and `revise` share in a research run: turning a reply, or a user's update, into a checked attempt."""

from collections.abc import Sequence
from typing import Any

from ...core.schemas import Reflection
from ...core.text import shorten
from ...grounding import citations
from ...models.parse import as_text, as_texts
from ...retrieval import queries
from ..state import Source, State, Update, next_num

_CRITIQUE_CHARS = 600


def critique_in(fields: dict[str, Any]) -> Reflection:
    given = fields.get("reflection")
    parts = given if isinstance(given, dict) else {"missing": given or "(no critique was given)", **fields}
    return Reflection(**{key: shorten(as_text(parts.get(key)), _CRITIQUE_CHARS) for key in Reflection.model_fields})


def from_reply(state: State, fields: dict[str, Any], sources: Sequence[Source] | None = None) -> Update:
    """The update for a model's reply. Only a revision is given `sources`, and only it can cite."""
    attempt = {
        "answer": as_text(fields["answer"]),
        "search_queries": queries.clean(as_texts(fields.get("search_queries"))),
        "references": fields.get("references"),
    }
    critique = str(critique_in(fields))
    return {**_checked(state, attempt, sources), "reflections": [critique], "current_reflection": critique}


def from_user(state: State, update: Update, sources: Sequence[Source] | None = None) -> Update:
    """A user's update, held to the same rules as ours."""
    attempts = update.get("attempts") or []
    answer = update.get("current_attempt")
    is_new = answer and all(answer != attempt.get("answer") for attempt in [*state.get("attempts", []), *attempts])
    if not attempts and not is_new:
        return update
    attempt = {"references": update.get("references"), **(attempts[-1] if attempts else {})}
    if is_new:
        attempt["answer"] = answer
    attempt |= {"answer": as_text(attempt.get("answer")), "search_queries": as_texts(attempt.get("search_queries"))}
    return {**update, **_checked(state, attempt, sources)}


def _checked(state: State, attempt: dict[str, Any], sources: Sequence[Source] | None) -> Update:
    claimed, task = as_texts(attempt.pop("references")), state.get("task", "")
    references: list[str] = []
    if sources is None:
        answer, _ = citations.check(citations.without_markers(attempt["answer"]), [], state.get("sources", []), task)
    else:
        answer, references = citations.check(attempt["answer"], claimed, sources, task)
        attempt["references"] = references
    attempt = {"num": 0, **attempt} | {"num": next_num(state), "answer": answer}
    return {"attempts": [attempt], "current_attempt": answer, "references": references}
