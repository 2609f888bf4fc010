"""The default answer, as `reflexion ask` gives it, beside one plain call over the passages that it was first shown."""

import argparse
import json
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from statistics import mean
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from benchmarks import scores
from benchmarks.cached_model import CachedModel, spent
from benchmarks.retrieval import search_of
from benchmarks.streams import rows_of
from langgraph_reflexion import (
    LocalSearch,
    ReflexionOptions,
    Source,
    create_reflexion_graph,
    load_judge,
    load_model,
    load_ranker,
)
from langgraph_reflexion.core.prompts import NOT_ANSWERED
from langgraph_reflexion.core.run import tokens_used
from langgraph_reflexion.experiments.summary import paired
from langgraph_reflexion.models.model import Model
from langgraph_reflexion.research.prompt import retrieval_date
from langgraph_reflexion.research.state import notes_of
from langgraph_reflexion.runtime.steps import run_sync
from langgraph_reflexion.small_models import prompts
from langgraph_reflexion.small_models.asking import about_sources
from langgraph_reflexion.small_models.evidence import choose_evidence

MULTI_HOP = ("hotpotqa", "2wiki", "musique")
MANUAL = "uv-docs"
REPORTED_OF_MANUAL = 40
REPORTED_OF_MULTI_HOP = 10
PLAIN_REQUEST = prompts.WRITE_BRIEFLY.format(words=50)
# Some of the manual's questions have several parts, and one plain call cannot know which.
PLAIN_REQUEST_ON_MANUAL = (
    "Answer from the sources in at most 40 words for each thing asked, with any command or code in a fenced block. "
    f"If they do not hold the answer, reply only: {NOT_ANSWERED}"
)
Row = dict[str, Any]


def questions_of(data: Path, name: str, tuning: bool) -> list[Row]:
    """The questions for tuning are apart from those that are reported."""
    if name == MANUAL:
        rows = rows_of(Path(__file__).with_name("manual_answers.jsonl"))
        return rows[REPORTED_OF_MANUAL:] if tuning else rows[:REPORTED_OF_MANUAL]
    if tuning:
        return rows_of(data / f"{name}-questions.jsonl")
    return rows_of(data / f"{name}-more-questions.jsonl")[:REPORTED_OF_MULTI_HOP]


def ours(llm: BaseChatModel, search: LocalSearch, question: Row, **options: Any) -> Row:
    graph = create_reflexion_graph(
        llm, search, ranker=load_ranker(), judge=load_judge(), options=ReflexionOptions(**options)
    )
    return graph.invoke({"task": question["task"]})


def first_shown(llm: BaseChatModel, run: Row) -> list[Source]:
    """The passages that a run's first round chose, before any was added for a hop or a failed claim."""
    notes = notes_of(run)
    first_round = notes | {"small_model": notes.get("small_model", {}) | {"added": []}}
    profile = Model(llm).profile
    evidence = run_sync(
        choose_evidence(run | {"attempts": [], "reflexion_research": first_round}, profile, load_ranker())
    )
    return evidence.shown(profile)


def plain(llm: BaseChatModel, name: str, question: Row, passages: list[Source]) -> AIMessage:
    """It is asked, as our writer is, to say when the sources lack the answer."""
    request = PLAIN_REQUEST_ON_MANUAL if name == MANUAL else PLAIN_REQUEST
    parts = [retrieval_date(), f"Question: {question['task']}", request]
    return llm.invoke(about_sources(passages, "\n\n".join(parts)))


def ours_with_cost(llm: BaseChatModel, search: LocalSearch, question: Row) -> tuple[Row, dict[str, int]]:
    """The judge is no chat model, so its tokens are not counted."""
    spent.clear()
    run = ours(llm, search, question)
    if isinstance(llm, CachedModel):
        return run, dict(spent)
    return run, {"tokens": tokens_used(run)}


