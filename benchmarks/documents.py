"""What it costs, in processor time, to index real PDFs and to follow a folder of 10,000 files. Searches are by words."""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pypdfium2

from benchmarks.limits import line
from langgraph_reflexion import LocalSearch

FILES, REPEATS = 10_000, 5


def seconds(action: Callable[[], object]) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def index_pdfs(paths: list[Path]) -> None:
    warnings.simplefilter("ignore")  # A cover may be a picture.
    LocalSearch(min(paths, key=lambda path: path.stat().st_size))  # The imports.
    pages = {path: len(pypdfium2.PdfDocument(path)) for path in paths}
    spent = {path: seconds(lambda path=path: LocalSearch(path)) for path in paths}
    for path in paths:
        print(f"| {path.name} | {pages[path]} pages | {pages[path] / spent[path]:.0f} a second |")
    print(f"| All | {sum(pages.values())} pages | {sum(pages.values()) / sum(spent.values()):.0f} a second |")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", nargs="*", type=Path, help="with none, the folder is measured")
    pdfs = parser.parse_args().pdfs
    if pdfs:
        index_pdfs(pdfs)
        return
    with tempfile.TemporaryDirectory() as folder:
        follow_folder(Path(folder))


if __name__ == "__main__":
    main()
