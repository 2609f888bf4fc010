"""Everything that reaches the terminal. Text from models and documents is printed as text, never as markup or escapes."""

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO
from urllib.parse import quote

from ..core.errors import StoreError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n"))


def _write(stream: TextIO, text: object, end: str = "\n") -> None:
    encoding = stream.encoding or "utf-8"
    print(plain(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True, end=end)


def say(text: object, link: tuple[str, str] = ("", "")) -> None:
    """A result, on standard output. `link` is a label to end it with, and where a terminal lets that lead."""
    label, target = link
    if target and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        _write(sys.stdout, text, f"\x1b]8;;{quote(target, safe='%/:=&?~#+!$,;@()*[]', errors='replace')}\x1b\\")
        _write(sys.stdout, label, "\x1b]8;;\x1b\\\n")
    else:
        _write(sys.stdout, f"{text}{label}")


def say_markdown(text: str, parser: "MarkdownIt") -> None:
    """Rendered on a terminal. A pipe or a file gets it as it was written."""
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        say(text)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    encoding = sys.stdout.encoding or "utf-8"
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = parser.parse(plain(text).encode(encoding, "replace").decode(encoding))  # Rich's own drops <tags>.
    Console().print(rendered)


def note(text: object, end: str = "\n") -> None:
    """Progress or a warning, on standard error."""
    _write(sys.stderr, text, end)


def say_json(value: object) -> None:
    say(json.dumps(value, indent=2, default=str))


def say_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold", no_wrap=column == "id")
    for row in rows:
        table.add_row(*(Text(plain("-" if cell is None else cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


class _Notices(logging.Handler):
    memory_fault = ""

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "memory_failed"):
            self.memory_fault = record.getMessage()
        else:
            note(record.getMessage())


@contextmanager
def showing_notices() -> Iterator[None]:
    """Show the library's log and warnings as plain lines. A memory that failed is an error once the work is done."""
    logger, handler = logging.getLogger("langgraph_reflexion"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("default", category=UserWarning)
            warnings.showwarning = lambda message, *args, **kwargs: note(f"Warning: {message}")
            yield
    except SystemExit as ending:
        if handler.memory_fault and ending.code in (0, 1):
            raise StoreError(handler.memory_fault) from None
        raise
    finally:
        logger.removeHandler(handler)
