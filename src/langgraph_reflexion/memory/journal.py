"""One namespace's runs: their episodes and their outcomes. Callers hold the transaction."""

from .database import Database
from .records import Episode, Outcome, Shown
from .shelf import parsed


class Episodes:
    def __init__(self, database: Database, ns: str) -> None:
        self._db, self._ns = database, ns

    def find(self, run_id: str) -> Episode | None:
        rows = self._db.run("SELECT data FROM reflexion_episodes WHERE ns = ? AND id = ?", self._ns, run_id)
        return next(iter(parsed(self._db, Episode, rows)), None)

    def all(self) -> list[Episode]:
        rows = self._db.run("SELECT data FROM reflexion_episodes WHERE ns = ? ORDER BY n", self._ns)
        return parsed(self._db, Episode, rows)

    def count(self) -> int:
        return int(self._db.run("SELECT count(*) FROM reflexion_episodes WHERE ns = ?", self._ns)[0][0])

    def save(self, episode: Episode, keep: int | None = None) -> None:
        """With `keep`, a new episode pushes out all but that many of the latest."""
        latest = self._db.run("SELECT max(n) FROM reflexion_episodes WHERE ns = ?", self._ns)[0][0] or 0
        ((n,),) = self._db.run(
            "INSERT INTO reflexion_episodes VALUES (?, ?, ?, ?) "
            "ON CONFLICT (ns, id) DO UPDATE SET data = excluded.data RETURNING n",
            *(self._ns, episode.id, latest + 1, episode.model_dump_json()),
        )
        if keep is not None:
            self._db.run("DELETE FROM reflexion_episodes WHERE ns = ? AND n <= ?", self._ns, n - keep)

    def delete(self, run_id: str) -> None:
        self._db.run("DELETE FROM reflexion_episodes WHERE ns = ? AND id = ?", self._ns, run_id)


class Outcomes:
    def __init__(self, database: Database, ns: str) -> None:
        self._db, self._ns = database, ns

    def _select(self, condition: str, *values: str) -> list[Outcome]:
        sql = f"SELECT run_id, at, task_type, passed, aided, shown FROM reflexion_outcomes WHERE ns = ? {condition}"
        return [
            Outcome(
                run_id=run_id,
                at=at,
                task_type=task_type or None,
                passed=passed,
                aided=aided,
                shown=parsed(self._db, Shown, [(shown or "{}",)])[0],
            )
            for run_id, at, task_type, passed, aided, shown in self._db.run(sql, self._ns, *values)
        ]

    def find(self, run_id: str) -> Outcome | None:
        return next(iter(self._select("AND run_id = ?", run_id)), None)

    def all(self) -> list[Outcome]:
        return self._select("ORDER BY seq")

    def verdicts(self) -> list[tuple[str, int]]:
        """Each outcome's task type and verdict, in order."""
        return self._db.run("SELECT task_type, passed FROM reflexion_outcomes WHERE ns = ? ORDER BY seq", self._ns)

    def latest(self, task_type: str | None, aided: bool, limit: int) -> list[int]:
        sql = "SELECT passed FROM reflexion_outcomes WHERE ns = ? AND task_type = ? AND aided = ? ORDER BY seq DESC LIMIT ?"
        return [passed for (passed,) in self._db.run(sql, self._ns, task_type or "", int(aided), limit)]

    def save(self, outcome: Outcome) -> None:
        """A run that has one already keeps its place in the order."""
        aided = None if outcome.aided is None else int(outcome.aided)
        self._db.run(
            "INSERT INTO reflexion_outcomes (ns, run_id, task_type, passed, at, aided, shown) VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (ns, run_id) DO UPDATE SET passed = excluded.passed, shown = excluded.shown",
            *(self._ns, outcome.run_id, outcome.task_type or "", int(outcome.passed), outcome.at.isoformat()),
            *(aided, outcome.shown.model_dump_json(exclude_defaults=True)),
        )

    def delete(self, run_id: str) -> None:
        self._db.run("DELETE FROM reflexion_outcomes WHERE ns = ? AND run_id = ?", self._ns, run_id)
