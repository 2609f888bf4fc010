"""Two public streams of tasks: Banking77's messages and GeoQuery's questions. GeoQuery has a separate part for tuning."""

import json
import random
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph_reflexion import VerificationResult
from langgraph_reflexion.models.parse import code_blocks

SQL_ONLY = "Reply with one SQLite query only."


@dataclass(frozen=True)
class Item:
    task: str
    gold: str
    check: Callable[[str], VerificationResult]
    """Pass or fail, and a database's own error. It never states a rule or the answer."""


@dataclass(frozen=True)
class Stream:
    instructions: str
    items: list[Item]
    max_tokens: int


def rows_of(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def banking(data: Path) -> Stream:
    rows = rows_of(data / "banking77.jsonl")
    drawn = random.Random(0).sample(sorted({row["expected"] for row in rows}), 40)
    queues = sorted(drawn[20:])

    def check_for(gold: str) -> Callable[[str], VerificationResult]:
        return lambda answer: VerificationResult(
            answer.strip(" \n.`\"'").lower() == gold.lower(), "Wrong queue.", kind="verdict"
        )

    instructions = f"Route the customer's message. Reply with the name of one queue only:\n{', '.join(queues)}"
    return Stream(
        instructions,
        [Item(r["task"], r["expected"], check_for(r["expected"])) for r in rows if r["expected"] in queues],
        16,
    )


def geo(data: Path, tuning: bool) -> Stream:
    database = sqlite3.connect(f"file:{data / 'geo.sqlite'}?mode=ro&immutable=1", uri=True, check_same_thread=False)

    def check_for(rows: list[list[Any]]) -> Callable[[str], VerificationResult]:
        def check(answer: str) -> VerificationResult:
            steps = iter(range(10_000))
            database.set_progress_handler(lambda: next(steps, None) is None, 1000)
            try:
                found = set(database.execute((code_blocks(answer) or [("", answer)])[0][1]))
            except sqlite3.Error as error:
                return VerificationResult(False, f"{type(error).__name__}: {error}", kind="error")
            return VerificationResult(found == set(map(tuple, rows)), "Wrong result.", kind="verdict")

        return check

    def item(row: dict[str, Any]) -> Item:
        """The gold SQL as a person would write it: without the data set's aliases, wherever it needs none."""
        check = check_for(row["rows"])
        plain = re.sub(r" AS \w+alias\d+|\w+alias\d+\.| ;$|(?<=\() | (?=[),])", "", row["sql"])
        plain = re.sub(
            r"\b(?:[A-Z]+_[A-Z_]+|STATE|CITY|RIVER|LAKE|MOUNTAIN|HIGHLOW|POPULATION|AREA|LENGTH|DENSITY|CAPITAL|TRAVERSE|BORDER)\b",
            lambda name: name[0].lower(),
            plain,
        )
        return Item(row["task"], plain if check(plain) else row["sql"], check)

    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    schema = [f"{t}({', '.join(column[1] for column in database.execute(f'PRAGMA table_info({t})'))})" for t in tables]
    rules = f"{SQL_ONLY} Text values are in lower case. Select only the column that is asked for."
    rows = rows_of(data / "geo.jsonl")
    return Stream("\n".join([rules, *schema]), list(map(item, rows[400:] if tuning else rows[:400])), 80)
