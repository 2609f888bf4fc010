"""Which of the sources' sentences bear on a claim, and where a quote stands in its file."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ...core.records import Claim
from ...core.sentences import Span, sentence_spans
from ...core.sources import Source
from ...core.text import term_set
from ..citations.markers import find_markers, with_plain_brackets

_SENTENCE_CHARS = 600
_SOURCE_CHARS = 100_000
_CONVERTED = (".html", ".htm", ".xhtml", ".ipynb")
"""The text of these files is converted when it is read, so its lines are not the file's."""
_TITLE_TERM_WEIGHT = 0.5
_COVERED_TERM_WEIGHT = 0.1
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[A-Za-z]+|[^\W\d_]")
"""A figure, a run of plain letters, or any other letter: a script without spaces may be broken anywhere."""
_FENCE_LINE = re.compile(r"^[ \t]*(?:`{3,}|~{3,})[^`\n]*$", re.MULTILINE)


class Sentence(NamedTuple):
    source: Source
    text: str


def nearest_sentences(claim: str, sources: Sequence[Source], limit: int) -> list[Sentence]:
    """The sentence that shares most words with the claim, then each one that adds most of what is still lacking."""
    # A title names the subject for all of its sentences, so its words do less to tell them apart.
    title_terms = term_set(" ".join(source["title"] for source in sources))
    weights = {term: _TITLE_TERM_WEIGHT if term in title_terms else 1.0 for term in term_set(claim)}
    remaining = [Sentence(source, text) for source in sources for text in _sentences(source["content"])]
    terms_of = {sentence.text: term_set(sentence.text) for sentence in remaining}

    def gain(sentence: Sentence) -> float:
        return math.fsum(weights.get(term, 0.0) for term in terms_of[sentence.text])

    chosen: list[Sentence] = []
    while remaining and len(chosen) < limit:
        best = max(remaining, key=gain)
        remaining.remove(best)
        chosen.append(best)
        for term in terms_of[best.text] & weights.keys():
            weights[term] *= _COVERED_TERM_WEIGHT
    return chosen


def nearest_quote(claim: str, sources: Sequence[Source]) -> str:
    """The one sentence that shares most words with the claim. It is empty if the sources have no text."""
    nearest = nearest_sentences(claim, sources, 1)
    return nearest[0].text if nearest else ""


def _sentences(text: str) -> list[str]:
    """The text's sentences, with a very long one cut into pieces. Code is quoted without the fences around it."""
    text = _FENCE_LINE.sub("", text[:_SOURCE_CHARS])
    pieces = []
    for start, end in sentence_spans(text):
        for piece_start in range(start, end, _SENTENCE_CHARS):
            piece_end = min(piece_start + _SENTENCE_CHARS, end)
            pieces.append(text[piece_start:piece_end])
    return pieces


def as_written(quote: str, content: str) -> str:
    """The source's own text for a quote that has the same words in the same order, or "" if it has no such text.

    Capitals, line breaks, Markdown and the source's footnote marks may differ, since a model changes those as it copies.
    """
    before, found, after = content.partition(quote)
    cuts_a_figure = (before[-1:] + quote[0]).isdigit() or (quote[-1] + after[:1]).isdigit()
    if found and not cuts_a_figure:
        return quote
    wanted, _ = _words_and_spans(with_plain_brackets(quote))
    folded = content.casefold()
    if not wanted or not all(word in folded for word in wanted):
        return ""
    written, spans = _words_and_spans(content)
    for start, word in enumerate(written):
        if word == wanted[0] and written[start : start + len(wanted)] == wanted:
            return content[spans[start][0] : spans[start + len(wanted) - 1][1]]
    return ""


@lru_cache(maxsize=64)
def _words_and_spans(text: str) -> tuple[list[str], list[Span]]:
    """The words outside footnote marks. Cached, because each quote of an answer may be sought in the same pages."""
    in_marks = {position for marker in find_markers(text) for position in range(marker.start, marker.end)}
    matches = [word for word in _WORD.finditer(text) if word.start() not in in_marks]
    return [match[0].casefold() for match in matches], [match.span() for match in matches]


def with_quote(claim: Claim, quote: str, sources: Sequence[Source]) -> Claim:
    """The claim with a quote, its source and its place, if one of the sources has it. Those that it cites are tried first."""
    if not any(map(str.isalnum, quote)):
        return claim
    for source in sorted(sources, key=lambda source: source["id"] not in claim["sources"]):
        verbatim = as_written(quote.strip(), source["content"])
        if verbatim:
            cited = list(dict.fromkeys([*claim["sources"], source["id"]]))
            return _with_location(claim | {"quote": verbatim, "sources": cited}, source)
    return claim


def _with_location(claim: Claim, source: Source) -> Claim:
    """The claim with the lines or the page at which its quote stands in the source's file, if the source has either."""
    if "lines" in source:
        return claim | {"lines": _lines_of(claim["quote"], source)}
    if "page" in source:
        return claim | {"page": source["page"]}
    return claim


def _lines_of(quote: str, source: Source) -> list[int]:
    """The quote's own first and last line, if the source's text is the file's line for line. Otherwise the source's."""
    first, last = source["lines"]
    content = source["content"]
    if content.count("\n") != last - first or source["url"].lower().endswith(_CONVERTED):
        return [first, last]
    quote_first = first + content.count("\n", 0, content.index(quote))
    return [quote_first, quote_first + quote.count("\n")]
