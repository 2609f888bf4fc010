"""A research run's result, on the terminal."""

from pathlib import Path

from ..core.records import Run, Source
from ..core.text import one_line
from ..grounding.claims import caveat
from ..grounding.quotes import holder_of, place_of
from ..grounding.references import cited_ids
from .terminal import say


def say_answer(run: Run) -> None:
    if run.get("short_answer"):
        say(f"{run['short_answer']}\n")
    say(run["current_attempt"] or "The model gave no readable answer.")
    checked = [claim for claim in run["claims"] if claim["verdict"] != "unchecked"]
    if doubt := caveat(run):
        say(f"\n{doubt}")
    if checked:
        say("\nClaims:")
    for claim in checked:
        is_supported = claim["verdict"] == "supported"
        say(f"- {'' if is_supported else claim['verdict'].upper() + ': '}{one_line(claim['text'])}")
        if source := holder_of(claim, run["sources"]):
            say(f'    "{one_line(claim["quote"])}" [{source["id"]}] ', (place_of(source, claim), _link(source)))
    if cited := [source for source in run["sources"] if source["id"] in cited_ids(run["references"])]:
        say("\nSources:")
        for source in cited:
            say(f"[{source['id']}] {source['title']}{' - ' * bool(source['url'])}", (place_of(source), _link(source)))
    elif run["sources"]:
        places = dict.fromkeys(source["url"] or source["title"] for source in run["sources"])
        say("\n".join(["\nThe answer cites no source. Consulted:", *list(places)[:5]]))


def _link(source: Source) -> str:
    """Only to a web page, or to a file that was indexed here."""
    url, page = source["url"], f"#page={source['page']}" if "page" in source else ""
    if url.startswith(("http://", "https://")):
        return url + page
    return Path(url).resolve().as_uri() + page if url and "://" not in url and len(url) < 256 else ""
