"""Which of a log's conversations the reflector is to read, and which of them together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...core.errors import check_count
from ...core.labels import check_label
from ..scope import Scope
from ..store.namespace import Store
from ..store.removals import removal_key
from .reading import Conversation, Logs, read_logs

CONCURRENCY = 8
_BATCH_SIZE = 4
Batch = Sequence[Conversation]


@dataclass(frozen=True)
class Plan:
    conversations: int
    read_before: int
    batches: list[Batch]
    """Each takes one call."""
    concurrency: int
    erasures: list[str]
    """Those of the namespace when the plan was made."""

    def waves(self) -> list[list[Batch]]:
        """The batches that are read at once."""
        starts = range(0, len(self.batches), self.concurrency)
        return [self.batches[start : start + self.concurrency] for start in starts]

    def __str__(self) -> str:
        quiet = self.conversations - self.read_before - sum(map(len, self.batches))
        merges = sum(len(wave) > 1 for wave in self.waves())
        return (
            f"{self.conversations:,} conversation(s): {self.read_before:,} read before, {quiet:,} with nothing to learn from. "
            f"The rest take {len(self.batches):,} call(s)"
            + (f", and up to {merges:,} more that only merge like lessons." if merges else ".")
        )


def plan_for(scope: Scope, logs: Logs, task_type: str | None, concurrency: int) -> Plan:
    """Check the whole log, with no call to a model."""
    check_count("concurrency", concurrency)
    conversations = read_logs(logs, check_label("task_type", task_type))
    with scope.writing(is_bulk=True, dry_run=True) as runs:  # It refuses a memory that could not store the lessons.
        unread = list(_unread(runs.store, conversations))
        erasures = runs.store.erasures.all()
    batches = [batch for tries in _tries_of_each_task(unread) for batch in _batches(tries)]
    return Plan(len(conversations), len(conversations) - len(unread), batches, concurrency, erasures)


def _unread(store: Store, conversations: Sequence[Conversation]) -> Iterator[Conversation]:
    """Each has an id that no other run has. What was reverted can be read again, but never what was forgotten."""
    reverted = store.removals.all(forgotten=False)
    taken = set()
    for conversation in conversations:
        spare_id = f"log-{conversation.digest[:12]}"
        is_taken = conversation.id in taken or store.find_run(conversation.id) or store.outcomes.find(conversation.id)
        run_id = spare_id if is_taken else conversation.id
        was_reverted = removal_key(run_id) in reverted and not store.find_run(run_id)
        was_read = conversation.digest in store.logs_read and not was_reverted
        if not was_read and not store.removals.is_forgotten(conversation.id):
            taken.add(run_id)
            yield replace(conversation, id=run_id)


def _tries_of_each_task(conversations: Sequence[Conversation]) -> list[list[Conversation]]:
    """People word one task in many ways, so those with no like opening go by the agent's first call instead."""
    by_task = defaultdict(list)
    for conversation in conversations:
        by_task[conversation.task_key].append(conversation)
    groups: dict[str, list[Conversation]] = defaultdict(list)
    for task_key, tries in by_task.items():
        has_both_verdicts = {True, False} <= {conversation.passed for conversation in tries}
        groups[task_key if has_both_verdicts else tries[0].first_call_key] += tries
    return list(groups.values())


def _batches(tries: Sequence[Conversation]) -> list[Batch]:
    """The tries that have a signal are dealt out evenly, and quiet passes fill the room that is left, for comparison."""
    signalled = sorted((one for one in tries if one.has_signal), key=lambda one: bool(one.passed))
    quiet_passes = [one for one in tries if one.passed and not one.has_signal]
    count = math.ceil((len(signalled) + bool(quiet_passes)) / _BATCH_SIZE) if signalled else 0
    return [(signalled + quiet_passes)[index::count][:_BATCH_SIZE] for index in range(count)]
