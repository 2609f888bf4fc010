"""Reading text and JSON as people save them, and writing files whole."""

import codecs
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import limits, secrets
from .errors import ConfigError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def read_text(path: Path, max_bytes: int = limits.DOCUMENT_BYTES) -> str:
    """A file's text with `\\n` line ends, whatever its encoding. Raises `ConfigError` with the cause."""
    try:
        with path.open("rb") as file:
            data = b"" if (too_large := path.stat().st_size > max_bytes) else file.read()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    if too_large:
        raise ConfigError(f"{path} is larger than the limit of {max_bytes // 1_000_000} MB. Split it.")
    text = _decode(data)
    if len(_CONTROL.findall(text, 0, 4096)) > max(1, min(len(text), 4096) // 50):
        raise ConfigError(f"{path} is not a text file.")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _decode(data: bytes) -> str:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return data.decode(encoding, errors="replace")
    even, odd = data[0:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > max(min(len(data), 4096) // 20, 4 * min(even, odd)):
        return data.decode("utf-16-le" if odd > even else "utf-16-be", errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")
    # Western text has its odd bytes here and there. Long runs of them mean a code page such as Shift JIS or GBK.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", data)))
    odd_bytes = len(_ESCAPED_BYTE.findall(text))
    if in_runs > odd_bytes / 3 and odd_bytes > max(5, in_runs / 5):
        from charset_normalizer import from_bytes

        if guess := from_bytes(data).best():
            return str(guess)
    return _ESCAPED_BYTE.sub(lambda byte: bytes([ord(byte[0]) - 0xDC00]).decode("cp1252", errors="replace"), text)


def nests_too_deep(text: str) -> bool:
    depth = 0
    if text.count("[") + text.count("{") > limits.JSON_DEPTH:
        for token in _JSON_TOKEN.finditer(text):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth > limits.JSON_DEPTH:
                return True
    return False


def load_json(text: str, strict: bool = False) -> Any:
    """`json.loads` with a limit on nesting. Raises `ValueError`. `strict` refuses raw line breaks in strings, and NaN."""
    if nests_too_deep(text):
        raise ValueError(f"JSON is nested deeper than {limits.JSON_DEPTH} levels")
    return json.loads(text, strict=strict, parse_constant=_refuse if strict else None)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def read_env_file(path: Path = Path(".env")) -> dict[str, str]:
    """The variables of a `.env` file, if there is one."""
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path))) if path.is_file() else {}
    secrets.hold(values)
    return {name: value for name, value in values.items() if value}


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "langgraph-reflexion"
    return Path(os.environ.get("REFLEXION_CACHE") or default)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the target's name only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
