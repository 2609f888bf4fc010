"""Where the sentences of an answer or a source start and end."""

import re

import sentencex

# A line end inside a paragraph, as in a PDF or wrapped Markdown, ends nothing.
_BLOCK = re.compile(r"^[ \t]*[#|].*|\S(?:.|(?<![:：|])\n(?![ \t]*(?:\n|[#|>]|[-*+] |\d+[.)] )))*", re.MULTILINE)
_IN_DOUBT = re.compile(r"(?<!\w)\d{1,2}\.\s+\w|\w\.\s+\d|[.!?]\*")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where a stop may be an ordinal's or an abbreviation's, two stay one: half a sentence cannot be judged."""
    spans: list[tuple[int, int]] = []
    for block in _BLOCK.finditer(text):
        flat, end, first = re.sub(r"\s", " ", block[0]), 0, len(spans)
        for part in filter(None, map(str.strip, [flat] if flat.lstrip()[0] == "|" else sentencex.segment("en", flat))):
            before, start = end, flat.index(part, end)
            end, window = start + len(part), max(before - 4, 0)
            doubts = _IN_DOUBT.finditer(flat, window, start + 1)
            goes_on = len(spans) > first and any(doubt.end() == start + 1 for doubt in doubts)
            spans.append((spans.pop()[0] if goes_on else block.start() + start, block.start() + end))
    return spans
