"""What the index holds of one file. All the slow work is done here, while nothing is locked."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

from langchain_core.embeddings import Embeddings

from ...core.errors import ConfigError, RunError, describe
from ...core.files import read_bytes
from ...core.records import Result
from ...core.text import storable, term_set, terms
from ...memory.vectors import unit
from ..documents.document import Document, File
from ..documents.formats import read
from ..documents.passages import Cut, cut
from ..documents.sections import Section, sections_of
from ..documents.walk import Found

_BATCH = 128


class Passage(NamedTuple):
    result: Result
    joint: str
    """What stands between the passage before and this one."""
    repeated: int
    """How many characters at its start repeat a table's header."""


@dataclass
class Entry:
    file: Found
    passages: list[Passage] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    terms: list[tuple[str, str, str]] = field(default_factory=list)
    vectors: list[bytes] = field(default_factory=list)
    fault: str = ""


def entry_of(found: Found, encoding: str | None, embeddings: Embeddings | None) -> Entry:
    if found.fault:
        return Entry(found, fault=f"{found.name} {found.fault}")
    try:
        file = File(found.name, read_bytes(Path(found.path)), encoding)
    except ConfigError as error:
        return Entry(found, fault=storable(str(error).replace(found.path, found.name)))
    entry = Entry(found)
    for document in read(file):
        _add(entry, document)
    if file.data and not entry.passages and not file.faults:
        file.faults.append(f"{found.name} holds no text.")
    entry.fault = storable(" ".join(file.faults))
    entry.terms = [terms_of(passage.result, found.label) for passage in entry.passages]
    if embeddings is not None:
        entry.vectors = _vectors(entry.passages, embeddings)
    return entry


def terms_of(passage: Result, label: str) -> tuple[str, str, str]:
    """Those of its title, of its text, and of its file's and folders' names where those two lack them."""
    title, body = terms(passage["title"]), terms(passage["content"])
    names = as_name_terms(sorted(term_set(label).difference(title, body)))
    return " ".join(title), " ".join(body), " ".join(names)


def as_name_terms(words: Iterable[str]) -> list[str]:
    """Kept apart from the text's, or a large folder's name would count as a common word and weigh nothing there."""
    return [f"§{term}" for term in words]


@contextmanager
def blaming_the_embedder() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RunError(f"The embedder failed while indexing: {describe(error)}") from error


def _add(entry: Entry, document: Document) -> None:
    cuts, offset = list(cut(document)), len(entry.passages)
    for before, part in zip([None, *cuts], cuts, strict=False):
        fields: dict[str, Any] = {
            "title": storable(part.title),
            "url": entry.file.name,
            "content": storable(part.content),
        }
        result = cast(Result, fields | document.place_of(part.start, part.end))
        entry.passages.append(Passage(result, _joint(before, part), part.repeated))
    for section in sections_of(document, cuts):
        entry.sections.append(section._replace(first=section.first + offset, last=section.last + offset))


def _joint(before: Cut | None, part: Cut) -> str:
    if before is None or part.start > before.end:
        return "\n\n"
    return "\n" if part.start == before.end else " "


def _vectors(passages: Sequence[Passage], embeddings: Embeddings) -> list[bytes]:
    texts = [f"{passage.result['title']}\n{passage.result['content']}" for passage in passages]
    vectors = []
    with blaming_the_embedder():
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            embedded = zip(batch, embeddings.embed_documents(batch), strict=True)
            vectors += [unit(vector).astype("<f4").tobytes() for _, vector in embedded]
    return vectors
