"""The library's own cost per task, with a model that answers at once. Run each size in a process of its own."""

import argparse
import tempfile
import time
import uuid

from langchain_core.runnables import RunnableLambda

from benchmarks.process import peak_megabytes
from langgraph_reflexion import Memory, run_batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=int)
    parser.add_argument("--ray", metavar="ADDRESS")
    parser.add_argument("--postgres", metavar="URL", help="for the memory and checkpoints; else a SQLite memory alone")
    args = parser.parse_args()
    tasks = ({"task": f"Date of event {n}?", "match": r"^\d{4}-", "task_type": "dates"} for n in range(args.tasks))
    with tempfile.TemporaryDirectory() as folder, Memory(args.postgres or f"{folder}/m.db", uuid.uuid4().hex) as memory:
        memory.add("Write dates in ISO format.", task_type="dates")
        started = time.perf_counter()
        totals = run_batch(
            lambda: RunnableLambda(lambda messages: "2020-01-02"),
            tasks,
            f"{folder}/out.jsonl",
            memory=memory,
            checkpoints=args.postgres,
            ray_address=args.ray,
        )
        seconds, credited = time.perf_counter() - started, memory.lessons()[0].passes
    peak = peak_megabytes()
    print(
        f"{totals}, {credited} credited: {seconds:.0f} s, {1000 * seconds / args.tasks:.1f} ms a task, driver {peak} MB"
    )


if __name__ == "__main__":
    main()
