"""What each kind of feedback teaches, on a stream of tasks. First tries are scored over the second half."""

import argparse
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cached_model import CachedModel, spent
from benchmarks.streams import STREAMS, Item, Stream
from langgraph_reflexion import (
    Memory,
    Prompts,
    ReflexionOptions,
    VerificationResult,
    create_reflexion_graph,
    load_embeddings,
)
from langgraph_reflexion.core.intervals import wilson

Answers = Iterator[tuple[int, str]]
"""The place of each task that an arm ran, and its first answer. An arm that has no need to run a task skips it."""


def nearest(task: str, known: list[Item], k: int) -> list[Item]:
    return sorted(known, key=lambda item: -vector(item.task) @ vector(task))[:k]


def vector(text: str, cache: dict[str, np.ndarray] = {}) -> np.ndarray:  # noqa: B006
    if text not in cache:
        cache[text] = np.array(load_embeddings().embed_query(text))
    return cache[text]


def ask(stream: Stream, task: str, examples: list[Item]) -> str:
    turns = [turn for item in reversed(examples) for turn in (("user", item.task), ("ai", item.gold))]
    llm = CachedModel(seed=0, max_tokens=stream.max_tokens)
    return llm.invoke([("system", stream.instructions), *turns, ("user", task)]).text.strip()


def no_memory(stream: Stream, scored: range) -> Answers:
    return ((n, ask(stream, stream.items[n].task, [])) for n in scored)


def nearest_label(stream: Stream, scored: range) -> Answers:
    return ((n, nearest(stream.items[n].task, stream.items[:n], 1)[0].gold) for n in scored)


def self_streamicl(stream: Stream, scored: range) -> Answers:
    """Wu et al., StreamBench (2024): the nearest of the model's own passed answers, here four, as in ours."""
    passed: list[Item] = []
    for n, item in enumerate(stream.items):
        yield n, (answer := ask(stream, item.task, nearest(item.task, passed, 4)))
        passed += [replace(item, gold=answer)] * item.check(answer).ok


def dspy_knn(stream: Stream, scored: range) -> Answers:
    from benchmarks.dspy_peer import answer

    return ((n, answer(stream, stream.items[:n], stream.items[n].task, vector)) for n in scored)


def ours(stream: Stream, scored: range, corrected: bool = False, noise: float = 0.0, **options: object) -> Answers:
    """Two attempts under a check, or one attempt and a person's word on it. `noise` is the share of that which is wrong."""
    llm, memory = CachedModel(seed=0, max_tokens=stream.max_tokens), Memory(embeddings=load_embeddings())
    settings = ReflexionOptions(prompts=Prompts(solve=stream.instructions), **options)
    for n, item in enumerate(stream.items):
        chance = random.Random(n)
        is_wrong = chance.random() < noise
        told = chance.choice(stream.items).gold if is_wrong else item.gold
        if corrected and n not in scored:
            memory.add_example(item.task, told, task_type="stream")
            continue
        check = item.check if not is_wrong else lambda answer, item=item: VerificationResult(not item.check(answer))
        graph = create_reflexion_graph(llm, evaluator=check, memory=memory, options=settings)
        given = {
            "task": item.task,
            "task_type": "stream",
            "run_id": f"run {n}",
            "max_iterations": 1 if corrected else 2,
        }
        result = graph.invoke(given)
        if corrected and not result["success_achieved"]:
            memory.feedback(result["run_id"], passed=False, correction=told)
        spent.update(
            retried=len(result["attempts"]) > 1, mended=len(result["attempts"]) > 1 and result["success_achieved"]
        )
        yield n, result["attempts"][0]["answer"]
    print(f"  {spent['mended']} of {spent['retried']} retries passed; examples {memory.stats()['examples']}")
    print(f"  lessons {[(lesson.text, lesson.status) for lesson in memory.lessons()]}")


ARMS: dict[str, Callable[[Stream, range], Answers]] = {
    "none": no_memory,
    "self-streamicl": self_streamicl,
    "ours": ours,
    "ours-difference": partial(ours, reflect_on="difference"),
    "ours-noisy": partial(ours, noise=0.1),
    "nearest-label": nearest_label,
    "dspy": dspy_knn,
    "ours-corrected": partial(ours, corrected=True),
    "ours-corrected-noisy": partial(ours, corrected=True, noise=0.1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stream", choices=STREAMS)
    parser.add_argument("arms", nargs="+", choices=ARMS)
    parser.add_argument("-n", type=int, help="the stream's length: by default 300 for banking, 120 for geo")
    parser.add_argument("--every", type=int, default=1, help="score only every Nth task of the second half")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    stream, length = STREAMS[args.stream](args.data, args.tuning), args.n or {"banking": 300, "geo": 120}[args.stream]
    stream, scored = replace(stream, items=stream.items[:length]), range(length // 2, length, args.every)
    for name in args.arms:
        right = tokens = 0
        spent.clear()
        answers = ARMS[name](stream, scored)
        for n, answer in answers:
            right += n in scored and stream.items[n].check(answer).ok
            tokens += (n in scored) * spent.pop("tokens", 0)
        low, high = wilson(right, len(scored))
        print(
            f"{name}: {right}/{len(scored)} ({low:.0%} to {high:.0%}), {tokens / len(scored):.0f} tokens a task",
            flush=True,
        )


if __name__ == "__main__":
    main()
