"""What it costs, in processor time, to index and follow a folder of 10,000 files. Searches are by words."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.limits import line
from langgraph_reflexion import LocalSearch

FILES, REPEATS = 10_000, 5


def seconds(action: Callable[[], object]) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def follow_folder(folder: Path) -> None:
    def write(file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {line()}\n\n" + "\n\n".join(f"{line()} {line()}" for _ in range(16)))

    files = [folder / "notes" / f"part{number % 100}" / f"note{number}.md" for number in range(FILES)]
    for file in files:
        write(file)

    def opened() -> LocalSearch:
        return LocalSearch(folder / "notes", index=folder / "index", refresh_seconds=0)

    print(f"| Indexing {FILES:,} files | {seconds(opened):.1f} s |\n| Opening again | {seconds(opened):.2f} s |")
    search, query = opened(), line()[:20]
    for name, change in {"no change": Path.stat, "an edit": write, "a deletion": Path.unlink}.items():
        spent = []
        for _ in range(REPEATS):
            change(files.pop())
            spent.append(seconds(lambda: search.invoke(query)))
        print(f"| A search after {name} | {statistics.median(spent):.2f} s |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        follow_folder(Path(folder))


if __name__ == "__main__":
    main()
