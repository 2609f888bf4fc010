"""The titles by which a ranker and a model tell sources apart."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from ..core.records import Source


def distinct_titles(sources: Sequence[Source]) -> list[str]:
    """Where files share a title, as three leases do, each gets the parts of its path that differ."""
    paths: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for source in sources:
        if _is_file(source):
            paths[source["title"]].add(PurePath(source["url"]).parts)
    titles = []
    for source in sources:
        alike = paths[source["title"]] if _is_file(source) else set()
        own = [part for part in PurePath(source["url"]).parts if any(part not in other for other in alike)]
        titles.append(f"{source['title']} ({'/'.join(own)})" if own else source["title"])
    return titles


def _is_file(source: Source) -> bool:
    return bool(PurePath(source["url"]).suffix) and "://" not in source["url"]
