"""A task's example is derived from its records. Callers change those through here, and hold a write transaction."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..core.sameness import same_text
from ..memory.records import Example, TaskRecord, now
from ..memory.store import Store

STRIKES_OUT = 10
TO_BLAME = 5
_SHOWINGS_READ = 40


@dataclass(frozen=True)
class TaskExamples:
    store: Store
    limit: int

    def put(self, record: TaskRecord) -> None:
        old = self.store.task_records.find(record.id)
        if old == record:
            return
        if old and (old.task_type, old.task) != (record.task_type, record.task):
            self.remove(old.id)
        self.store.task_records.save(record)
        self.derive(record)
        for example in self.store.examples.beyond(self.limit):
            self.store.examples.delete(example)
            self.store.task_records.delete_task(example)

    def remove(self, record_id: str) -> None:
        record = self.store.task_records.find(record_id)
        if record:
            self.store.task_records.delete(record_id)
            self.derive(record)

    def seed(self, task: str, answer: str, task_type: str | None) -> Example:
        """A seed that is given again keeps its id, and counts as new."""
        moment = now()
        seeds = (record for record in self.store.task_records.of_task(task_type, task) if record.source == "seeded")
        earlier = next((record for record in seeds if record.answer == answer), None)
        record = TaskRecord(
            id=earlier.id if earlier else uuid.uuid4().hex[:12],
            task=task,
            answer=answer,
            task_type=task_type,
            source="seeded",
            created_at=earlier.created_at if earlier else moment,
            updated_at=moment,
        )
        self.put(record)
        return self.store.examples.find(record.id) or as_example(record)

    def rejudge(self, record_ids: Iterable[str], may_add_strikes: bool) -> None:
        """The outcome of a run that was shown these has changed."""
        for record in filter(None, map(self.store.task_records.find, record_ids)):
            current = self.store.examples.find(record.id)
            if may_add_strikes or current is None or current.strikes:
                self.derive(record)

    def derive(self, of: Example) -> None:
        """Bring the examples of one task in line with its records."""
        shelf = self.store.examples
        wanted = {
            example.id: example for example in self._listed(self.store.task_records.of_task(of.task_type, of.task))
        }
        present = {example.id: example for example in shelf.same_task(of.task_type, of.task)}
        spare = [example for example in present.values() if example.id not in wanted]
        for example in wanted.values():
            if example.id not in present:
                shelf.save(example, in_place_of=spare.pop() if spare else None)
            elif example != present[example.id]:
                shelf.save(example)
        for example in spare:
            shelf.delete(example)

    def _listed(self, records: Sequence[TaskRecord]) -> list[Example]:
        """The best record that can be used, and a better one that awaits approval. Failing both, the best retired one."""
        wrong: list[str] = []
        misleading: list[Example] = []
        waiting: list[Example] = []
        retired: list[Example] = []
        for record in records:
            if record.rejects is not None and record.status != "candidate":
                wrong.append(record.rejects)
            if not record.answer:
                continue
            example = as_example(record)
            if example.status == "candidate":
                waiting.append(example)
                continue
            example = example.model_copy(update={"strikes": self._strikes(record)})
            is_wrong = any(same_text(answer, example.answer) for answer in wrong)
            has_misled = example.strikes >= STRIKES_OUT or any(_same_work(other, example) for other in misleading)
            if is_wrong or has_misled or example.status == "retired":
                misleading.append(example)
                retired.append(example.model_copy(update={"status": "retired"}))
                continue
            news = [other for other in waiting if not _same_work(other, example)]
            return [_with_steps(example, records), *news[:1]]
        return waiting[:1] or retired[:1]

    def _strikes(self, record: TaskRecord) -> int:
        """A pass clears them, and silence forgives one. A failure adds one, or more if the example is to blame."""
        showings = self.store.outcomes.last_showings(record.id, record.updated_at, _SHOWINGS_READ)
        strikes = record.strikes if len(showings) < _SHOWINGS_READ else 0
        for run in showings:
            if run.passed is None:
                strikes = max(strikes - 1, 0)
            elif run.passed:
                strikes = 0
            elif run.blame:
                strikes += run.blame
            elif strikes < TO_BLAME - 1:  # Where most tasks fail anyway, merely having been there must not retire it.
                strikes += 1
        return strikes


def as_example(record: TaskRecord) -> Example:
    return Example(**{name: getattr(record, name) for name in Example.model_fields})


def _same_work(first: Example, second: Example) -> bool:
    calls = [[(step["tool"], step["args"]) for step in example.steps] for example in (first, second)]
    return same_text(first.answer, second.answer) and (calls[0] == calls[1] or not all(calls))


def _with_steps(example: Example, records: Sequence[TaskRecord]) -> Example:
    """A seed that agrees with a run approves that run's tool calls too."""
    if example.source != "seeded" or example.steps:
        return example
    run = next((record for record in records if record.steps and same_text(record.answer, example.answer)), None)
    return example.model_copy(update={"steps": run.steps, "detours": run.detours}) if run else example