def measure(llm: BaseChatModel, name: str, search: LocalSearch, question: Row) -> Row:
    run, cost = ours_with_cost(llm, search, question)
    row = {"set": name, "task": question["task"], "group": question.get("kind", name)}
    row["ours"] = scores.of(run["current_attempt"], question) | cost
    row |= {key: run[key] for key in ("stop_reason", "iteration", "claims", "warnings")}
    row["plan"] = {key: notes_of(run).get("small_model", {}).get(key) for key in ("plan", "parts")}
    reply = plain(llm, name, question, first_shown(llm, run))
    row["plain"] = scores.of(reply.text, question) | {"tokens": reply.usage_metadata["total_tokens"]}
    if name in MULTI_HOP and isinstance(llm, CachedModel):
        short = ours(llm, search, question, answer="short")["short_answer"] or ""
        row["short"] = {"answer": short, "right": scores.is_exact(short, question)}
    return row


def measure_all(llm: BaseChatModel, data: Path, asked: dict[str, list[Row]], answers: Path | None) -> Iterator[Row]:
    """The sets take turns, so a run that is cut short is still balanced. What `answers` holds is not asked again."""
    earlier = rows_of(answers) if answers and answers.exists() else []
    by_task = {(row["set"], row["task"]): row for row in earlier}
    searches = {name: search_of(data, name) for name in asked}
    for turn in zip_longest(*asked.values()):
        for name, question in zip(asked, turn, strict=True):
            if question is None:
                continue
            row = by_task.get((name, question["task"]))
            if row is None:
                row = measure(llm, name, searches[name], question)
                if answers:
                    with answers.open("a", encoding="utf-8") as file:
                        print(json.dumps(row), file=file)
            yield row


def summary(title: str, rows: list[Row]) -> Iterator[str]:
    def both(key: str, form: str, over: Any = sum) -> str:
        return " to ".join(format(over(row[arm][key] for row in rows), form) for arm in ("ours", "plain"))

    gap = paired([(row["ours"]["right"], row["plain"]["right"]) for row in rows])
    low, high = gap["interval"]
    yield f"{title}, {len(rows)} questions; ours to the plain call's:"
    yield f"  right: {both('right', 'd')} ({gap['difference']:+.0%}, from {low:+.0%} to {high:+.0%})"
    yield f"  says that the sources lack it: {both('declines', 'd')}"
    if "opens_right" in rows[0]["ours"]:
        yield f"  right in the first sentence: {both('opens_right', 'd')}"
    if "short" in rows[0]:
        yield f"  short answers that are exact: {sum(row['short']['right'] for row in rows)}"
    complete = [row for row in rows if row["stop_reason"] == "complete"]
    yield f"  complete and right: {sum(row['ours']['right'] for row in complete)}"
    yield f"  complete, but wrong: {sum(not row['ours']['right'] for row in complete)}"
    yield f"  tokens: {both('tokens', ',.0f', mean)}"
    if "new_tokens" in rows[0]["ours"]:
        yield f"  ours without those in the prompt cache: {mean(row['ours']['new_tokens'] for row in rows):,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+", choices=[MANUAL, *MULTI_HOP])
    parser.add_argument("-n", type=int, help="only the first N questions of each set")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--answers", type=Path, help="a file that keeps each question's answers, to read or to resume")
    parser.add_argument("--model", help="a served model, such as ollama:NAME, in place of the embedded one")
    args = parser.parse_args()
    asked = {name: questions_of(args.data, name, args.tuning)[: args.n] for name in args.sets}
    llm = load_model(args.model) if args.model else CachedModel()
    groups: dict[str, list[Row]] = {}
    for row in measure_all(llm, args.data, asked, args.answers):
        whole = "multi-hop" if row["set"] in MULTI_HOP else row["set"]
        groups.setdefault(whole, []).append(row)
        groups.setdefault(f"{whole}: {row['group']}", []).append(row)
    for title, group in sorted(groups.items()):
        print(*summary(title, group), sep="\n")


if __name__ == "__main__":
    main()
