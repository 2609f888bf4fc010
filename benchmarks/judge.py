"""Judges on WiCE's claims. The first 175 are for tuning, and the rest are reported."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.cached_model import CachedModel
from benchmarks.streams import rows_of
from langgraph_reflexion import Source, load_judge
from langgraph_reflexion.core.text import names, numbers, term_set
from langgraph_reflexion.grounding.judges import by_overlap, judging_by, text_of
from langgraph_reflexion.grounding.quotes import nearest_sentences
from langgraph_reflexion.runtime.steps import run_sync

# Model-written, and not used to set the threshold.
GAPS = [
    "The sources do not say who founded the firm.",
    "No information on the battery's weight is given in the documents.",
    "I could not find the release date.",
    "The manual does not mention a warranty.",
    "It is unclear from the passages whether she won.",
    "None of the sources gives the population of Tromsø.",
    "The provided text does not specify the timeout.",
    "There is no mention of Windows support in these documents.",
    "The exact figure is not stated.",
    "The search results contain nothing about the merger.",
]
DENIALS = [
    "Mercury has no moons.",
    "The tool does not support Windows.",
    "Pluto is not a planet.",
    "The court found no evidence of fraud.",
    "The function does not return a value.",
    "The wreck was never found.",
    "No data is sent to the server.",
    "The study did not find a link between coffee and cancer.",
    "If the file is not found, the command exits with 2.",
    "The treaty does not mention slavery.",
]


def specifics(claim: str, sources: list[Source]) -> bool:
    text = text_of(sources)
    return numbers(claim) <= numbers(text) and term_set(" ".join(names(claim))) <= term_set(text)


def chat(claim: str, sources: list[Source]) -> bool:
    """On the same four sentences as the entailment model."""
    near = sources[0] | {"content": " ".join(sentence for _, sentence in nearest_sentences(claim, sources, 4))}
    return bool(run_sync(judging_by(CachedModel(seed=0, max_tokens=12))(claim, [near])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--chat", type=int, default=0, metavar="N", help="also ask the chat model about the first N")
    args = parser.parse_args()
    rows = rows_of(args.data / "wice.jsonl")[slice(175) if args.tuning else slice(175, None)]
    truth, found = np.array([row["supported"] for row in rows]), {}

    def report(name: str, said: np.ndarray, note: str = "") -> None:
        right = truth[: len(said)]
        rates = said[right].mean(), (~said[~right]).mean()
        print(
            f"{name}: {np.mean(rates):.1%} of {len(said)} (accepts {rates[0]:.0%}, rejects {rates[1]:.0%}){note}",
            flush=True,
        )

    for name, judge in {
        "overlap": by_overlap,
        "specifics": specifics,
        "entailment": load_judge(),
        "chat": chat,
    }.items():
        if asked := rows[: args.chat] if name == "chat" else rows:
            started = time.perf_counter()
            cases = ((r["claim"], [Source(id=1, title=r["title"], url="", content=r["evidence"])]) for r in asked)
            found[name] = np.array([bool(judge(*case)) for case in cases])
            report(name, found[name], f", {(time.perf_counter() - started) / len(asked):.2f} s a claim")
    report("entailment and specifics", found["entailment"] & found["specifics"])
    report("entailment or overlap", found["entailment"] | found["overlap"])
    for name, sentences in {"gaps": GAPS, "denials": DENIALS, "claims": [row["claim"] for row in rows]}.items():
        print(f"Taken for an admitted gap: {sum(map(load_judge().admits_gap, sentences))} of {len(sentences)} {name}")
    if args.chat:
        report("entailment, on the chat model's claims", found["entailment"][: args.chat])


if __name__ == "__main__":
    main()
