"""Everything that reaches the terminal. Text from models and documents is printed as text, never as markup or escapes."""

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n"))


def _write(stream: TextIO, text: object) -> None:
    encoding = stream.encoding or "utf-8"
    print(plain(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def say(text: object) -> None:
    """A result, on standard output."""
    _write(sys.stdout, text)


def note(text: object) -> None:
    """Progress or a warning, on standard error."""
    _write(sys.stderr, text)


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
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def showing_notices() -> Iterator[None]:
    """Show the library's log and warnings as plain lines."""
    logger, handler = logging.getLogger("langgraph_reflexion"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("default", category=UserWarning)
            warnings.showwarning = lambda message, *args, **kwargs: note(f"Warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
