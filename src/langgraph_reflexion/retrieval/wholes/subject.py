"""Whether a question is about all of something, and about what."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from ...core.text import term_set
from ..documents.sections import Section
from ..index.lookup import Lookup

Closeness = Callable[[str], float]
"""How near in meaning a title is to the question. With no embedder, all are alike."""
_LEADING_HITS = 2
_HITS_COMPARED = 5
_ENTRIES_OF_A_LOG = 3
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_VERSION = re.compile(r"\d+(?:\.\d+)+")


class Question:
    def __init__(self, lookup: Lookup, text: str, hits: Sequence[int]) -> None:
        self._lookup, self._text, self._hits = lookup, text, hits
        self._everywhere = set(filter(lookup.is_everywhere, term_set(text)))
        self._terms = term_set(text) - self._everywhere
        best = hits[:_HITS_COMPARED]
        self._found = {
            row: self._terms & term_set(f"{result['title']} {result['content']} {lookup.label(row)}")
            for row, result in zip(best, lookup.results(best), strict=True)
        }

    def section(self, closeness: Closeness) -> Section | None:
        """The one that the question names, if it asks for nothing in particular there.

        "List the error codes" is about all of "Error codes". "What is error code E17?" is not.
        """
        nearness: Counter[Section] = Counter()
        for rank, row in enumerate(self._hits):
            nearness.update(dict.fromkeys(self._lookup.sections_around(row), len(self._hits) - rank))
        named = [section for section in nearness if self._holds_one(section, _HITS_COMPARED) and self._names(section)]
        long = [section for section in named if section.first < section.last]
        long.sort(key=lambda x: (len(self._said_of(x)) ** 2 * nearness[x], x.depth), reverse=True)
        best = max(long, key=lambda section: closeness(section.title), default=None)  # The first of equals.
        if best is None or self._singles_out_part_of(best):
            return None
        said = self._said_of(best)
        outside = (section for section in named if not best.first <= section.first <= best.last)
        rivals = [self._said_of(section) for section in outside if self._holds_one(section, _LEADING_HITS)]
        return None if any(len(other) >= len(said) and other != said for other in rivals) else best

    def matches_nothing(self) -> bool:
        """Then it is about the documents as such, as "Give me an overview" is, or they cannot answer it."""
        most = max(map(len, self._found.values()), default=0)
        return most <= 1 and 2 * most < len(self._terms)

    def newest_entry(self) -> Section | None:
        """Of a changelog that the best hit is in. No word of an entry says that it is the latest."""
        around = self._lookup.sections_around(self._hits[0]) if self._hits else []
        if not around or _DATE.search(self._text) or _VERSION.search(self._text):
            return None
        headed = self._lookup.sections_in(around[0])
        for depth in sorted({section.depth for section in headed}):
            newest = _newest([section for section in headed if section.depth == depth])
            if newest:
                return newest
        return None

    def _said_of(self, section: Section) -> frozenset[str]:
        return self._terms & term_set(f"{section.title} {section.heading} {self._lookup.label(section.first)}")

    def _holds_one(self, section: Section, hits: int) -> bool:
        return any(section.first <= row <= section.last for row in self._hits[:hits])

    def _names(self, section: Section) -> bool:
        """The question has most of the heading, or it has some and the headings have half of the question."""
        own = term_set(section.heading) - self._everywhere
        own = frozenset(term for term in own if not term.isdigit()) or own
        shared, said = own & self._terms, self._said_of(section)
        is_half_of_question = 2 * len(said) >= len(self._terms) and (len(said) > 1 or said == self._terms)
        return bool(shared) and (2 * len(shared) > len(own) or is_half_of_question)

    def _singles_out_part_of(self, section: Section) -> bool:
        """By more words than name the section, or by one that the documents use only in a few places of it."""
        said = self._said_of(section)
        further = [found - said for row, found in self._found.items() if section.first <= row <= section.last]
        if any(len(terms) > len(said) for terms in further):
            return True
        introduction = self._lookup.results([section.first])[0]["content"].partition("\n\n")
        for term in frozenset[str]().union(*further) - term_set(introduction[0] if introduction[1] else ""):
            inside = self._lookup.count(term, section)
            if self._lookup.count(term) <= 2 * inside <= section.last - section.first + 1:
                return True
        return False


def _newest(entries: Sequence[Section]) -> Section | None:
    """Dates may run either way. Numbers that go up are those of chapters, so versions count only if they go down."""
    dated = [entry for entry in entries if _DATE.search(entry.heading)]
    if len(dated) >= _ENTRIES_OF_A_LOG:
        return max(dated, key=lambda entry: _DATE.findall(entry.heading)[0])
    numbered = [entry for entry in entries if _VERSION.search(entry.heading)]
    versions = [[int(part) for part in _VERSION.findall(entry.heading)[0].split(".")] for entry in numbered]
    falls = sum(earlier > later for earlier, later in pairwise(versions))
    return numbered[0] if len(numbered) >= _ENTRIES_OF_A_LOG and 2 * falls > len(numbered) else None
