"""What the terminal and the web page both show of a run."""

from collections.abc import Sequence

from markdown_it import MarkdownIt

from ..core.records import Claim, Run
from ..core.sources import Source
from ..research.citations.references import cited_ids
from ..research.state import notes_of

_NEARBY_SOURCES = 3


def markdown_parser() -> MarkdownIt:
    """Raw HTML and character references stay text, and no picture is fetched."""
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["entity", "image"])


def cited_sources(run: Run) -> list[Source]:
    cited = cited_ids(run["references"])
    return [source for source in run["sources"] if source["id"] in cited]


def nearby_sources(run: Run) -> list[Source]:
    """For an answer that cites nothing: the best of what it was written from."""
    by_id = {source["id"]: source for source in run["sources"]}
    shown = notes_of(run).get("shown") or list(by_id)
    return [by_id[number] for number in shown[:_NEARBY_SOURCES]]


def assumed_reading(run: Run) -> str:
    """How a follow-up was understood, if that is not as it was written."""
    reading = notes_of(run).get("read_as")
    if not reading or reading == run["task"]:
        return ""
    return f"Read as: {reading}"


def quoted_source(claim: Claim, sources: Sequence[Source]) -> Source | None:
    """The first of a claim's cited sources that has its quote."""
    if not claim["quote"]:
        return None
    for source_id in claim["sources"]:
        for source in sources:
            if source["id"] == source_id and claim["quote"] in source["content"]:
                return source
    return None


def place_of(source: Source, claim: Claim | None = None) -> str:
    """Where to find a source, or a claim's quote in it, such as `guide.md:12-30` or `paper.pdf p. 4`."""
    url = source["url"]
    if not url:
        return ""
    lines = claim.get("lines") if claim else source.get("lines")
    if lines:
        distinct_lines = dict.fromkeys(lines)
        return f"{url}:{'-'.join(map(str, distinct_lines))}"
    metadata = source.get("metadata", {})
    if "slide" in metadata:
        return f"{url} slide {metadata['slide']}"
    if "sheet" in metadata:
        return f"{url} {metadata['sheet']}{_row_range(metadata.get('rows'))}"
    if source.get("page") is None:
        return url
    return f"{url} p. {metadata.get('page_label', source['page'])}"


def _row_range(rows: object) -> str:
    if not isinstance(rows, list) or len(rows) != 2:
        return ""
    first, last = rows
    return f" rows {first}-{last}"
