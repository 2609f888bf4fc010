"""Deciding what to search for."""

import re
from collections.abc import Iterable, Sequence

from ..core import limits
from ..core.records import Source
from ..core.text import STOP_WORDS, names, one_line, sentences, shorten, term_set, words

_PLACEHOLDER = re.compile(
    r"[\W_]*|[<\[{].*[>\]}]|(?:your |specific )?(?:search[ _]?)?(?:query|queries|string|term)[ _]?\d*(?: here)?"
    r"|n/?a|none|null|nothing|todo",
    re.IGNORECASE,
)
_MAX_QUERIES = 3
_LEADS = (2, 1)  # From the best source, and from the next.


def clean(queries: Iterable[str]) -> list[str]:
    """A model's queries without placeholders, blanks and repeats: at most three, each short enough to send."""
    lines = map(one_line, queries)
    return unseen((query for query in lines if not _PLACEHOLDER.fullmatch(query)), [])[:_MAX_QUERIES]


def unseen(queries: Iterable[str], searched: Iterable[str]) -> list[str]:
    """The queries that have not been searched, each once. Only white space may differ between two that are the same."""
    seen = {_as_sent(query) for query in searched}
    return [query for query in dict.fromkeys(map(_as_sent, queries)) if query and query not in seen]


def plan(task: str, proposed: Iterable[str], searched: Sequence[str], sources: Sequence[Source]) -> list[str]:
    """A round's queries: the task itself, and the model's queries anchored to it."""
    own = shorten(one_line(task), limits.QUERY_CHARS)
    subject = " ".join(names(own)) or " ".join([word for word in words(own) if word not in STOP_WORDS][:8])
    known = term_set(task).union(*(term_set(source["content"]) for source in sources))
    anchored = []
    for query in unseen(proposed, [own, *searched]):
        with_subject = f"{shorten(query, limits.QUERY_CHARS - 101)} {shorten(subject, 100)}".strip()
        # A name that the evidence brought up is the subject of a second hop. One from nowhere may be invented.
        has_subject = term_set(query) & term_set(subject) or any(term_set(name) <= known for name in names(query))
        if unseen([with_subject], searched):
            anchored.append(query if has_subject else with_subject)
    return unseen([own, *anchored], searched)


def leads(task: str, searched: Sequence[str], ranked: Sequence[Source]) -> list[str]:
    """Second-hop queries. A small model seldom thinks of them, and a search costs far less than asking it to."""
    best = zip(ranked, _LEADS, strict=False)
    return unseen((lead for source, count in best for lead in _leads_in(task, source)[:count]), searched)


def _leads_in(task: str, source: Source) -> list[str]:
    """Names that a source mentions near the task's words, each with a little of what that source leaves open."""
    wanted, found = term_set(task), term_set(f"{source['title']} {source['content']}")
    still_open = " ".join([word for word in dict.fromkeys(words(task)) if term_set(word) - found][:3])
    familiar = wanted | term_set(source["title"])
    return [
        f"{name} {still_open}"
        for sentence in sorted(sentences(source["content"][:5000]), key=lambda s: -len(term_set(s) & wanted))
        for name in names(sentence)
        if still_open and wanted & found and len(term_set(name) - familiar) >= 2
    ]


def _as_sent(query: str) -> str:
    return shorten(one_line(query), limits.QUERY_CHARS)
