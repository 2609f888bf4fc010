"""A reader for each kind of file. One that raises `ConfigError` keeps the passages that it has given so far."""

import csv
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from bs4.dammit import EncodingDetector

from ...core import limits
from ...core.errors import ConfigError, describe, require
from ...core.files import load_json, read_text
from ...core.records import Result
from ...core.text import storable
from ..results import as_result
from .pages import Places, as_markdown
from .passages import cut
from .pdf import read_pdf
from .structure import Block, of_markdown, of_rst, paragraphs

Reader = Callable[[Path, str | None], Iterator[Result]]
_CODE_CHARS = 1_200
_OUTPUT_CHARS = 2_000
# The splitter's names for languages. With None, it cuts at blank lines.
_LANGUAGES: dict[str, str | None] = {
    **{f".{name}": name for name in ("c", "cpp", "go", "java", "js", "lua", "php", "proto", "scala", "swift", "ts")},
    ".py": "python",
    ".pyi": "python",
    ".h": "c",
    ".cc": "cpp",
    ".hpp": "cpp",
    ".cs": "csharp",
    ".rs": "rust",
    ".jsx": "js",
    ".mjs": "js",
    ".tsx": "ts",
    ".kt": "kotlin",
    ".rb": "ruby",
    ".ex": "elixir",
    ".tex": "latex",
    **dict.fromkeys((".sh", ".sql", ".toml", ".yaml", ".yml", ".r", ".pl", ".ps1", ".hs")),
}


def is_readable(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_passages(path: Path, encoding: str | None) -> Iterator[Result]:
    """A file of no known kind is read as plain text."""
    try:
        if path.stat().st_size > limits.DOCUMENT_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {limits.DOCUMENT_BYTES // 1_000_000} MB. Split it.")
        for passage in _READERS.get(path.suffix.lower(), _plain)(path, encoding):
            texts: Any = {key: storable(value) for key, value in passage.items() if isinstance(value, str)}
            yield passage | texts
    except ConfigError as error:
        raise error if str(path) in str(error) else ConfigError(f"{path}: {error}") from None
    except Exception as error:  # Each parser has its own ways of failing on a damaged file.
        raise ConfigError(f"{path} is damaged, or not what its name says ({describe(error)}).") from error


def _passages(
    path: Path, lines: Sequence[str], blocks: Iterable[Block], places: Places | None = None
) -> Iterator[Result]:
    for part in cut(lines, blocks, path.stem):
        spans = places[part.start : part.end] if places else [(part.start + 1, part.end)]
        first, last = min(span[0] for span in spans), max(span[1] for span in spans)
        yield {"title": part.title, "url": str(path), "content": part.content, "lines": [first, last]}


def _text_reader(structure: Callable[[Sequence[str]], Iterable[Block]]) -> Reader:
    def read(path: Path, encoding: str | None) -> Iterator[Result]:
        lines = read_text(path, encoding=encoding).split("\n")
        return _passages(path, lines, structure(lines))

    return read


_plain = _text_reader(lambda lines: paragraphs(lines, 0, len(lines)))


def _html(path: Path, encoding: str | None) -> Iterator[Result]:
    declared = EncodingDetector.find_declared_encoding(path.read_bytes(), is_html=True)
    declared = {"iso-8859-1": "cp1252", "utf-8": None}.get(
        declared or "", declared
    )  # As browsers and editors mean them.
    title, lines, places = as_markdown(read_text(path, encoding=declared or encoding))
    return _passages(path, lines, [Block(0, 0, title), *of_markdown(lines)], places)


def _word(path: Path, encoding: str | None) -> Iterator[Result]:
    """A Word file has neither lines nor fixed pages, so only the headings say where a passage is."""
    mammoth = require("mammoth", "documents")
    if not zipfile.is_zipfile(path):
        raise ConfigError(f"{path} is encrypted, damaged, or not a .docx file.")
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist() if "/media/" not in part.filename) > limits.WORD_XML_BYTES:
            raise ConfigError(
                f"{path} unpacks to more than the limit of {limits.WORD_XML_BYTES // 1_000_000} MB. Split it."
            )
    with path.open("rb") as file:
        page = mammoth.convert_to_html(file, convert_image=lambda image: [], style_map="p.Title => h1:fresh").value
    _, lines, _ = as_markdown(page)
    for part in cut(lines, of_markdown(lines), path.stem):
        yield {"title": part.title, "url": str(path), "content": part.content}


def _notebook(path: Path, encoding: str | None) -> Iterator[Result]:
    """Its cells as Markdown, with what the code printed. The lines are those of the file."""
    text = read_text(path, encoding=encoding)
    lines: list[str] = []
    for cell in load_json(text)["cells"]:
        printed = ("".join(x.get("text") or x.get("data", {}).get("text/plain", "")) for x in cell.get("outputs", []))
        parts = ["".join(cell["source"]), *(output[:_OUTPUT_CHARS] for output in printed)]
        for part in filter(str.strip, parts):
            lines += (part if cell["cell_type"] == "markdown" else f"````\n{part.rstrip()}\n````").split("\n")
            lines.append("")
    where: dict[str, list[int]] = {}
    for number, raw in enumerate(text.split("\n"), 1):
        where.setdefault(raw.strip().removesuffix(",").removesuffix('"').removesuffix("\\n"), []).append(number)
    places, number = [], 1
    for line in lines:
        found = where.get(json.dumps(line, ensure_ascii=False)[:-1]) if line.strip() else None
        number = (found.pop(0) if len(found) > 1 else found[0]) if found else number
        places.append((number, number))
    return _passages(path, lines, of_markdown(lines), places)


def _table(path: Path, encoding: str | None) -> Iterator[Result]:
    """Whole rows as they were written, under their header."""
    lines = read_text(path, encoding=encoding).rstrip("\n").split("\n")
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=max(",;\t|", key="".join(lines[:5]).count))
    ends, widths = zip(*((reader.line_num, sum(map(bool, cells))) for cells in reader), strict=True)
    places = [(start + 1, end) for start, end in pairwise([0, *ends]) if lines[start].strip()]
    rows = ["\n".join(lines[first - 1 : last]) for first, last in places]
    head = next((n for n, (_, last) in enumerate(places[:20]) if widths[ends.index(last)] > 1), 0)  # Under any title.
    return _passages(path, rows, [*[Block(0, head)] * (head > 0), Block(head, len(rows), header=1)], places)


