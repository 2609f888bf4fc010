"""The web searches that the command line offers."""

import os
from functools import partial
from typing import Any

from ..core.errors import ConfigError, require
from ..core.files import read_env_file


def web_search(name: str) -> Any:
    if name == "duckduckgo":
        # Left to itself, the client asks several other engines first.
        return partial(require("ddgs", "community").DDGS().text, backend="duckduckgo")
    if name != "tavily":
        raise ConfigError(f"Unknown search {name!r}. Choose tavily or duckduckgo.")
    from tavily import TavilyClient

    settings = {**read_env_file(), **os.environ}
    if not settings.get("TAVILY_API_KEY"):
        # Without a key the client would still send the question.
        raise ConfigError("Tavily needs a key. Set TAVILY_API_KEY, or search local files with --docs.")
    return TavilyClient(settings["TAVILY_API_KEY"], api_base_url=settings.get("TAVILY_API_BASE_URL"))
