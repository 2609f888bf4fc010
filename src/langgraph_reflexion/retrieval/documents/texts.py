"""Files that are text already: Markdown, reST, source code and notebooks."""

import json
from collections.abc import Iterator

from ...core.errors import require
from ...core.files import load_json
from .document import Block, Document, File, Span, lines_by, own_lines
from .structure import of_markdown, of_rst, paragraphs

_CODE_CHARS = 1_200
_OUTPUT_CHARS = 2_000
# The splitter's names for languages. With None, it cuts at blank lines.
LANGUAGES: dict[str, str | None] = {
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


def read_markdown(file: File) -> Iterator[Document]:
    lines = file.text().split("\n")
    yield Document(file.stem, lines, list(of_markdown(lines)), own_lines)


def read_rst(file: File) -> Iterator[Document]:
    lines = file.text().split("\n")
    yield Document(file.stem, lines, list(of_rst(lines)), own_lines)


def read_plain(file: File) -> Iterator[Document]:
    lines = file.text().split("\n")
    yield Document(file.stem, lines, list(paragraphs(lines, 0, len(lines))), own_lines)


def read_code(file: File) -> Iterator[Document]:
    """Each class or function, or each few, is a document of its own."""
    splitter = require("langchain_text_splitters", "documents").RecursiveCharacterTextSplitter
    language = LANGUAGES[file.suffix]
    separators = splitter.get_separators_for_language(language) if language else ["\n\n", "\n", ""]
    settings = {"chunk_size": _CODE_CHARS, "chunk_overlap": 0, "strip_whitespace": False, "is_separator_regex": True}
    number = 1
    for part in splitter(separators, **settings).split_text(file.text()):
        lines = part.strip("\n").rstrip().split("\n")
        first = number + len(part) - len(part.lstrip("\n"))
        spans = [(line, line) for line in range(first, first + len(lines))]
        yield Document(file.stem + file.suffix, lines, [Block(0, len(lines), is_code=True)], lines_by(spans))
        number += part.count("\n")


def read_notebook(file: File) -> Iterator[Document]:
    """Its cells as Markdown, with what the code printed. The lines are those of the file."""
    text = file.text()
    lines: list[str] = []
    for cell in load_json(text)["cells"]:
        printed = ("".join(x.get("text") or x.get("data", {}).get("text/plain", "")) for x in cell.get("outputs", []))
        parts = ["".join(cell["source"]), *(output[:_OUTPUT_CHARS] for output in printed)]
        for part in filter(str.strip, parts):
            lines += (part if cell["cell_type"] == "markdown" else f"````\n{part.rstrip()}\n````").split("\n")
            lines.append("")
    yield Document(file.stem, lines, list(of_markdown(lines)), lines_by(_spans_in_json(lines, text)))


def _spans_in_json(lines: list[str], text: str) -> list[Span]:
    """Jupyter saves each line of a cell as a string on a line of its own."""
    where: dict[str, list[int]] = {}
    for number, raw in enumerate(text.split("\n"), 1):
        where.setdefault(raw.strip().removesuffix(",").removesuffix('"').removesuffix("\\n"), []).append(number)
    spans, number = [], 1
    for line in lines:
        found = where.get(json.dumps(line, ensure_ascii=False)[:-1]) if line.strip() else None
        if found:
            number = found.pop(0) if len(found) > 1 else found[0]
        spans.append((number, number))
    return spans
