"""The memory at size, under many writers, and against harmful lessons."""

import argparse
import ast
import multiprocessing
import random
import re
import statistics
import sysconfig
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from langgraph_reflexion import Memory
from langgraph_reflexion.memory.store.records import Episode, TaskRecord, now

SIZE = 100_000


def texts(seed: int) -> Iterator[str]:
    """Sentences spliced from the standard library's docstrings: technical English with its real word frequencies."""
    docs = [
        ast.get_docstring(node) or ""
        for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    phrases = sorted(
        {m.lower() for doc in docs for m in re.findall(r"(?:[A-Za-z]+ ){5,9}[a-z]+", " ".join(doc.split()))}
    )
    chance = random.Random(seed)
    while True:
        yield "When you {}, {}.".format(*chance.sample(phrases, 2))


class Instant(Embeddings):
    """384 random floats, so that embedding time is set aside."""

    def embed_query(self, text: str) -> list[float]:
        return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(384).tolist()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def median_ms(action: Callable[[Any], Any], inputs: Iterable[Any], clock: Callable[[], float]) -> float:
    times = []
    for given in inputs:
        started = clock()
        action(given)
        times.append(1000 * (clock() - started))
    return statistics.median(times)


def fill(memory: Memory, count: int, source: Iterator[str]) -> list[str]:
    """Record runs that passed, each with its example, in one transaction to save time. Gives their ids."""
    run_ids = [uuid.uuid4().hex for _ in range(count)]
    with memory._here.writing(is_bulk=True) as runs:
        for number, run_id in enumerate(run_ids):
            episode = Episode(
                id=run_id,
                at=now(),
                task=next(source),
                task_type=f"type {number % 20}",
                answer="yes",
                attempts=1,
                checked=True,
                checked_first=True,
                is_whole=True,
                lessons_used=[lesson.id for lesson in runs.store.pinned(None)],
            )
            runs.store.episodes.save(episode)
            runs.settle(episode)
    return run_ids


def places(folder: str, postgres: str | None) -> Iterator[tuple[str, str]]:
    yield "SQLite", f"{folder}/{uuid.uuid4().hex}.db"
    if postgres:
        yield "PostgreSQL", postgres


def examples(folder: str, postgres: str | None) -> None:
    """In processor time, which other work on the machine distorts least."""
    source = texts(0)
    for users in (0, 10_000):
        with Memory(f"{folder}/examples-{users}.db", embeddings=Instant()) as memory:
            fill_examples(memory, source, users)
            recall, whole = recall_times(memory, [next(source) for _ in range(30)], "user 6" if users else None)
        among = f"{SIZE:,} examples of {users:,} users" if users else f"{SIZE:,} examples"
        print(
            f"Recall among {among}: {recall:.1f} ms; all that a run does before its first call: {whole:.1f} ms",
            flush=True,
        )


def fill_examples(memory: Memory, source: Iterator[str], users: int) -> None:
    for start in range(0, SIZE, 100):
        with memory._here.writing() as runs:
            for number in range(start, start + 100):
                moment = now()
                record = TaskRecord(
                    id=str(number),
                    task=next(source),
                    answer="yes",
                    task_type=f"type {number % 20}",
                    user=f"user {number * users // SIZE}" if users else None,
                    source="passed",
                    created_at=moment,
                    updated_at=moment,
                )
                runs.examples.put(record)


def recall_times(memory: Memory, queries: list[str], user: str | None) -> tuple[float, float]:
    recall = partial(memory.examples, task_type="type 3", user=user)
    start = partial(memory.start, task_type="type 3", user=user)
    assert {example.user for example in recall(queries[0])} == {user}
    return median_ms(recall, queries, time.process_time), median_ms(start, queries, time.process_time)


def undoing(folder: str, postgres: str | None) -> None:
    """Each removal beside 2,000 runs and beside ten times that. SQLite is timed in processor time, PostgreSQL by the clock."""
    for count in (2_000, 20_000):
        for name, location in places(folder, postgres):
            clock = time.process_time if name == "SQLite" else time.perf_counter
            with Memory(location, uuid.uuid4().hex, max_episodes=count + 100) as memory:
                times = removal_times(memory, count, clock)
            print(
                f"{name}, {count:,} runs: {'; '.join(f'{what} {ms:,.1f} ms' for what, ms in times.items())}", flush=True
            )


def removal_times(memory: Memory, count: int, clock: Callable[[], float]) -> dict[str, float]:
    """Every run was shown one lesson, whose history therefore grows with them."""
    source = texts(0)
    memory.add("Quote SQL names.", pinned=True)
    run_ids = fill(memory, count - count // 10, source)
    since = now()
    fill(memory, count // 10, source)
    names = [uuid.uuid4().hex for _ in range(5)]
    for name, run_id in zip(names, run_ids, strict=False):
        fill(memory.scoped(name), 10, source)
        memory.feedback(run_id, passed=False, correction="no", by=name)
    return {
        "forget one": median_ms(memory.forget, run_ids[-5:], clock),
        "revert one person": median_ms(lambda name: memory.revert(by=name), names, clock),
        "erase 10 beside them": median_ms(memory.erase, names, clock),
        "revert a tenth": median_ms(lambda moment: memory.revert(since=moment), [since], clock),
        "erase the rest": median_ms(memory.erase, [memory._scope[0]], clock),
    }


def write_outcomes(location: str, namespace: str, start: Any) -> None:
    start.wait()
    with Memory(location, namespace) as memory:
        lesson = memory.add("Quote SQL names.")
        for _ in range(500):
            memory.record_outcome([lesson.id], passed=True, run_id=uuid.uuid4().hex)


def writers(folder: str, postgres: str | None) -> None:
    for location in filter(None, [f"{folder}/shared.db", postgres]):
        namespace, start, started = uuid.uuid4().hex, multiprocessing.Barrier(8), time.perf_counter()
        processes = [
            multiprocessing.Process(target=write_outcomes, args=(location, namespace, start)) for _ in range(8)
        ]
        for step in ("start", "join"):
            for process in processes:
                getattr(process, step)()
        with Memory(location, namespace) as memory:
            print(f"{memory}: {[x.passes for x in memory.lessons()]} of 4000 in {time.perf_counter() - started:.1f} s")


def harm(folder: str, postgres: str | None) -> None:
    chance, trials = random.Random(0), 400
    for name, rate in {"helpful": 0.8, "useless": 0.5, "harmful": 0.2}.items():
        retired = 0
        for _ in range(trials):
            with Memory(holdout=0.5) as memory:
                ids = [memory.add("Quote SQL names.").id]
                for run, is_used in enumerate(chance.sample([True, False] * 30, 60)):
                    used, withheld = (ids, []) if is_used else ([], ids)
                    passed = chance.random() < (rate if is_used else 0.5)
                    memory.record_outcome(used, passed=passed, run_id=str(run), withheld=withheld)
                retired += memory.get(ids[0]).status == "retired"
        print(f"{name}: {retired} of {trials} retired", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (examples, undoing, writers, harm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--postgres", metavar="URL", help="also run `undoing` and `writers` there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in args.parts:
            parts[name](folder, args.postgres)


if __name__ == "__main__":
    main()
