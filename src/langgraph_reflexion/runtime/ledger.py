"""What the running stage has spent and has to warn about. Code at any depth reports here; the stage writes it to state."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Ledger:
    stage: str
    usage: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


current: ContextVar[Ledger | None] = ContextVar("reflexion_ledger", default=None)


@contextmanager
def opened(stage: str) -> Iterator[Ledger]:
    token = current.set(ledger := Ledger(stage))
    try:
        yield ledger
    finally:
        current.reset(token)


def spend(**usage: int) -> None:
    if ledger := current.get():
        ledger.usage.update(usage)


def spent(what: str) -> int:
    return ledger.usage[what] if (ledger := current.get()) else 0


def warn(message: str) -> None:
    if ledger := current.get():
        ledger.warnings.append(message)
