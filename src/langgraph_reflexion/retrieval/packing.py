"""Choosing what of the ranked sources a prompt shows, and how."""

from collections.abc import Iterable, Sequence

from ..core.records import Source
from ..core.text import estimate_tokens, fit
from ..models.budget import guarded, quoted
from .pool import excerpt
from .titles import distinct_titles
from .wholes.extent import as_whole, subject_of

LABEL_TOKENS = 12
_LEAST_EXCERPT = 120


def pack(ranked: Iterable[Source], focus: str, tokens: int, limit: int | None) -> list[Source]:
    """The best sources, each whole, up to a token budget. The first that does not fit may fill the rest in part.

    A whole section or an outline comes first. It takes the place of passages, and so adds nothing to the prompt unless
    it is larger than all of them.
    """
    sources = list(ranked)
    passages = [source for source in sources if subject_of(source) is None]
    usual = _passages(passages[:limit], focus, tokens)
    shown = _wholes([source for source in sources if subject_of(source) is not None], tokens)
    if not shown:
        return usual
    others = [source for source in usual if not any(_holds(whole, source) for whole in shown)]
    for source in others[: limit and limit - 1]:
        budget = tokens if source is usual[0] else _size(usual)
        if _size([*shown, source]) > budget:
            break
        shown.append(source)
    return shown


def listed(sources: list[Source], numbered: bool = True) -> str:
    """The best goes last, next to the question."""
    lines = [
        f"[{source['id']}] " * numbered + f"{guarded(title)}: {quoted(source['content'])}"
        for source, title in zip(sources, distinct_titles(sources), strict=True)
    ]
    return "\n".join(reversed(lines))


def _passages(ranked: Sequence[Source], focus: str, tokens: int) -> list[Source]:
    shown: list[Source] = []
    for source in ranked:
        room = tokens - _label_tokens(source)
        size = estimate_tokens(source["content"])
        if size > (room if shown else tokens):
            if room >= _LEAST_EXCERPT or not shown:
                shown.append(source | {"content": excerpt(source["content"], focus, max(room, 40))})
            break
        shown.append(source)
        tokens = room - size
    return shown


def _wholes(wholes: Sequence[Source], tokens: int) -> list[Source]:
    """The prompt may have less room than they were made for. Then they are cut at the end, and say so."""
    if _size(wholes) <= tokens:
        return list(wholes)
    shown: list[Source] = []
    for source in wholes:
        room = tokens - _size(shown) - _label_tokens(source)
        if shown and room < _LEAST_EXCERPT:
            break
        part = source | {"content": fit(source["content"], max(room, 40))}
        shown.append(as_whole(part, subject_of(source) or "", "part"))
    return shown


def _holds(whole: Source, passage: Source) -> bool:
    """A part of a table starts with the header, which the whole has only once."""
    lines = passage["content"].strip().split("\n")
    return whole["url"] == passage["url"] and all(line in whole["content"] for line in lines)


def _label_tokens(source: Source) -> int:
    return estimate_tokens(source["title"]) + LABEL_TOKENS


def _size(sources: Iterable[Source]) -> int:
    return sum(_label_tokens(source) + estimate_tokens(source["content"]) for source in sources)
