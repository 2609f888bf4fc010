"""Showing only the paragraphs of a passage that bear on the question. Most of an answer's time goes on reading them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.protocols import Ranker
from ...core.records import Source
from ...core.text import estimate_tokens
from ...grounding.blocks import blocks_of
from ...retrieval.packing import LABEL_TOKENS
from ...retrieval.ranking import scores_by
from ...runtime.steps import Steps

_GAP = "\n\n…\n\n"


@dataclass(frozen=True, order=True)
class Paragraph:
    source_id: int
    start: int
    end: int


def best_paragraphs(sources: Sequence[Source], question: str, ranker: Ranker, tokens: int) -> Steps[list[Paragraph]]:
    """The best first, within a token budget. The very best is kept whatever its size."""
    by_id = {source["id"]: source for source in sources}
    paragraphs = [paragraph for source in sources for paragraph in _paragraphs_of(source)]
    texts = {x: by_id[x.source_id]["content"][x.start : x.end] for x in paragraphs}
    scores = yield from scores_by(ranker, question, [f"{by_id[x.source_id]['title']}\n{texts[x]}" for x in paragraphs])
    kept: list[Paragraph] = []
    for _, paragraph in sorted(zip(scores, paragraphs, strict=True), key=lambda pair: -pair[0]):
        cost = estimate_tokens(texts[paragraph])
        if all(other.source_id != paragraph.source_id for other in kept):
            cost += estimate_tokens(by_id[paragraph.source_id]["title"]) + LABEL_TOKENS
        if cost <= tokens or not kept:
            kept.append(paragraph)
            tokens -= cost
    return kept


def narrowed(sources: Sequence[Source], paragraphs: Sequence[Paragraph]) -> list[Source]:
    """The sources of the paragraphs, in the order of their best ones, each holding only those, as they were written."""
    by_id = {source["id"]: source for source in sources}
    result = []
    for number in dict.fromkeys(paragraph.source_id for paragraph in paragraphs):
        text = by_id[number]["content"]
        content, done = "", 0
        for paragraph in sorted({x for x in paragraphs if x.source_id == number}):
            between = text[done : paragraph.start]
            if content:
                content += _GAP if between.strip() else between
            content += text[paragraph.start : paragraph.end]
            done = paragraph.end
        result.append(by_id[number] | {"content": content})
    return result


def _paragraphs_of(source: Source) -> list[Paragraph]:
    """A code block, a list and a table stay whole, and with the line that leads to them."""
    text = source["content"]
    paragraphs: list[Paragraph] = []
    for block in blocks_of(text):
        start = text.rfind("\n", 0, block.start) + 1  # With its bullet or its indentation.
        if paragraphs and (block.kind != "paragraph" or text[paragraphs[-1].end - 1] == ":"):
            start = paragraphs.pop().start
        paragraphs.append(Paragraph(source["id"], start, block.end))
    return paragraphs or [Paragraph(source["id"], 0, len(text))]
