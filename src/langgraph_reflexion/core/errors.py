"""The error tree, and how other people's errors are put into words."""

import importlib
import os
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any


class ReflexionError(Exception):
    """Base of every error that this library raises."""


class ConfigError(ReflexionError, ValueError):
    """Misuse or bad input, raised before any model call."""


class RunError(ReflexionError):
    """A model that stays unreachable, or an evaluator that fails. A checkpointed thread can resume."""

    def __init__(self, message: str, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.state: dict[str, Any] = dict(state or {})
        """The run as it stood before the stage that failed."""


class StoreError(ReflexionError):
    """The long-term memory could not be opened, read or written."""


_SECRET_NAME = re.compile(r"(API_?KEY|TOKEN|SECRET|PASSWORD)$")
_SECRET_TEXT = re.compile(
    r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)"
    r"|((?:api[_-]?key|access[_-]?token|password)(?:=|[\"']: ?[\"'])|\bbearer )[^\s\"'&,]{4,}"
    r"|\b(tvly-|sk-|hf_)[\w-]{12,}",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Mask URL passwords, well-known key formats, and the values of secret environment variables."""
    for name in os.environ:
        if _SECRET_NAME.search(name) and len(value := os.environ[name]) >= 8:
            text = text.replace(value, "***")
    return _SECRET_TEXT.sub(lambda match: f"{match[1] or match[2] or match[3]}***", text)


def redact_all(value: Any) -> Any:
    """Any value as plain JSON with no secrets in it."""
    if isinstance(value, Mapping):
        return {str(key): redact_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return value if isinstance(value, int | float | None) else redact(str(value))


def describe(error: BaseException) -> str:
    """One short line about an error, safe to store and to show."""
    message = " ".join(redact(str(error)[:2000]).split())[:400]
    if isinstance(error, ReflexionError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra ({error}). Install it with: pip install 'langgraph-reflexion[{extra}]' "
            f"(in a checkout: pip install '.[{extra}]')"
        ) from error


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
        raise ConfigError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
