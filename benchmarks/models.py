"""One embedded model on small samples of classification and SQL. Nothing is cached: it is timed."""

import argparse
import time
from pathlib import Path
from statistics import mean

from benchmarks.process import peak_megabytes
from benchmarks.streams import Stream, banking, geo
from langgraph_reflexion import ChatEmbedded


def report(name: str, llm: ChatEmbedded, stream: Stream, count: int) -> None:
    brief_llm = llm.model_copy(update={"max_tokens": stream.max_tokens})
    right, seconds = 0, []
    for item in stream.items[:count]:
        started = time.perf_counter()
        answer = brief_llm.invoke([("system", stream.instructions), ("user", item.task)]).text
        seconds.append(time.perf_counter() - started)
        right += item.check(answer).ok
    print(f"{name}: {right}/{count}; {seconds[0]:.0f} s for the first, then {mean(seconds[1:]):.1f} s each", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    args = parser.parse_args()
    llm = ChatEmbedded(args.model, seed=0).load()
    report("Banking77", llm, banking(args.data), 20)
    report("GeoQuery", llm, geo(args.data, tuning=True), 10)
    print(f"Peak memory: {peak_megabytes():,} MB")


if __name__ == "__main__":
    main()
