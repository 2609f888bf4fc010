"""How many parameters a model has, by its server's word or else by its name."""

import re
import time
from contextlib import suppress

import httpx

from .wrappers import Bare

PARAMETER_COUNT = "parameter_count"
"""The key in a chat model's `metadata` under which `load_model` notes the size that a server reported."""

_UNITS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_REPORTED_SIZE = re.compile(r"(\d+(?:\.\d+)?)([kmbt])")
_BILLIONS_IN_NAME = re.compile(r"[:_-](\d+(?:\.\d+)?)(b)(?![a-z\d])")
_MILLIONS_IN_NAME = re.compile(r"[:_-](\d{2,3})(m)\b")  # One digit is a window, as in `qwen-turbo-1m`.
_EFFECTIVE_SIZE_IN_NAME = re.compile(r"[:_-]e(\d+)(b)\b")
_TIMEOUT_SECONDS = 1.0
_ASK_AGAIN_SECONDS = 600.0


_reported: dict[tuple[str, str], float] = {}
"""Each size that Ollama has reported, by the server's address and the model's name."""
_next_try: dict[tuple[str, str], float] = {}
"""When to ask again, on the monotonic clock, where Ollama has reported none."""


def parameter_count(bare: Bare) -> float | None:
    """The model's size, or None if neither its server nor its name tells."""
    name = bare.name.casefold()
    # Ollama reports 4.5B for `gemma3n:e2b`, but only the "effective" 2B of those take part in a reply.
    effective = _count(_EFFECTIVE_SIZE_IN_NAME.search(name))
    if effective:
        return effective
    metadata = bare.settings.get("metadata") or {}
    reported = _ollamas_report(bare) if bare.is_ollama else metadata.get(PARAMETER_COUNT)
    if isinstance(reported, int | float):
        return reported
    return _count(_BILLIONS_IN_NAME.search(name) or _MILLIONS_IN_NAME.search(name))


def _count(size: re.Match[str] | None) -> float | None:
    if size is None:
        return None
    number, unit = size.groups()
    return float(number) * _UNITS[unit]


def _ollamas_report(bare: Bare) -> float | None:
    """A server is asked once for each model. If it could not tell, as when it was down, it is asked again much later."""
    client = _http_client(bare)
    if client is None:
        return None
    key = (str(client.base_url), bare.name)
    if key not in _reported and time.monotonic() >= _next_try.get(key, 0):
        parameters = _ask_ollama(client, bare.name)
        if parameters is None:
            _next_try[key] = time.monotonic() + _ASK_AGAIN_SECONDS
        else:
            _reported[key] = parameters
    return _reported.get(key)


def _http_client(bare: Bare) -> httpx.Client | None:
    """The model's own client, which has the server's address and credentials. A mock in its place is not asked."""
    for setting in ("client_kwargs", "sync_client_kwargs"):
        transport = (bare.settings.get(setting) or {}).get("transport")
        if isinstance(transport, httpx.MockTransport):
            return None
    ollama_client = getattr(bare.model, "_client", None)
    http_client = getattr(ollama_client, "_client", None)
    return http_client if isinstance(http_client, httpx.Client) else None


def _ask_ollama(client: httpx.Client, name: str) -> float | None:
    """It asks for the list of models, which is a GET. A scripted server would spend a reply on the POST to /api/show."""
    names = {name.casefold(), f"{name.casefold()}:latest"}
    with suppress(Exception):  # Whatever the server does, the name is still there to go by.
        response = client.get("/api/tags", headers={"Connection": "close"}, timeout=_TIMEOUT_SECONDS)
        for entry in response.json()["models"]:
            if entry["name"].casefold() in names:
                size = entry["details"]["parameter_size"].casefold()
                return _count(_REPORTED_SIZE.fullmatch(size))
    return None
