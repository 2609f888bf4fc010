"""Multi-hop questions with no oracle. The peer's arm needs the peer's own environment: see docs/benchmarks.md."""

import argparse
import re
import string
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableLambda

from benchmarks.cached_model import CachedModel, spent
from benchmarks.retrieval import SETS, hits, questions, search_of, shown
from langgraph_reflexion import LocalSearch, ReflexionOptions, create_reflexion_graph, load_judge, load_ranker
from langgraph_reflexion.core.text import contains
from langgraph_reflexion.experiments.summary import paired

LLM = CachedModel(seed=0, max_tokens=300)
ONE_CALL = (
    'Answer the question from the passages. Reply in JSON: "facts", the one or two that lead to the answer, and then '
    '"answer", the bare name, number, date, yes or no.'
)
FACTS_FIRST = {
    "type": "object",
    "properties": {"facts": {"type": "string", "maxLength": 400}, "answer": {"type": "string", "maxLength": 100}},
    "required": ["facts", "answer"],
}
Answer = dict[str, Any]


def normal(text: str) -> list[str]:
    """HotpotQA's normalisation: lower case, no punctuation, no articles."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()


def score(answer: str, question: dict[str, Any]) -> tuple[bool, float]:
    """Exact match and F1, against the best of the accepted answers."""
    said, accepted = normal(answer), [normal(x) for x in (question["expected"], *question.get("aliases", []))]
    return said in accepted, max(2 * (Counter(said) & Counter(x)).total() / (len(said) + len(x)) for x in accepted)


def one_call(task: str, passages: list[Any]) -> Answer:
    text = "\n".join(f"{passage['title']}: {passage['content']}" for passage in passages)
    reply = LLM.with_structured_output(FACTS_FIRST).invoke(
        [("system", ONE_CALL), ("user", f"{text}\n\nQuestion: {task}")]
    )
    return {"short_answer": reply.get("answer")}


def ours(search: Any, task: str, rounds: int) -> Answer:
    parts = {"ranker": load_ranker(), "judge": load_judge(), "options": ReflexionOptions(answer="short")}
    return create_reflexion_graph(LLM, search, **parts).invoke({"task": task, "max_iterations": rounds})


def peer(search: LocalSearch, task: str) -> Answer:
    """It has no short answer, so its whole one is scored. It shows every result, so more would overflow the window."""
    from langgraph_ollama_local.patterns import reflexion

    tool = RunnableLambda(lambda query: [f"{x['title']}: {x['content']}" for x in search.invoke(query)[:3]])
    result = reflexion.run_reflexion_task(reflexion.create_reflexion_graph(LLM, tool), task, 1)
    return {"short_answer": result["current_attempt"]}


def without_support(search: LocalSearch, question: dict[str, Any]) -> Callable[[str], list[Any]]:
    return lambda query: [result for result in search.invoke(query) if not any(hits(question, [result]))]


ARMS: dict[str, Callable[[LocalSearch, dict[str, Any]], Answer]] = {
    "one-search": lambda search, q: one_call(q["task"], search.invoke(q["task"])[:5]),
    "retrieval": lambda search, q: one_call(q["task"], shown(search, q["task"], load_ranker(), True)),
    "ours-1": lambda search, q: ours(search, q["task"], 1),
    "ours": lambda search, q: ours(search, q["task"], 3),
    "ours-unanswerable": lambda search, q: ours(without_support(search, q), q["task"], 3),
    "peer": lambda search, q: peer(search, q["task"]),
}


def measure(arm: str, search: LocalSearch, question: dict[str, Any]) -> Counter[str]:
    spent.clear()
    result = ARMS[arm](search, question)
    is_exact, f1 = score(answer := result["short_answer"] or "", question)
    is_complete = result.get("stop_reason") == "complete"
    ending = [result.get("stop_reason"), result.get("iteration"), *(c["verdict"] for c in result.get("claims", []))]
    print(f"  {is_exact:d} {answer!r} ({question['expected']}) {spent['tokens']} {ending}", flush=True)
    wrong, holds = is_complete and not is_exact, contains(normal(answer), normal(question["expected"]))
    counts = {"exact": is_exact, "holds": holds, "complete": is_complete, "wrong": wrong, "none": not answer}
    return Counter(counts, f1=f1, tokens=spent["tokens"])


def report(title: str, rows: list[Counter[str]]) -> None:
    total, n = sum(rows, Counter[str]()), len(rows)
    print(
        f"{title} | exact {total['exact']:d}/{n} | F1 {total['f1'] / n:.2f} | {total['tokens'] / n:,.0f} tokens | "
        f"complete {total['complete']:d}, of which not exact {total['wrong']:d} | no answer {total['none']:d} | "
        f"holds the expected words {total['holds']:d}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("arms", nargs="+", choices=ARMS, help="each is also compared with the first")
    parser.add_argument("--sets", default=",".join(SETS[:3]))
    parser.add_argument("-n", type=int, default=30)
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    pooled: dict[str, list[Counter[str]]] = {arm: [] for arm in args.arms}
    for name in args.sets.split(","):
        search, asked = search_of(args.data, name), questions(args.data, name, args.tuning)[: args.n]
        for arm in args.arms:
            report(f"{name} | {arm}", rows := [measure(arm, search, question) for question in asked])
            pooled[arm] += rows
    for arm, rows in pooled.items():
        report(f"all | {arm}", rows)
        if rows is not (first := pooled[args.arms[0]]):
            gap = paired([(a["exact"], b["exact"]) for a, b in zip(rows, first, strict=True)])
            print("  {:+.0%} ({:+.0%} to {:+.0%})".format(gap["difference"], *gap["interval"]))


if __name__ == "__main__":
    main()
