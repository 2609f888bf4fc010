"""What was forgotten or reverted, so that no import brings it back. Callers hold the transaction."""

from datetime import UTC, datetime

from .database import Database
from .records import now
from .shelf import key_of


def removal_key(record_id: str, version: datetime | None = None) -> str:
    """A hash, which tells nothing. `version` is the time of one review of a run, or of one repeat of a seed."""
    return key_of(record_id, version.astimezone(UTC).isoformat() if version else None)


class Removals:
    def __init__(self, database: Database, ns: str) -> None:
        self._db = database
        self._ns = ns

    def add(self, key: str, at: datetime | None = None) -> None:
        sql = "INSERT INTO reflexion_removals VALUES (?, ?, ?) ON CONFLICT (ns, key) DO UPDATE SET at = excluded.at"
        self._db.run(sql, self._ns, key, (at or now()).isoformat())

    def all(self) -> dict[str, datetime]:
        """When each was removed. A later run may have the same id, and is not meant."""
        rows = self._db.run("SELECT key, at FROM reflexion_removals WHERE ns = ? ORDER BY key", self._ns)
        return {key: datetime.fromisoformat(at) for key, at in rows}
