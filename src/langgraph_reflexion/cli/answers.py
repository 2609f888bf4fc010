"""A research run's result, on the terminal."""

from pathlib import Path

from ..core.records import Claim, Run
from ..core.sources import Source
from ..core.text import one_line
from ..research.caveats import caveat
from ..research.claims.splitting import failed
from .rendering import assumed_reading, cited_sources, markdown_parser, nearby_sources, place_of, quoted_source
from .terminal import say, say_markdown, say_with_link


def say_answer(run: Run) -> None:
    for heading in (assumed_reading(run), run.get("short_answer")):
        if heading:
            say(f"{heading}\n")
    say_markdown(run["current_attempt"] or "The model gave no readable answer.", markdown_parser())
    doubt = caveat(run)
    if doubt:
        say(f"\n{doubt}")
    if any(claim["verdict"] != "unchecked" for claim in run["claims"]):
        say("\nClaims:")
        for claim in run["claims"]:
            _say_claim(claim, run["sources"])
    cited = cited_sources(run)
    if run["sources"]:
        say("\nSources:" if cited else "\nThe answer cites no source. Consulted:")
    for source in cited or nearby_sources(run):
        dash = " - " if source["url"] else ""
        say_with_link(f"[{source['id']}] {source['title']}{dash}", place_of(source), _link(source))


def _say_claim(claim: Claim, sources: list[Source]) -> None:
    text = one_line(claim["text"])
    if claim["verdict"] == "supported":
        say(f"- {text}")
    elif failed([claim]):
        say(f"- {claim['verdict'].upper()}: {text}")
    else:
        say(f"- {claim['verdict'].capitalize()}: {text}")
    if claim.get("reason") and claim["verdict"] != "supported":
        say(f"    {claim['reason']}")
    source = quoted_source(claim, sources)
    if source:
        say_with_link(f'    "{one_line(claim["quote"])}" [{source["id"]}] ', place_of(source, claim), _link(source))


def _link(source: Source) -> str:
    """The URL of a source that is a web page or a file. Any other source gets no link."""
    url = source["url"]
    fragment = f"#page={source['page']}" if "page" in source else ""
    if url.startswith(("http://", "https://")):
        return url + fragment
    if url and "://" not in url and len(url) < 256:
        return Path(url).resolve().as_uri() + fragment
    return ""
