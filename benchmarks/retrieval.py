"""What reaches a 4,096-token prompt in five passages, with no chat model and so none of its queries."""

import argparse
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.cached_model import CACHE
from benchmarks.streams import rows_of
from langgraph_reflexion import (
    LocalSearch,
    MockLLM,
    ModelProfile,
    ReflexionOptions,
    Source,
    create_reflexion_graph,
    load_embeddings,
    load_ranker,
)

SETS = ("hotpotqa", "2wiki", "musique", "uv-docs")
ARMS = {
    "BM25, top five": {"embeds": False, "ranks": False, "hops": False},
    "Words, with hops": {"embeds": False, "ranks": False, "hops": True},
    "Words and meaning, ranked": {"embeds": True, "ranks": True, "hops": False},
    "Words and meaning, ranked, with hops": {"embeds": True, "ranks": True, "hops": True},
}


def questions(data: Path, name: str, tuning: bool) -> list[dict[str, Any]]:
    """The first 30 are reported, and the rest are for tuning. The manual's are all reported."""
    if name == "uv-docs":
        return [] if tuning else rows_of(Path(__file__).with_name("manual_questions.jsonl"))
    rows = rows_of(data / f"{name}-questions.jsonl")
    return rows[30:] if tuning else rows[:30]


def search_of(data: Path, name: str, embeds: bool = True, k: int = 10) -> LocalSearch:
    path = data / (name if name == "uv-docs" else f"{name}-corpus.jsonl")
    return LocalSearch(
        path, k=k, embeddings=load_embeddings() if embeds else None, index=CACHE / f"{name}-{embeds}.index"
    )


def shown(search: LocalSearch, task: str, ranker: Any, hops: bool) -> list[Source]:
    """The sources that the revisor's prompt holds whole."""
    llm = MockLLM([{"answer": "Unknown.", "search_queries": []}] * 2)
    options = ReflexionOptions(profile=ModelProfile(window=4096, max_sources=5, examples=True), follow_leads=hops)
    result = create_reflexion_graph(llm, search, ranker=ranker, options=options).invoke(
        {"task": task, "max_iterations": 1}
    )
    prompt = llm.calls[1][-1].text
    return [s for s in result["sources"] if f"\n[{s['id']}] " in prompt and s["content"] in prompt]


def hits(question: dict[str, Any], sources: list[Any]) -> list[bool]:
    if "needles" in question:
        return [any(needle in s["content"] for s in sources) for needle in question["needles"]]
    if "supporting_ids" in question:
        return [any(s["metadata"]["id"] == wanted for s in sources) for wanted in question["supporting_ids"]]
    return [any(s["title"] == wanted for s in sources) for wanted in question["supporting_titles"]]


def run(
    data: Path, name: str, tuning: bool, embeds: bool, ranks: bool, hops: bool
) -> Iterator[tuple[list[bool], float]]:
    search, ranker = search_of(data, name, embeds), load_ranker() if ranks else None
    for question in questions(data, name, tuning):
        started = time.perf_counter()
        sources = (
            shown(search, question["task"], ranker, hops) if ranks or hops else search.invoke(question["task"])[:5]
        )
        yield hits(question, sources), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    for name in args.sets:
        for arm, settings in reversed(ARMS.items()):  # The full arm first, so that no cached score shortens its time.
            if rows := list(run(args.data, name, args.tuning, **settings)):
                recall, seconds = (
                    statistics.mean(x) for x in zip(*((statistics.mean(h), s) for h, s in rows), strict=True)
                )
                print(
                    f"{name} | {arm} | {sum(all(h) for h, _ in rows)}/{len(rows)} | recall {recall:.1%} | {seconds:.2f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
