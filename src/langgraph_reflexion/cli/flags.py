"""Flags that several commands share, and what they build."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..core.errors import ConfigError

Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="ollama:NAME, embedded[:NAME] or provider:NAME. Default: a running Ollama that has the configured model, "
        "else the embedded one.",
    ),
]
Docs = Annotated[list[Path] | None, Option(metavar="PATH", help="A file or folder to search. Can be repeated.")]
Search = Annotated[str | None, Option(metavar="NAME", help="Search the web: tavily or duckduckgo.")]
Iterations = Annotated[int, Option(min=1, metavar="N", help="The most rounds to run.")]
Thread = Annotated[str | None, Option(metavar="ID", help="Keep checkpoints, so that the same command resumes.")]
Store = Annotated[str | None, Option(metavar="PATH", help="Keep lessons in this SQLite file or postgresql:// URL.")]
Namespace = Annotated[str, Option(metavar="NAME", help="The memory's namespace.")]
TaskType = Annotated[str | None, Option(metavar="NAME", help="The kind of task, which groups its lessons.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def search_tool(docs: list[Path] | None, search: str | None) -> Any:
    from ..retrieval.local import LocalSearch
    from ..retrieval.web import web_search

    if docs and search:
        raise ConfigError("Pass --docs or --search, not both.")
    return LocalSearch(docs) if docs else web_search(search) if search else None


def open_memory(location: str | None, namespace: str, **settings: Any) -> Any:
    """A memory that is closed when the command ends, or None."""
    if location is None:
        return None
    import atexit

    from ..learning.memory import Memory

    memory = Memory(location, namespace, **settings)
    atexit.register(memory.close)
    return memory
