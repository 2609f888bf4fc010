"""The embedded model with its replies cached on disk, so that a benchmark resumes and arms share equal calls."""

import hashlib
import json
from collections import Counter
from collections.abc import Generator
from datetime import date
from typing import Any

from langgraph_reflexion import ChatEmbedded
from langgraph_reflexion.core.files import cache_folder

CACHE = cache_folder() / "benchmarks"
spent: Counter[str] = Counter()
"""Calls, tokens and cache hits of this process so far. `new_tokens` leaves out those in the engine's prompt cache."""


class CachedModel(ChatEmbedded):
    """The key is the whole request, but for today's date. Its seed is the sample number."""

    def _complete(self, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        text = json.dumps([self.model, request], sort_keys=True).replace(date.today().isoformat(), "")
        key = hashlib.sha256(text.encode()).hexdigest()
        path = CACHE / "replies" / f"{key}.json"
        if path.exists():
            spent["cache_hits"] += 1
        else:
            events = list(super()._complete(request))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".partial").write_text(json.dumps({"request": request, "events": events}))
            path.with_suffix(".partial").replace(path)
        events = json.loads(path.read_text())["events"]
        usage = events[-1]["usage"]
        already_read = usage["prompt_tokens_details"]["cached_tokens"]
        spent.update(calls=1, tokens=usage["total_tokens"], new_tokens=usage["total_tokens"] - already_read)
        yield from events
