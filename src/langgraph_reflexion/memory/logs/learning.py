"""Having the reflector read a log's conversations, several calls at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...core import limits
from ...core.errors import RunError, StoreError
from ...core.protocols import ChatModel
from ...core.records import Attempt, Evaluation
from ...core.text import shorten
from ...models.model import Model
from ...runtime.steps import Steps, only, run_sync, together
from ..episodes.of_run import episode_of
from ..reflecting.consolidation import Report, store_reflection
from ..reflecting.curation import lessons_to_curate
from ..reflecting.reflector import Material, Reflection, reflect
from ..runs.state import MemoryState
from ..scope import Scope
from ..store.records import Episode
from ..store.removals import removal_key
from .plan import Batch, Plan
from .reading import Conversation
from .twins import merge_twins

_FAILED_WAVES_TO_STOP = 3


@dataclass
class LogReport(Report):
    unread: int = 0
    """The conversations that wait for the next time, because the reflector failed."""


@dataclass
class _Reading:
    batch: Batch
    episodes: list[Episode]
    reflection: Reflection = field(default_factory=Reflection)


def learn(scope: Scope, plan: Plan, llm: ChatModel, advance: Callable[[int], None] = lambda calls: None) -> LogReport:
    """Each wave of calls is stored before the next begins, so that one is shown its lessons and a kill loses little."""
    model = Model(llm)
    report = LogReport(unread=sum(map(len, plan.batches)))
    failed_waves = 0
    for wave in plan.waves():
        results = run_sync(only(together([_read(scope, model, batch, report) for batch in wave])))
        readings = [reading for reading in results if reading]
        try:
            run_sync(merge_twins(model, [reading.reflection for reading in readings]))
        except RunError as error:
            report.warnings.append(f"The reflector could not compare its new lessons, so some may be alike: {error}")
        _store(scope, plan, readings, report)
        advance(len(wave))
        failed_waves = 0 if readings else failed_waves + 1
        if failed_waves == _FAILED_WAVES_TO_STOP:
            break
    report.warnings = list(dict.fromkeys(report.warnings))
    return report


def _read(scope: Scope, model: Model, batch: Batch, report: LogReport) -> Steps[_Reading | None]:
    episodes = [_episode(scope, conversation) for conversation in batch]
    try:
        reflection = yield from reflect(model, Material(episodes, lessons_to_curate(scope, episodes)))
    except RunError as error:
        report.warnings.append(f"The reflector failed, so some conversations wait for the next time: {error}")
        return None
    return _Reading(batch, episodes, reflection)


def _episode(scope: Scope, conversation: Conversation) -> Episode:
    transcript = conversation.transcript()
    last_said = {entry["role"]: entry["text"] for entry in transcript}
    answer = last_said.get("assistant", "")
    passed = conversation.passed
    run: MemoryState = {
        "run_id": conversation.id,
        "task": "",  # With a task, only the entries since its last repeat would be kept.
        "task_type": conversation.task_type,
        "reflexion_user": conversation.user,
        "attempts": [Attempt(num=1, answer=answer, search_queries=[])],
        "current_attempt": answer,
        "reflexion_needs_context": sum(entry["role"] == "user" for entry in transcript) > 1,
    }
    if passed is not None:
        run["evaluations"] = [Evaluation(num=1, passed=passed, score=float(passed), feedback=last_said["check"])]
    opening = next(entry["text"] for entry in transcript if entry["role"] == "user")
    task = shorten(scope.redactor.clean_and_redact(opening), limits.EXAMPLE_CHARS)
    fields = {"task": task, "is_whole": False, "from_log": True, "needs_approval": True}
    return episode_of(run, scope.redactor, transcript).model_copy(update=fields)


def _store(scope: Scope, plan: Plan, readings: Sequence[_Reading], report: LogReport) -> None:
    """The episodes are kept as evidence. They count in no trial, since their agent was never shown a lesson."""
    with scope.writing() as runs:
        if runs.store.erasures.all() != plan.erasures:
            raise StoreError(
                f"The namespace {runs.store.namespace!r:.60} was erased while the log was read, so nothing of it is kept."
            )
        stored = []
        for reading in readings:
            if any(runs.store.find_run(episode.id) for episode in reading.episodes):
                # Another process has taken an id meanwhile, perhaps by reading the same log.
                report.unread -= sum(conversation.digest in runs.store.logs_read for conversation in reading.batch)
                continue
            report.unread -= len(reading.batch)
            for conversation, episode in zip(reading.batch, reading.episodes, strict=True):
                runs.store.logs_read.add(conversation.digest)
                runs.store.removals.discard(removal_key(episode.id))
                runs.store.episodes.save(episode)
            stored.append(reading)
        for reading in stored:  # Only beside other users' runs can a lesson's numbers be told from one user's own.
            store_reflection(runs, scope.redactor, reading.episodes, reading.reflection, report)
        runs.trim(from_log=True)
