"""GeoQuery for an agent with a SQL tool, run by `compare(agent=...)`.

Where a person corrects each miss, the right query of every earlier question is known. So those are put in the memory,
and the model runs only on the questions that are scored. The agent words its answer as it likes, so it is scored on the
last query that it ran: that must give the expected rows, with or without further columns.
"""

import argparse
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool, ToolException

from benchmarks.agents import CallLimit, first_tries, report
from benchmarks.cached_model import CachedModel
from benchmarks.streams import SQL_ONLY, Item, geo
from langgraph_reflexion import Memory, ReflexionOptions, VerificationResult, load_embeddings

TASK_TYPE = "geography"
ROWS_SHOWN = 5
MOST_ROWS = 10_000
MOST_QUERIES = 3
HOW_TO_WORK = "Answer from the database, with one query."


class Database:
    """The agent's one tool, and the check of what it ran."""

    def __init__(self, data: Path) -> None:
        self._address = f"file:{data / 'geo.sqlite'}?mode=ro&immutable=1"
        self._last_query = ""

    def run_sql(self, query: str) -> str:
        """Run a SQLite query."""
        self._last_query = query
        return str(self._rows_of(query)[:ROWS_SHOWN])

    def _rows_of(self, query: str) -> list[tuple]:
        with closing(sqlite3.connect(self._address, uri=True)) as database:
            try:
                return database.execute(query).fetchmany(MOST_ROWS)
            except sqlite3.Error as error:
                raise ToolException(str(error)) from error

    def ask(self, item: Item) -> Item:
        """The question, with a check that reads the last query in place of the answer."""
        self._last_query = ""
        return replace(item, check=lambda answer: VerificationResult(self._gave_the_rows_of(item.gold)))

    def _gave_the_rows_of(self, right_query: str) -> bool:
        if not self._last_query:
            return False
        try:
            rows = self._rows_of(self._last_query)
        except ToolException:
            return False
        single_columns = [set(zip(column)) for column in zip(*rows, strict=True)]
        return set(self._rows_of(right_query)) in [set(rows), *single_columns]

    def transcript(self, item: Item) -> str:
        return f"User: {item.task}\nCall: run_sql({item.gold!r})\nResult: {self._rows_of(item.gold)[:ROWS_SHOWN]}"


@cache
def vector(text: str) -> np.ndarray:
    return np.array(load_embeddings().embed_query(text))


def nearest(task: str, known: list[Item], count: int) -> list[Item]:
    return sorted(known, key=lambda item: -vector(item.task) @ vector(task))[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--known", type=int, default=150, help="how many questions come before the scored ones")
    parser.add_argument("-n", type=int, default=30, help="how many are scored")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    stream = geo(args.data, args.tuning)
    known, scored = stream.items[: args.known], stream.items[args.known : args.known + args.n]
    database = Database(args.data)
    tool = StructuredTool.from_function(database.run_sql, handle_tool_error=True)
    instructions = stream.instructions.replace(SQL_ONLY, HOW_TO_WORK)
    llm = CachedModel(seed=0, max_tokens=2 * stream.max_tokens)

    def make_agent(middleware: list, pasted: str = "") -> object:
        system_prompt = f"{instructions}\n\n{pasted}".strip()
        return create_agent(llm, [tool], system_prompt=system_prompt, middleware=[*middleware, CallLimit(MOST_QUERIES)])

    arms: dict[str, list[dict]] = {"the bare agent": [], "the middleware": [], "pasted transcripts": []}
    with Memory(namespace="known", embeddings=load_embeddings()) as memory:
        for item in known:
            memory.add_example(item.task, item.gold, task_type=TASK_TYPE)
        for number, item in enumerate(scored):
            arms["the bare agent"] += first_tries(make_agent, [database.ask(item)], TASK_TYPE)
            reading_only = memory.scoped(f"question {number}", shared="known")
            arms["the middleware"] += first_tries(make_agent, [database.ask(item)], TASK_TYPE, reading_only)
            similar = nearest(item.task, known, ReflexionOptions.examples_shown)
            with_transcripts = partial(make_agent, pasted="\n\n".join(map(database.transcript, similar)))
            arms["pasted transcripts"] += first_tries(with_transcripts, [database.ask(item)], TASK_TYPE)
    report(arms)


if __name__ == "__main__":
    main()
