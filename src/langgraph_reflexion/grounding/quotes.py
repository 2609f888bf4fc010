"""Which of the sources' sentences bear on a claim, and where a quote stands in its file."""

from collections.abc import Sequence
from typing import Any

from ..core.records import Claim, Source
from ..core.sentences import sentence_spans
from ..core.text import term_set

_SENTENCE_CHARS = 600
_SOURCE_CHARS = 100_000
_CONVERTED = (".html", ".htm", ".xhtml", ".ipynb")


def nearest_sentences(claim: str, sources: Sequence[Source], limit: int) -> list[tuple[Source, str]]:
    """The one that shares most with the claim, then each that adds most of what is still lacking."""
    wanted = dict.fromkeys(term_set(claim), 1.0)
    left = [(source, sentence, term_set(sentence)) for source in sources for sentence in _sentences(source["content"])]
    chosen: list[tuple[Source, str]] = []
    for term in term_set(" ".join(source["title"] for source in sources)) & wanted.keys():
        wanted[term] = 0.5  # The title names the subject for every sentence.
    while left and len(chosen) < limit:
        gains = [sum(wanted.get(term, 0.0) for term in terms) for *_, terms in left]
        source, sentence, terms = left.pop(gains.index(max(gains)))
        chosen.append((source, sentence))
        wanted = {term: weight * (0.1 if term in terms else 1) for term, weight in wanted.items()}
    return chosen


def nearest_quote(claim: str, sources: Sequence[Source]) -> str:
    """The one sentence that shares most with the claim. Empty if the sources have none."""
    return next((sentence for _, sentence in nearest_sentences(claim, sources, 1)), "")


def _sentences(text: str) -> list[str]:
    spans = sentence_spans(text[:_SOURCE_CHARS])
    return [
        text[at : min(at + _SENTENCE_CHARS, end)] for start, end in spans for at in range(start, end, _SENTENCE_CHARS)
    ]


def holder_of(claim: Claim, sources: Sequence[Source]) -> Source | None:
    """The source that a claim's quote is from."""
    cited = (source for number in claim["sources"] for source in sources if source["id"] == number)
    return next((source for source in cited if claim["quote"] and claim["quote"] in source["content"]), None)


def place_of(source: Source, claim: Claim | None = None) -> str:
    """Such as `guide.md:12-30` or `paper.pdf p. 4`: that of a source, or of a claim's quote in it."""
    url, lines, page = source["url"], (claim or source).get("lines"), source.get("page")
    details = source.get("metadata", {})
    if not url:
        return ""
    if lines:
        return f"{url}:{'-'.join(map(str, dict.fromkeys(lines)))}"
    if "slide" in details:
        return f"{url} slide {details['slide']}"
    if "sheet" in details:
        place, rows = f"{url} {details['sheet']}", details.get("rows")
        return f"{place} rows {rows[0]}-{rows[1]}" if isinstance(rows, list) and len(rows) == 2 else place
    return url if page is None else f"{url} p. {details.get('page_label', page)}"


def locator(source: Source, quote: str) -> Any:
    """The quote's own lines, if the source's text is its lines as they stand in the file. Else the source's."""
    if "lines" not in source:
        return {"page": source["page"]} if "page" in source else {}
    (first, last), content = source["lines"], source["content"]
    if content.count("\n") == last - first and not source["url"].lower().endswith(_CONVERTED):
        first += content.count("\n", 0, content.index(quote))
        last = first + quote.count("\n")
    return {"lines": [first, last]}
