"""Banking77 as it goes in production: an agent with the middleware, no evaluator, and corrections on half of the misses.

First answers are scored over the stream's second half. Replies are cached, so the same command resumes.
"""

import argparse
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel

from benchmarks.agents import seeded_run_ids
from benchmarks.cached_model import CachedModel, spent
from benchmarks.learning import nearest
from benchmarks.streams import Item, Stream, banking
from langgraph_reflexion import Memory, load_embeddings
from langgraph_reflexion.core.intervals import wilson
from langgraph_reflexion.middleware import ReflexionMiddleware

REPORTED = 0.5


def is_corrected(place: int, item: Item, answer: str) -> bool:
    """Every arm has the same luck at each place."""
    return not item.check(answer).ok and random.Random(f"report {place}").random() < REPORTED


def no_memory(llm: BaseChatModel, stream: Stream, scored: range) -> list[str]:
    agent = create_agent(llm, system_prompt=stream.instructions)
    return [agent.invoke({"messages": [("user", stream.items[place].task)]})["messages"][-1].text for place in scored]


def with_middleware(llm: BaseChatModel, stream: Stream, embeddings: Embeddings | None) -> Iterator[str]:
    with Memory(embeddings=embeddings) as memory:
        middleware = ReflexionMiddleware(memory=memory, task_type="queues")
        agent = create_agent(llm, system_prompt=stream.instructions, middleware=[middleware])
        for place, item in enumerate(stream.items):
            with seeded_run_ids(f"banking {place}"):
                result = agent.invoke({"messages": [("user", item.task)]})
            answer = result["messages"][-1].text
            if is_corrected(place, item, answer):
                memory.feedback(result["reflexion"]["run_id"], passed=False, correction=item.gold)
            yield answer
        unaided = sum(not episode.examples_used for episode in memory.episodes())
        print(f"  examples {memory.stats()['examples']}; {unaided} runs were shown none", flush=True)


def nearest_label(stream: Stream, corrected_answers: list[str] | None = None) -> list[str]:
    """No model. It knows the corrections of its own misses, or else those of another arm's answers."""
    known: list[Item] = []
    answers = []
    for place, item in enumerate(stream.items):
        answers.append(nearest(item.task, known, 1)[0].gold if known else "")
        if is_corrected(place, item, (corrected_answers or answers)[place]):
            known.append(item)
    return answers


def compared(llm: BaseChatModel, stream: Stream, every: int) -> dict[str, list[bool]]:
    """For each arm, whether each scored answer was right."""
    scored = range(len(stream.items) // 2, len(stream.items))
    ours = list(with_middleware(llm, stream, load_embeddings()))
    whole_stream = {
        "the middleware": ours,
        "nearest label, with its own corrections": nearest_label(stream),
        "nearest label, with the middleware's corrections": nearest_label(stream, ours),
    }
    results = {name: [stream.items[n].check(answers[n]).ok for n in scored] for name, answers in whole_stream.items()}
    sample = scored[::every]
    bare = no_memory(llm, stream, sample)
    results["no memory"] = [stream.items[n].check(answer).ok for n, answer in zip(sample, bare, strict=True)]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-n", type=int, default=300, help="the stream's length")
    parser.add_argument("--every", type=int, default=1, help="run the bare agent only on every Nth scored task")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    stream = banking(args.data, args.tuning)
    stream = replace(stream, items=stream.items[: args.n])
    results = compared(CachedModel(seed=0, max_tokens=stream.max_tokens), stream, args.every)
    for name, right in results.items():
        low, high = wilson(sum(right), len(right))
        print(f"{name}: {sum(right)}/{len(right)} ({low:.0%} to {high:.0%})")
    print(f"{spent['calls']} calls, {spent['tokens']} tokens")


if __name__ == "__main__":
    main()
