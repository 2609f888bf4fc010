"""HumanEval: the loop sees only the examples in each docstring, and the hidden tests grade."""

import argparse
import ast
import doctest
import json
from pathlib import Path
from typing import Any

from benchmarks.cached_model import CachedModel, show
from langgraph_reflexion import Task, compare


def examples(problem: dict[str, Any]) -> str:
    """The docstring's `>>>` examples that have a literal result, as asserts."""
    asserts = []
    for node in ast.parse(problem["prompt"]).body:
        if isinstance(node, ast.FunctionDef) and node.name == problem["entry_point"]:
            try:
                for example in doctest.DocTestParser().get_examples(ast.get_docstring(node) or ""):
                    asserts.append(f"assert {example.source.strip()} == {ast.literal_eval(example.want.strip())!r}")
            except (ValueError, SyntaxError):
                continue
    return "\n".join(asserts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds humaneval.jsonl")
    parser.add_argument("-n", type=int, default=30)
    parser.add_argument("--arms", default="single,resample,feedback,reflexion")
    args = parser.parse_args()
    tasks = [
        Task(
            problem["task_id"],
            f"Complete this Python function. Reply with the code only, without the docstring.\n\n{problem['prompt'].strip()}",
            tests=tests,
            hidden_tests=f"{problem['test']}\ncheck({problem['entry_point']})",
        )
        for problem in map(json.loads, (args.data / "humaneval.jsonl").read_text("utf-8").splitlines())
        # Problems that hand over a helper function would need it pasted into each answer.
        if (tests := examples(problem)) and problem["prompt"].count("def ") == 1
    ]
    show(compare(CachedModel(seed=0, max_tokens=320), tasks[: args.n], arms=args.arms, concurrency=1, progress=True))


if __name__ == "__main__":
    main()
