"""Files to passages."""

import re
import warnings
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from ..core import limits
from ..core.errors import ConfigError
from ..core.files import load_json, read_text
from ..core.text import one_line, pieces, storable

_HTML = {".html", ".htm", ".xhtml"}
_JSON_LINES = {".jsonl", ".ndjson"}
_SUFFIXES = {".md", ".markdown", ".mdx", ".txt", ".text", ".rst", *_HTML, *_JSON_LINES}
_TOOL_FOLDERS = {"node_modules", "__pycache__"}
_PASSAGE_CHARS = 800
_HEADING = re.compile(
    r"^(?P<fence>```|~~~)(?s:.*?)(?:^(?P=fence)|\Z)"  # Matched only so that a comment in code is no heading.
    r"|^#{1,6}[ \t]+(?P<hashed>.+)$"
    r"|^(?:[=\-~^*#]{3,}\n)?(?P<underlined>[^\s|].{0,150})\n[=\-~^*#]{3,}[ \t]*$",
    re.MULTILINE,
)


class Passage(NamedTuple):
    title: str
    url: str
    content: str


def read_passages(paths: Iterable[Path]) -> Iterator[Passage]:
    """Every passage under the paths, with a warning for each file that is left out."""
    for path in _files(paths):
        try:
            content = ""
            for title, text in _sections(path):
                for content in _split(storable(text)):
                    yield Passage(one_line(title)[: limits.LABEL_CHARS], storable(str(path)), content)
            if not content:
                raise ConfigError(f"{path} holds no text.")
        except ConfigError as error:
            warnings.warn(f"Skipped: {error}", stacklevel=4)


def _files(paths: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    other: list[str] = []
    for root in paths:
        if not root.exists():
            raise ConfigError(f"There is no file or folder at {root}.")
        for path in _walk(root) if root.is_dir() else [root]:
            if path.suffix.lower() in _SUFFIXES or not path.suffix or path == root:
                found.setdefault(path.resolve(), path)
            else:
                other.append(str(path))
    if other:
        names = ", ".join(other[:5]) + (", ..." if len(other) > 5 else "")
        warnings.warn(f"Skipped {len(other)} file(s) of a type that is not indexed: {names}", stacklevel=5)
    return list(found.values())


def _walk(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        warnings.warn(f"Skipped {folder}: {error.strerror}.", stacklevel=1)
        return
    for path in entries:
        if path.name.startswith(".") or path.name in _TOOL_FOLDERS:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            warnings.warn(f"Skipped {path}: it is a link to a folder, or not a regular file.", stacklevel=1)


def _sections(path: Path) -> Iterator[tuple[str, str]]:
    text = read_text(path)
    if path.suffix.lower() in _JSON_LINES:
        yield from _records(path, text)
        return
    if path.suffix.lower() in _HTML:
        text = _HtmlText.of(text)
    document, title, start = "", path.stem, 0
    headings_only: list[str] = []
    for match in [*(m for m in _HEADING.finditer(text) if not m["fence"]), None]:
        if body := text[start : match.start() if match else None].strip():
            yield title, body
            headings_only.clear()
        if match:
            heading = (match["hashed"] or match["underlined"]).strip("# \t")
            document = document or heading
            title, start = heading if heading == document else f"{document}: {heading}", match.end()
            headings_only.append(heading)
    if headings_only:
        yield title, "\n".join(headings_only)


def _records(path: Path, text: str) -> Iterator[tuple[str, str]]:
    bad: list[int] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = {key.strip().lower(): value for key, value in load_json(line).items()}
            yield str(record.get("title") or f"{path.stem}, line {number}"), record["text"].strip()
        except (ValueError, KeyError, AttributeError):
            bad.append(number)
    if bad:
        raise ConfigError(f"{len(bad)} line(s) of {path}, first line {bad[0]}: expected a JSON object with a 'text'.")


def _split(text: str) -> Iterator[str]:
    """Passages that end at a paragraph's end where they can, each as it was written."""
    passage = ""
    for paragraph in re.split(r"(?<=\n\n)(?!\n)", text) if len(text) > 1.5 * _PASSAGE_CHARS else []:
        for piece in [paragraph] if len(paragraph) <= _PASSAGE_CHARS else pieces(paragraph, _PASSAGE_CHARS):
            if len(passage) + len(piece) > _PASSAGE_CHARS and len(passage) > _PASSAGE_CHARS // 4:
                yield passage.rstrip()
                passage = ""
            passage += piece
    yield from filter(None, [(passage or text).rstrip()])


class _HtmlText(HTMLParser):
    """The visible text of a page, with its headings in Markdown."""

    _HIDDEN = frozenset({"script", "style", "template", "noscript", "svg"})
    _HEADINGS = frozenset({"title", "h1", "h2", "h3", "h4", "h5", "h6"})
    _INLINE = frozenset({"a", "abbr", "b", "code", "em", "i", "kbd", "mark", "span", "strong", "sub", "sup", "u"})

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._hidden = 0

    @classmethod
    def of(cls, page: str) -> str:
        parser = cls()
        parser.feed(page)
        parser.close()
        return re.sub(r" *\n\s*", "\n\n", "".join(parser._parts))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in self._HIDDEN
        if tag not in self._INLINE:
            self._parts.append("\n# " if tag in self._HEADINGS else " " if tag in {"td", "th"} else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(0, self._hidden - (tag in self._HIDDEN))
        if tag not in self._INLINE and tag not in {"td", "th"}:
            self._parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._parts.append(re.sub(r"\s+", " ", data))
