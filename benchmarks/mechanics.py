"""Overheads against the peer, with a scripted model. Run it in the peer's environment: see docs/benchmarks.md."""

import asyncio
import itertools
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph_ollama_local.patterns import reflexion as peer

import langgraph_reflexion as ours

TASK = "What is known about tidal energy?"
_random, _serial = random.Random(0), itertools.count()
_searches: list[None] = []
_WORDS = ["".join(_random.choices("aeioulmnrstkdp", k=_random.randint(3, 9))) for _ in range(2000)]
_SENTENCES = [" ".join(["Tidal energy", *_random.choices(_WORDS, k=12)]) + "." for _ in range(3000)]


def text() -> str:
    return " ".join(_random.choices(_SENTENCES, k=20))[:1500]


def delayed(make: Callable[..., Any], seconds: float) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def blocking(query: Any) -> Any:
        time.sleep(seconds)
        return make()

    async def awaitable(query: Any) -> Any:
        await asyncio.sleep(seconds)
        return make()

    return blocking, awaitable


class Scripted:
    """1,500-character answers and three new queries a call."""

    def __init__(self, seconds: float, missing: str) -> None:
        self.seconds, self.missing = seconds, missing

    def invoke(self, messages: Any) -> Any:
        raise NotImplementedError("Both libraries ask this model for structured output.")

    def with_structured_output(self, schema: Any) -> Any:
        def make() -> Any:
            queries = [f"tidal energy aspect {next(_serial)}" for _ in range(3)]
            critique = {"missing": self.missing, "superfluous": "nothing"}
            return schema(answer=f"{text()[:1496]} [1]", reflection=critique, search_queries=queries, references=["1"])

        return RunnableLambda(*delayed(make, self.seconds))


def graph(library: Any, latency: bool, missing: str = "more detail", saver: Any = None, **options: Any) -> Any:
    def result() -> list[dict[str, str]]:
        _searches.append(None)
        return [{"title": "Tidal energy", "url": f"https://example.org/{next(_serial)}", "content": text()}]

    tool = StructuredTool.from_function(*delayed(result, 0.2 * latency), name="search", description="Search.")
    extra = {"options": ours.ReflexionOptions(**options)} if library is ours else {}
    return library.create_reflexion_graph(Scripted(0.35 * latency, missing), tool, saver, **extra)


def median(action: Callable[[], Any], times: int, clock: Callable[[], float] = time.perf_counter) -> float:
    def once() -> float:
        started = clock()
        action()
        return clock() - started

    return statistics.median(once() for _ in range(times))


def wall(library: Any, **settings: Any) -> float:
    return median(partial(library.run_reflexion_task, graph(library, True, **settings), TASK), 3)


def cpu(library: Any) -> float:
    return 1000 * median(partial(library.run_reflexion_task, graph(library, False), TASK), 100, time.process_time)


def concurrent(library: Any, runs: int) -> float:
    compiled, start = graph(library, True), {"task": TASK, "iteration": 0, "max_iterations": 3}

    async def all_runs() -> None:
        await asyncio.gather(*(compiled.ainvoke(start) for _ in range(runs)))

    return median(lambda: asyncio.run(all_runs()), 1)


def checkpoints(library: Any, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        connection = sqlite3.connect(path := Path(folder, "c.db"), check_same_thread=False)
        compiled = graph(library, False, saver=SqliteSaver(connection))
        assert library.run_reflexion_task(compiled.with_config(recursion_limit=99), TASK, rounds)["iteration"] == rounds
        connection.close()
        return path.stat().st_size / 1000


def searches(library: Any, rounds: int) -> int:
    _searches.clear()
    library.run_reflexion_task(graph(library, False).with_config(recursion_limit=99), TASK, rounds)
    return len(_searches)


def start_up(library: Any, *command: str) -> float:
    load = ("-c", f"from {library.__name__} import create_reflexion_graph")
    argv = [sys.executable, *(command if command and library is ours else load)]
    return median(partial(subprocess.run, argv, check=True, capture_output=True), 5)


def show(name: str, theirs: float, own: float) -> None:
    print(f"| {name} | {theirs:.2f} | {own:.2f} | {own / theirs:.2f} |", flush=True)


def main() -> None:
    measures: dict[str, Callable[[Any], float]] = {
        "CPU per run, ms": cpu,
        "Checkpoints after 3 iterations, KB": partial(checkpoints, rounds=3),
        "Checkpoints after 10 iterations, KB": partial(checkpoints, rounds=10),
        "Import, s": start_up,
        "`reflexion --help`, s": lambda library: start_up(library, "-m", "langgraph_reflexion", "--help"),
        "Wall time, s": partial(wall, early_stop=False),
        "Wall time with `redraft=False`, s": partial(wall, early_stop=False, redraft=False),
        "Wall time, first revision complete, s": partial(wall, missing="nothing"),
        "One `ainvoke`, s": partial(concurrent, runs=1),
        "100 concurrent `ainvoke`, s": partial(concurrent, runs=100),
    }
    per_search = dict(zip(measures, (3, 3, 10), strict=False))
    for name, measure in measures.items():
        if all(word in name for word in sys.argv[1:]):
            show(name, theirs := measure(peer), own := measure(ours))
            if rounds := per_search.get(name):
                their_count, own_count = searches(peer, rounds), searches(ours, rounds)
                show(f"The same per search, of {their_count} and {own_count}", theirs / their_count, own / own_count)


if __name__ == "__main__":
    main()
