"""Whatever a search tool returns, as a list of `{title, url, content}`."""

import ast
import html
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage

from ..core import limits
from ..core.errors import describe
from ..core.files import load_json, nests_too_deep
from ..core.records import Result
from ..core.secrets import without_passwords
from ..core.text import one_line, shorten, storable

URL = re.compile(r"https?://(?:[^\s<>\"'()\[\]`\u2013-\u2026\u3000-\u303f\uff00-\uff65]|\([^\s()]*\))+(?<![.,;:!?*_])")

_TITLE = ("title", "name", "heading")
_URL = ("url", "link", "href", "source", "path", "file_path")
_CONTENT = ("content", "snippet", "body", "text", "page_content", "description", "summary", "raw_content", "answer")
_LISTS = ("results", "organic", "organic_results", "items", "documents", "hits", "data")
_ERROR = re.compile(
    r"[\w.]*(?:Error|Exception|Timeout)\w*\(.*\)\Z|(?i:(?:search |tool )?(?:error|failed)(?: \d{3})?:)"
    r"|Traceback \(most recent",
    re.DOTALL,
)
_NOTHING = re.compile(r"no (?:good |search )*(?:\w+ search )?results?\b.{0,600}\Z", re.IGNORECASE | re.DOTALL)
_JOINED = re.compile(r"(.*?), title: (.*?), link: (\S+?)(?:,\s.*|\]?,?\s*)", re.DOTALL)
_QUERY_BLOCK = re.compile(r"(?:\A|\n+(?:-{3,}\n+)?)Query: [^\n]*\n+(?:Results?: ?)?")


class SearchError(Exception):
    """A failure that the tool returned as a value."""


def to_results(value: Any) -> list[Result]:
    """Raises `SearchError` if the value reports a failure."""
    return list(islice((result for result in _walk(value, 0) if result["content"]), limits.RESULTS_PER_QUERY))


def results_in_report(text: str) -> list[Result]:
    """The results in a custom executor's message, which may join several queries. Failed ones are left out."""
    results = []
    for block in _QUERY_BLOCK.split(text):
        with suppress(SearchError):
            results += to_results(block)
    return results


def _walk(value: Any, depth: int) -> Iterator[Result]:
    if value is None or depth > 5:
        return
    if isinstance(value, BaseException):
        raise SearchError(describe(value))
    if isinstance(value, BaseMessage):
        if getattr(value, "status", None) == "error":
            raise SearchError(without_passwords(value.text[:400]))
        yield from _walk(value.content, depth + 1)
    elif isinstance(value, Document):
        yield _result({**value.metadata, "content": value.page_content})
    elif isinstance(value, str | bytes):
        text = value if isinstance(value, str) else value.decode(errors="replace")
        yield from _from_text(text[: limits.RESULT_CHARS], depth)
    elif isinstance(value, Mapping):
        yield from _from_mapping(value, depth)
    elif isinstance(value, list | tuple | Iterator):
        for item in islice(value, 1000):
            yield from _walk(item, depth + 1)
    else:
        yield from _walk(getattr(value, "__dict__", None) or str(value), depth + 1)


def _from_mapping(value: Mapping[Any, Any], depth: int) -> Iterator[Result]:
    lists = [value[key] for key in _LISTS if isinstance(value.get(key), list)]
    if (error := value.get("error") or value.get("detail")) and not any(lists) and not _first(value, _CONTENT):
        raise SearchError(describe(error) if isinstance(error, BaseException) else without_passwords(str(error)[:400]))
    if lists:
        yield from _walk(lists[0], depth + 1)
    elif _first(value, _CONTENT) or _first(value, _TITLE):
        yield _result(value)
    else:
        facts = (f"{key}: {item}" for key, item in value.items() if isinstance(item, str | int | float) and item != "")
        yield _result({**value, "content": "" if "results" in value else ", ".join(facts)})


def _from_text(written: str, depth: int) -> Iterator[Result]:
    text = written.strip()
    if _ERROR.match(text):
        raise SearchError(without_passwords(text[:400]))
    if _NOTHING.match(text):
        return
    if text.startswith(("[", "{")) and not nests_too_deep(text):
        if failed := re.match(r"\{'error': (.*)\}\Z", text, re.DOTALL):
            raise SearchError(without_passwords(failed[1][:400]))
        for load in (load_json, ast.literal_eval):
            try:
                # `literal_eval` warns of a bad escape, so it only gets text whose escapes `repr` could have written.
                data = (
                    load(text)
                    if load is load_json or not re.search(r"\\[^\\'nrtxuU]", text.replace("\\\\", ""))
                    else text
                )
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                continue
            if not isinstance(data, str):
                yield from _walk(data, depth + 1)
                return
    if text.lstrip("[").startswith("snippet: "):
        parts = (_JOINED.fullmatch(part[:5000]) for part in re.split(r"(?:\A|, )\[?snippet: ", text)[:100])
        if found := [_result({"content": m[1], "title": m[2], "url": m[3]}) for m in parts if m]:
            yield from found
            return
    paragraphs = re.split(r"\n\s*\n", text, maxsplit=limits.RESULTS_PER_QUERY)
    for part in paragraphs if len(paragraphs) > 1 and all(map(URL.search, paragraphs)) else [written]:
        urls = set(URL.findall(part))
        yield _result({"content": part, "url": urls.pop() if len(urls) == 1 else ""})


def _first(fields: Mapping[Any, Any], keys: tuple[str, ...]) -> str:
    return next((text for key in keys if fields.get(key) is not None and (text := str(fields[key])).strip()), "")


def _result(fields: Mapping[Any, Any]) -> Result:
    title = one_line(html.unescape(_first(fields, _TITLE)[:1000]))
    content = storable(_first(fields, _CONTENT)[: limits.RESULT_CHARS]) or title
    return {
        "title": shorten(title, limits.LABEL_CHARS) or shorten(one_line(content.lstrip()[:200]), 60),
        "url": one_line(_first(fields, _URL)[:2000]),
        "content": content,
    }
