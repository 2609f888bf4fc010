"""Drawing lessons from episodes. A model only suggests text; code decides what is written, and all of it is on trial."""

from collections import defaultdict
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from ..core.protocols import ChatModel
from ..core.text import fit, one_line, shorten
from ..memory.records import Episode, Lesson
from ..memory.terms import specific_terms
from ..models.budget import Budget, quoted
from ..models.model import Model
from ..models.parse import as_text, as_texts, fields_of
from ..models.profiles import Profile
from ..runtime.steps import run_sync
from .feedback import is_program_error
from .keeping import contains_answer
from .lifecycle import Lifecycle, is_same, new_lesson
from .redaction import Redactor

_BATCH = 6
_LEAST = 2  # One episode is an anecdote.


class Findings(BaseModel):
    """What a batch of episodes shows."""

    summary: str
    principle: str
    steps: list[str]


def consolidate(life: Lifecycle, redactor: Redactor, llm: ChatModel, prompt: str) -> dict[str, Any]:
    model, store = Model(llm), life.store
    report: dict[str, Any] = {"episodes": 0, "candidates": [], "warnings": []}
    waiting: dict[str | None, list[Episode]] = defaultdict(list)
    with store.reading():
        for episode in store.episodes.all():
            if episode.summary is None and episode.passed is not None:
                waiting[episode.task_type].append(episode)
    for task_type, episodes in waiting.items():
        for start in range(0, len(episodes) - _LEAST + 1, _BATCH):
            batch = episodes[start : start + _BATCH]
            with store.reading():
                procedures = [x for x in store.best_of(task_type or "", "active", 50) if x.kind == "procedural"][:1]
            reply = run_sync(model.ask(partial(_prompt, prompt, batch, procedures), Findings))
            fields = fields_of(reply, "summary", prose=False)
            if not fields:
                report["warnings"].append(
                    f"The reply on {len(batch)} episodes was unreadable; they wait for the next run."
                )
                continue
            findings = _findings(fields, redactor)
            with store.writing():
                # Another process may have summarised or purged them while the model worked.
                if all(store.episodes.find(episode.id) == episode for episode in batch):
                    report["candidates"] += _keep(life, batch, findings, procedures, report["warnings"])
                    report["episodes"] += len(batch)
    return report


def _prompt(instructions: str, batch: list[Episode], procedures: list[Lesson], profile: Profile) -> list[BaseMessage]:
    blocks = [f"Steps in use, to improve on: {quoted(procedure.text)}" for procedure in procedures]
    for episode in batch:
        lines = [f"Task: {quoted(fit(episode.task, 80))}"]
        lines += [f"Failed with feedback: {quoted(fit(text, 60))}" for text in episode.feedback[:2]]
        lines.append(f"Passed with: {quoted(fit(episode.answer, 80))}" if episode.passed else "Never passed.")
        blocks.append("\n".join(lines))
    records = Budget(profile.prompt_tokens, instructions).take("\n\n".join(blocks), "list of episodes")
    return [SystemMessage(instructions), HumanMessage(records)]


def _findings(fields: dict[str, Any], redactor: Redactor) -> Findings:
    steps = [one_line(step).lstrip("0123456789.)- ") for step in as_texts(fields.get("steps"))[:5]]
    return Findings(
        summary=shorten(redactor.text(one_line(as_text(fields["summary"]))), 500),
        principle=redactor.text(one_line(as_text(fields.get("principle")))),
        steps=list(map(redactor.text, steps)),
    )


def _keep(
    life: Lifecycle, batch: list[Episode], findings: Findings, procedures: list[Lesson], warnings: list[str]
) -> list[str]:
    """Pattern recognition needs repeated failures, success analysis repeated passes; new steps refine those in use."""
    steps = findings.steps
    run_ids = [episode.id for episode in batch]
    numbered = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)) if len(steps) > 1 else ""
    drafts: tuple[tuple[str, str, list[Episode], list[Lesson]], ...] = (
        ("semantic", findings.principle, [e for e in batch if not e.first_try], []),
        ("procedural", numbered, [e for e in batch if e.passed], procedures),
    )
    written = []
    for kind, text, episodes, replaced in drafts:
        if len(episodes) < _LEAST or any(is_same(old.text, text) for old in replaced):
            continue
        is_answer = any(e.passed and contains_answer(text, e.answer) for e in episodes)
        if is_answer or not specific_terms(text) or is_program_error(text):
            warnings.append(f"A {kind} lesson was rejected as empty, an error, or one task's answer.")
            continue
        draft = new_lesson(
            text=text,
            kind=kind,
            task_type=batch[0].task_type,
            evidence=[episode.id for episode in episodes],
            drawn_from=run_ids,
            supersedes=[old.id for old in replaced],
            on_hold=any(e.is_research for e in batch),
        )
        if life.propose(draft).id == draft.id:
            written.append(draft.id)
    for episode in batch:
        life.store.episodes.save(episode.model_copy(update={"summary": findings.summary, "summary_of": run_ids}))
    return written
