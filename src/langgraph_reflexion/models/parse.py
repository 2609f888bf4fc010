"""Reading what a model wrote, however it is dressed up."""

import re
from contextlib import suppress
from typing import Any

import json_repair

from ..core.files import load_json, nests_too_deep
from ..core.text import storable
from .model import Reply
from .reasoning import without_thinking

_FENCE = re.compile(r"^[ \t]*```+([^\n`]*)\n(.*?)(?:^[ \t]*```|```\s*\Z|\Z)", re.DOTALL | re.MULTILINE)
_OBJECT_START = re.compile(r"""\{\s*(?:["']\w|\w+\s*:)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.DOTALL)
_REPAIRABLE_CHARS = 30_000
_ESCAPE = re.compile(r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}|(?P<invalid>[^\']))')
# What JSON makes of LaTeX with single backslashes. Nobody means a backspace, a form feed or a lone return before a word.
# A tab or a line break may be meant, so it must spell a command, and stand where no line of code or prose would end.
_MISREAD = re.compile(
    r"[\b\f](?=[a-z]{2}|f\b)|\r(?=(?:ho|m|ight[a-z]*|angle|floor|ceil|vert)(?![a-z]))"
    r"|(?<![\n\t])\t(?=(?:imes|heta|au|anh?|ilde|frac|riangle|herefore|ext[a-z]*(?=\{))(?![a-z]))"
    r"|(?<=\S[ $])\n(?=(?:eq|abla|otin|mid|exists|ewline)(?![a-z]))"
)
_FORMULA = re.compile(r"(?<![\w=\"])\$\$?(?![(\"{ ])[^$\"`]{1,200}(?<! )\$(?![\w(])|\\[(\[][^`]{1,400}?\\[)\]]")
_IN_FORMULA = re.compile(r"\t(?=op?(?![a-z]))|\n(?=(?:u|eq?|i|eg|ot|otin|abla|mid)(?![a-z]))")
_WRITTEN = {"\b": r"\b", "\f": r"\f", "\r": r"\r", "\t": r"\t", "\n": r"\n"}


def code_blocks(text: str) -> list[tuple[str, str]]:
    """The language and the content of each fenced block."""
    return [(language.strip().lower(), code) for language, code in _FENCE.findall(text)]


def fields_of(reply: Reply, key: str, prose: bool = True) -> dict[str, Any] | None:
    """The reply's JSON object that has `key`, or None if it is broken. With `prose`, plain text is that key's value."""
    written = without_thinking(reply.text)
    text = written.strip()
    if text.startswith('"') and (found := _having(text, key)):
        return found
    # A client's own parser closes cut-off JSON without a word, so the text is the better witness.
    if reply.data is not None and not reply.cut_off and (not text.startswith("{") or _closed(text)):
        return _having(reply.data, key)
    for start in list(_OBJECT_START.finditer(text))[:20]:
        candidate = _closed(text[start.start() :])
        if candidate is None and not names_key(text, key):
            break
        if candidate is None:
            # Stray quotes also hide the closing brace. Then the reply must at least look finished.
            tail = text[start.start() :].rstrip("` \n")
            return None if reply.cut_off or not tail.endswith("}") else _having(_repaired(tail), key)
        if found := _having(_repaired(candidate), key):
            return found
    bare = text.removeprefix("```json").strip("` \n")
    is_json = re.match(r"""\{|\[\s*(?:["'{\[\]]|\Z)""", bare) or names_key(text, key)
    return None if reply.cut_off or is_json or not bare or not prose else {key: written}


def names_key(text: str, key: str) -> bool:
    """Whether the text has the key as JSON writes it."""
    return re.search(rf"""["']{re.escape(key)}["']\s*:""", text, re.IGNORECASE) is not None


def _closed(text: str) -> str | None:
    """The text up to the brace that closes its first one."""
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return text[: token.end()]
    return None


def _repaired(text: str) -> Any:
    with suppress(ValueError):
        return load_json(_ESCAPE.sub(lambda escape: f"\\{escape[0]}" if escape["invalid"] else escape[0], text))
    if len(text) <= _REPAIRABLE_CHARS and not nests_too_deep(text):
        with suppress(ValueError, RecursionError):
            return json_repair.loads(text)
    return None


def decoded(value: Any) -> Any:
    """The object or list that a string holds as JSON. Any other value stays as it is."""
    if isinstance(value, str) and (bare := value.strip())[:1] + bare[-1:] in {"{}", "[]", '""'}:
        with suppress(ValueError):
            return data if isinstance(data := decoded(load_json(bare)), dict | list) else value
        return data if bare[0] != '"' and "'" in bare[:3] and (data := _repaired(bare)) else value
    return value


def _having(data: Any, key: str) -> dict[str, Any] | None:
    """The object with that key, out of whatever it is needlessly wrapped in."""
    if isinstance(data := decoded(data), dict):
        fields = {str(name).lower(): value for name, value in data.items()}
        if key in fields:
            return fields | {key: _with_backslashes(fields[key])}
        data = list(fields.values())
    return next(filter(None, (_having(item, key) for item in data)), None) if isinstance(data, list) else None


def _with_backslashes(value: Any) -> Any:
    if not isinstance(value, str):
        return value

    def restored(pattern: re.Pattern[str], text: str) -> str:
        return pattern.sub(lambda match: _WRITTEN[match[0]], text)

    return _FORMULA.sub(lambda formula: restored(_IN_FORMULA, formula[0]), restored(_MISREAD, value))


def as_text(value: Any) -> str:
    """A label or a remark, whatever shape it came in. For an answer, whose shape matters, see `answer_text`."""
    if isinstance(value, list | dict):
        return " ".join(filter(None, map(as_text, value.values() if isinstance(value, dict) else value)))
    return "" if value is None else storable(str(value)).strip()


def as_texts(value: Any) -> list[str]:
    return [text for item in (value if isinstance(value, list | tuple) else [value]) if (text := as_text(item))]
