"""HotpotQA with no oracle. The peer's arms need the peer's own environment: see docs/benchmarks.md."""

import argparse
import json
import os
import re
import statistics
import string
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.cached_model import CachedModel, spent
from langgraph_reflexion import LocalSearch, create_reflexion_graph, run_reflexion_task
from langgraph_reflexion.experiments.summary import paired
from langgraph_reflexion.grounding.markers import without_markers
from langgraph_reflexion.grounding.references import reference


def normal(text: str) -> list[str]:
    """HotpotQA's normalisation: lower case, no punctuation, no articles."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()


def score(answer: str, expected: str) -> tuple[bool, float]:
    """Whether the expected answer is in the first 25 words, and the F1 of the whole answer."""
    answer = without_markers(answer, range(100))
    said, wanted = normal(answer), normal(expected)
    is_correct = f" {' '.join(wanted)} " in f" {' '.join(normal(' '.join(answer.split()[:25])))} "
    return is_correct, 2 * (Counter(said) & Counter(wanted)).total() / (len(said) + len(wanted))


def make_arm(name: str, llm: CachedModel, search: LocalSearch) -> Callable[[str], Any]:
    if name == "closed":
        return lambda question: {"current_attempt": llm.invoke(question).text}
    if name == "one-search":

        def one_search(question: str) -> dict[str, str]:
            passages = "\n".join(f"{result['title']}: {result['content']}" for result in search.invoke(question))
            return {"current_attempt": llm.invoke(f"{passages}\n\n{question}").text}

        return one_search
    library, rounds = name.split("-")
    if library == "ours":
        return lambda question: run_reflexion_task(create_reflexion_graph(llm, search), question, int(rounds))
    from langgraph_ollama_local.patterns import reflexion as peer

    return lambda question: peer.run_reflexion_task(peer.create_reflexion_graph(llm, search), question, int(rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the questions and the corpus")
    parser.add_argument("-n", type=int, default=30)
    parser.add_argument(
        "--skip", type=int, default=0, help="questions to skip; those after the first 30 are for tuning"
    )
    parser.add_argument("--arms", default="closed,one-search,ours-1,ours-3", help="also peer-1 and peer-3")
    args = parser.parse_args()
    os.chdir(args.data)  # Keeps the folder's path out of prompts, and so out of the cache's keys.
    questions = [json.loads(line) for line in Path("hotpotqa-questions.jsonl").read_text("utf-8").splitlines()]
    llm, search = CachedModel(seed=0, max_tokens=512), LocalSearch("hotpotqa-corpus.jsonl", k=4)
    verdicts: dict[str, list[bool]] = {}
    for name in args.arms.split(","):
        arm, rows = make_arm(name, llm, search), []
        for question in questions[args.skip : args.skip + args.n]:
            spent.clear()
            started = time.perf_counter()
            result = arm(question["task"])
            seconds = None if spent["cache_hits"] else round(time.perf_counter() - started, 1)
            is_correct, f1 = score(result["current_attempt"], question["expected"])
            references, retrieved = result.get("references", []), set(map(reference, result.get("sources", [])))
            counts = {"references": len(references), "retrieved": len(retrieved.intersection(references))}
            rows.append(
                {"correct": is_correct, "f1": f1, **counts, "cited": bool(references), **spent, "seconds": seconds}
            )
            print(f"  {name} {rows[-1]} {result['current_attempt'][:150]!r}", flush=True)
        total = {key: sum(row[key] for row in rows) for key in rows[0] if key not in {"seconds", "cache_hits"}}
        timed, n = [row["seconds"] for row in rows if row["seconds"]], len(rows)
        print(
            f"{name}: {total['correct']}/{n} correct, F1 {total['f1'] / n:.2f}, {total['tokens'] / n:,.0f} tokens and "
            f"{total['calls'] / n:.1f} calls a question; {total['cited']} answers cite, {total['retrieved']} of "
            f"{total['references']} references retrieved"
            + (f"; median {statistics.median(timed):.0f} s over {len(timed)} uncached" if timed else "")
        )
        verdicts[name] = [row["correct"] for row in rows]
        for other in list(verdicts)[:-1]:
            print(
                f"{name} against {other}: {paired(list(zip(verdicts[name], verdicts[other], strict=True)))}", flush=True
            )


if __name__ == "__main__":
    main()
