"""Choosing what of the ranked sources a prompt shows, and how."""

from collections.abc import Iterable

from ..core.records import Source
from ..core.text import estimate_tokens
from ..models.budget import guarded, quoted
from .pool import excerpt

_LABEL_TOKENS = 12
_LEAST_EXCERPT = 120


def pack(ranked: Iterable[Source], focus: str, tokens: int, limit: int | None) -> list[Source]:
    """The best sources, each whole, up to a token budget. The first that does not fit may fill the rest in part."""
    shown: list[Source] = []
    for source in list(ranked)[:limit]:
        room = tokens - estimate_tokens(source["title"]) - _LABEL_TOKENS
        if (size := estimate_tokens(source["content"])) > (room if shown else tokens):
            if room >= _LEAST_EXCERPT or not shown:
                shown.append(source | {"content": excerpt(source["content"], focus, max(room, 40))})
            break
        shown.append(source)
        tokens = room - size
    return shown


def listed(sources: list[Source], numbered: bool = True) -> str:
    """The best goes last, next to the question."""
    lines = (f"[{s['id']}] " * numbered + f"{guarded(s['title'])}: {quoted(s['content'])}" for s in reversed(sources))
    return "\n".join(lines)
