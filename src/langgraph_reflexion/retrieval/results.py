"""Whatever a search tool returns, as a list of `{title, url, content}`."""

import ast
import html
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, cast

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
_CONTENT = ("content", "snippet", "body", "text", "page_content")
_GIST = ("description", "summary", "raw_content", "answer")
_OF_THE_SEARCH = ("score", "raw_content", "favicon", "position")
_METADATA_CHARS = 2_000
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
        raise SearchError(describe(value)) from value
    if isinstance(value, BaseMessage):
        if getattr(value, "status", None) == "error":
            raise SearchError(without_passwords(value.text[:400]))
        yield from _walk(value.content, depth + 1)
    elif isinstance(value, Document):
        yield as_result({**value.metadata, "content": value.page_content}) if value.page_content else as_result({})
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
    if (
        (error := value.get("error") or value.get("detail"))
        and not any(lists)
        and not _first(value, (*_CONTENT, *_GIST))
    ):
        if isinstance(error, BaseException):
            raise SearchError(describe(error)) from error
        raise SearchError(without_passwords(str(error)[:400]))
    if lists:
        yield from _walk(lists[0], depth + 1)
    elif value.get("type") == "text" and value.keys() <= {"type", "text", "id", "annotations", "meta", "_meta"}:
        yield from _walk(value.get("text"), depth + 1)  # A content block, as MCP tools give.
    elif "results" not in value or _first(value, (*_CONTENT, *_GIST)):
        yield as_result(value)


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
        if found := [as_result({"content": m[1], "title": m[2], "url": m[3]}) for m in parts if m]:
            yield from found
            return
    paragraphs = re.split(r"\n\s*\n", text, maxsplit=limits.RESULTS_PER_QUERY)
    for part in paragraphs if len(paragraphs) > 1 and all(map(URL.search, paragraphs)) else [written]:
        urls = set(URL.findall(part))
        yield as_result({"content": part, "url": urls.pop() if len(urls) == 1 else ""})


def _key(fields: Mapping[Any, Any], keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if fields.get(key) is not None and str(fields[key]).strip()), None)


def _first(fields: Mapping[Any, Any], keys: tuple[str, ...]) -> str:
    return "" if (key := _key(fields, keys)) is None else str(fields[key])


def as_result(fields: Mapping[Any, Any], default_title: str = "") -> Result:
    """A record with a main text has its other fields as `metadata`. One without, such as a table's row, is all text."""
    main = _key(fields, _CONTENT) or _key(fields, _GIST)
    used = {main, _key(fields, _TITLE), _key(fields, _URL), *_OF_THE_SEARCH}
    rest = {str(key): value for key, value in fields.items() if key not in used and not _is_empty(value)}
    own = rest.pop("metadata", None)
    where = _locator(rest)  # A place that stands beside the metadata counts before one inside it.
    rest = {**own, **rest} if isinstance(own, Mapping) else rest | ({} if own is None else {"metadata": own})
    where = where or _locator(rest)
    title, content = one_line(html.unescape(_first(fields, _TITLE)[:1000])), "" if main is None else str(fields[main])
    if main not in _CONTENT and rest:
        row = {key: value for key, value in fields.items() if key == main or str(key) in rest} or rest
        content = "\n".join(
            f"{key}: {value if isinstance(value, str) else _as_json(value)}" for key, value in row.items()
        )
    content = storable(content[: limits.RESULT_CHARS]) or title
    result = Result(
        title=shorten(title, limits.LABEL_CHARS) or default_title or shorten(one_line(content.lstrip()[:200]), 60),
        url=one_line(_first(fields, _URL)[:2000]),
        content=content,
    )
    texts = {storable(str(key)): _as_json(value) for key, value in islice(rest.items(), 50)}
    metadata = {
        key: json.loads(text) if len(text) <= _METADATA_CHARS else shorten(text, _METADATA_CHARS)
        for key, text in texts.items()
    }
    return cast(Result, result | where | ({"metadata": metadata} if metadata else {}))


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def _as_json(value: object) -> str:
    try:
        return storable(json.dumps(value, default=str, ensure_ascii=False, skipkeys=True, allow_nan=False))
    except (ValueError, RecursionError):
        return json.dumps(type(value).__name__)


def _locator(fields: dict[str, Any]) -> Any:
    """Takes `page` and `lines` out of the fields. LangChain's PDF loaders count `page` from 0, beside a `page_label`."""
    where: dict[str, Any] = {}
    page = next(
        (
            fields[key]
            for key in ("page_label", "page", "page_number")
            if re.fullmatch("[0-9]{1,9}", str(fields.get(key)))
        ),
        None,
    )
    if page is not None:
        where["page"] = int(page)
        fields.pop("page", None)
    if isinstance(lines := fields.get("lines"), list | tuple) and [type(line) for line in lines] == [int, int]:
        where["lines"] = list(fields.pop("lines"))
    return where
