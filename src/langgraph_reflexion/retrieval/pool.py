"""The run's pool of sources."""

import re
from collections.abc import Iterable

from ..core.records import Result, Source
from ..core.text import estimate_tokens, fit, pieces, term_set
from ..runtime import ledger

_GAP = "\n…\n"


def canonical_url(url: str) -> str:
    return re.sub(r"(?i)^https?://(?:www\.)?", "", url).rstrip("/")


def _identity(result: Result) -> object:
    """Snippets of a web page are one source. Passages, which have a place or fields of their own, are one each."""
    if result["url"].startswith(("http://", "https://")) and not result.keys() & {"page", "lines", "metadata"}:
        return canonical_url(result["url"])
    return result["url"], result["title"], result["content"], result.get("page")


def add(sources: list[Source], results: Iterable[Result], focus: str, room: int) -> list[Source]:
    """Add results to the pool, in place, and give each result's source.

    Text is kept as it came. Only a result too long for `room`, all the tokens that a prompt has for sources, is cut.
    """
    known = {_identity(source): index for index, source in reversed(list(enumerate(sources)))}
    added: list[Source] = []
    for result in results:
        result = result | {"content": _within(result["content"], focus, room)}
        index = known.setdefault(_identity(result), len(sources))
        if any(source["id"] == index + 1 and result["content"] not in source["content"] for source in added):
            # One search gave two passages of a page, and not two views of it.
            index = next((i for i, source in enumerate(sources) if source == {"id": i + 1, **result}), len(sources))
        if index == len(sources):
            sources.append({"id": index + 1, **result})
        elif (new := result["content"]) not in (old := sources[index]["content"]):
            joined = new if old in new else _within(f"{old}{_GAP}{new}", focus, room)
            sources[index] = sources[index] | {"content": joined}
        added.append(sources[index])
    return added


def _within(text: str, focus: str, room: int) -> str:
    if len(text) <= room or fit(text, room) == text:
        return text
    ledger.warn("A search result was too long for the prompt, and was trimmed to its most relevant parts.")
    return excerpt(text, focus, room // 3)


def excerpt(text: str, focus: str, tokens: int) -> str:
    """The opening, which names the subject, and the lines around those that share most with `focus`, as written."""
    parts, wanted = pieces(text, max(tokens, 40)), term_set(focus)
    shared = [len(term_set(part) & wanted) for part in parts]
    near = [own + 0.4 * max(shared[max(i - 2, 0) : i + 3]) for i, own in enumerate(shared)]
    kept: set[int] = set()
    for index in sorted(range(len(parts)), key=lambda i: (i > 0, -near[i]))[:tokens]:
        if (cost := estimate_tokens(parts[index]) + (0 if index - 1 in kept else 4)) <= tokens:
            kept.add(index)
            tokens -= cost
    return "".join(parts[i] if i == 0 or i - 1 in kept else _GAP + parts[i] for i in sorted(kept))