def _records(path: Path, encoding: str | None) -> Iterator[Result]:
    bad: list[int] = []
    for number, line in enumerate(read_text(path, encoding=encoding).split("\n"), 1):
        try:
            fields = {key.strip().lower(): value for key, value in load_json(line).items()} if line.strip() else {}
        except (ValueError, AttributeError):
            bad.append(number)
            continue
        record = as_result(fields, default_title=f"{path.stem}, line {number}")
        if not record["url"]:
            record |= {"url": str(path), "lines": [number, number]}
        lines = record["content"].strip().split("\n")
        yield from (record | {"content": part.content} for part in cut(lines, paragraphs(lines, 0, len(lines)), ""))
    if bad:
        raise ConfigError(f"{len(bad)} line(s) of {path}, first line {bad[0]}: expected a JSON object.")


def _code(path: Path, encoding: str | None) -> Iterator[Result]:
    splitter = require("langchain_text_splitters", "documents").RecursiveCharacterTextSplitter
    text, language = read_text(path, encoding=encoding), _LANGUAGES[path.suffix.lower()]
    separators = splitter.get_separators_for_language(language) if language else ["\n\n", "\n", ""]
    settings = {"chunk_size": _CODE_CHARS, "chunk_overlap": 0, "strip_whitespace": False, "is_separator_regex": True}
    number = 1
    for part in splitter(separators, **settings).split_text(text):
        first, content = number + len(part) - len(part.lstrip("\n")), part.lstrip("\n").rstrip()
        number += part.count("\n")
        if content:
            yield {
                "title": path.name,
                "url": str(path),
                "content": content,
                "lines": [first, first + content.count("\n")],
            }


_READERS: dict[str, Reader] = {
    **dict.fromkeys(("", ".md", ".markdown", ".mdx", ".txt", ".text"), _text_reader(of_markdown)),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    **dict.fromkeys((".jsonl", ".ndjson"), _records),
    **dict.fromkeys((".csv", ".tsv"), _table),
    **dict.fromkeys(_LANGUAGES, _code),
    ".rst": _text_reader(of_rst),
    ".pdf": lambda path, encoding: read_pdf(path),
    ".docx": _word,
    ".ipynb": _notebook,
}
