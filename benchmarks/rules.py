"""House rules: does feedback, reflection or memory help when only the checker knows the rule?"""

import argparse
from dataclasses import replace

from benchmarks.cached_model import CachedModel, show
from benchmarks.rule_tasks import FAMILIES, SEVERAL, TUNING, check, grade, tasks_of
from langgraph_reflexion import compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the two families kept for tuning")
    parser.add_argument("--several", action="store_true", help="use the two families that need several rules at once")
    parser.add_argument("--untyped", action="store_true", help="also run the memory with no task types")
    parser.add_argument("--arms", default="single,resample,feedback,reflexion,memory")
    args = parser.parse_args()
    tasks, llm = (
        tasks_of(TUNING if args.tuning else SEVERAL if args.several else FAMILIES),
        CachedModel(seed=0, max_tokens=80),
    )
    streams = {"With task types": (tasks, args.arms)}
    if args.untyped:
        streams["The same stream with no task types"] = [replace(task, task_type=None) for task in tasks], "memory"
    for title, (stream, arms) in streams.items():
        comparison = compare(llm, stream, arms=arms, attempts=3 + args.several, check=check, grade=grade, concurrency=1)
        print(f"\n{title}")
        show(comparison)
        rows = [row for row in comparison.rows if row["arm"] == "memory"]
        if later := [row["correct_by_attempt"][:1] == [True] for row in rows if int(row["id"].split("-")[1]) > 2]:
            print(f"memory, first tries after each family's first two tasks: {sum(later)}/{len(later)}", flush=True)


if __name__ == "__main__":
    main()
