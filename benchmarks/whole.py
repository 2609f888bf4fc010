"""How many of the items that a list or overview question asks for reach the writer, and what that costs other questions."""

import argparse
import statistics
from pathlib import Path
from typing import Any

from benchmarks.retrieval import questions, search_of
from benchmarks.streams import rows_of
from langgraph_reflexion import (
    LocalSearch,
    MockLLM,
    ModelProfile,
    ReflexionOptions,
    create_reflexion_graph,
    load_ranker,
)
from langgraph_reflexion.core.text import estimate_tokens

PROFILES = {
    "4,096 tokens, five sources": ModelProfile(window=4096, max_sources=5, examples=True),
    "32,768 tokens": ModelProfile(window=32_768),
}


def request_to_writer(search: LocalSearch, ranker: Any, profile: ModelProfile, task: str) -> str:
    llm = MockLLM([{"answer": "Unknown.", "search_queries": []}] * 2)
    graph = create_reflexion_graph(llm, search, ranker=ranker, options=ReflexionOptions(profile=profile))
    graph.invoke({"task": task, "max_iterations": 1})
    return llm.calls[1][-1].text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", choices=["first", "tuning", "later"], default="later", help="`later` was written last")
    parser.add_argument("--words", action="store_true", help="with no embedder and no ranker")
    args = parser.parse_args()
    search = search_of(args.data, "uv-docs", embeds=not args.words)
    ranker = None if args.words else load_ranker()
    rows = [row for row in rows_of(Path(__file__).with_name("whole_questions.jsonl")) if row["set"] == args.set]
    ordinary = questions(args.data, "uv-docs", tuning=False)
    for name, profile in PROFILES.items():
        shares = []
        for row in rows:
            request = request_to_writer(search, ranker, profile, row["task"])
            reached = sum(item in request for item in row["items"])
            shares.append(reached / len(row["items"]))
            print(f"  {reached}/{len(row['items'])} {row['task']}")
        sizes = [estimate_tokens(request_to_writer(search, ranker, profile, row["task"])) for row in ordinary]
        print(
            f"{name} | {statistics.mean(shares):.0%} of a question's items, over {len(rows)} questions "
            f"| {statistics.mean(sizes):.0f} tokens for an ordinary question, over {len(sizes)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
