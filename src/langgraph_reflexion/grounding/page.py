"""Answers as one HTML page, with no scripts and nothing to fetch. Each citation opens its passage."""

import re
from html import escape

from ..core.records import Claim, Run, Source
from .caveat import caveat
from .claims import failed, statements_in
from .markers import find_markers
from .quotes import holder_of, place_of
from .references import cited_ids
from .rendering import assumed_reading, cited_sources, markdown_parser, nearby_sources

_STYLE = """
body { font: 17px/1.55 system-ui, sans-serif; color: #1f2937; background: #fff; max-width: 46em; margin: 1.5em auto;
       padding: 0 1em; overflow-wrap: anywhere }
article + article { border-top: 3px solid #e5e7eb; margin-top: 2em }
h1 { font-size: 1.3em } h2, h3 { font-size: 1em; margin: 1.5em 0 .4em } a { color: #0369a1; text-decoration: none }
pre, code { font-size: 14px; background: #f3f4f6 } code { padding: .1em .3em } pre code { padding: 0 }
pre { white-space: pre-wrap; padding: .8em; margin: .4em 0 }
table { border-collapse: collapse } th, td { border: 1px solid #d1d5db; padding: .2em .6em }
.open { background: #fee2e2; padding: .5em .8em } .place, .reading { color: #6b7280; font-size: .85em }
.verdict { font-size: .75em; font-weight: 600; color: #6b7280; white-space: nowrap }
.supported { color: #15803d } .unsupported, .contradicted { color: #be123c }
.claims { font-size: .9em; padding-left: 1.2em } .claims li { margin: .4em 0 }
blockquote { margin: .2em 0; padding-left: .8em; border-left: 3px solid #fde68a; color: #4b5563 }
section { border-top: 1px solid #e5e7eb; padding: .4em 0 } section pre { display: none }
section:target pre { display: block } mark { background: #fde68a }
"""
# Private-use characters hold a tag's place while the Markdown is rendered, so that the text is only ever escaped.
_OPEN, _CLOSE = "\ue000", "\ue001"
_PLACEHOLDER_OR_TAG = re.compile(rf"<[^>]*>|{_OPEN}(\d+){_CLOSE}")


def render_page(*runs: Run) -> str:
    """Each run is one turn of a conversation."""
    turns = "\n".join(_turn(run, f"turn-{number}-" if number > 1 else "") for number, run in enumerate(runs, 1))
    return f"""<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(runs[0]["task"][:100])}</title><style>{_STYLE}</style>
{turns}</html>
"""


def _turn(run: Run, prefix: str) -> str:
    """`prefix` keeps its sources' anchors apart from those of other turns."""
    cited = cited_sources(run)
    passages = "".join(_passage(source, run["claims"], prefix) for source in cited or nearby_sources(run))
    claims = "".join(_claim(claim, run["sources"], prefix) for claim in run["claims"] if _is_listed(claim))
    parts = [
        f"<h1>{escape(run['task'])}</h1>",
        _paragraph(assumed_reading(run), "reading"),
        _paragraph(caveat(run), "open"),
        f"<p><strong>{escape(run['short_answer'] or '')}</strong></p>" if run.get("short_answer") else "",
        _answer(run, prefix),
        f'<h2>Claims</h2><ol class="claims">{claims}</ol>' if claims else "",
        "<h2>Sources</h2>" if cited else "<h2>The answer cites no source. Found nearby</h2>",
        passages or "<p>Nothing.</p>",
    ]
    return "<article>" + "\n".join(filter(None, parts)) + "</article>"


def _paragraph(text: str, kind: str) -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def _answer(run: Run, prefix: str) -> str:
    answer = run["current_attempt"].replace(_OPEN, "\ufffd")
    tags: list[str] = []
    marked, done = "", 0
    for start, end, tag in sorted(_citations(run, prefix)):
        space = "" if answer[start - 1 : start].isspace() or start < end else " "
        marked += f"{answer[done:start]}{space}{_OPEN}{len(tags)}{_CLOSE}"
        tags.append(tag)
        done = end
    html = markdown_parser().render(marked + answer[done:])
    return _PLACEHOLDER_OR_TAG.sub(lambda match: tags[int(match[1])] if match[1] else match[0], html)


def _citations(run: Run, prefix: str) -> list[tuple[int, int, str]]:
    """The parts of the answer that become links, and the places that get a link or a verdict, each with its HTML."""
    answer, cited = run["current_attempt"], cited_ids(run["references"])
    found = []
    for marker in find_markers(answer, cited):
        if set(marker.numbers) <= set(cited):
            found.append((marker.start, marker.end, _links(list(marker.numbers), prefix)))
    claims = {claim["text"]: claim for claim in run["claims"]}
    for statement in statements_in(answer, run["references"], run["sources"]):
        claim = claims.get(statement.text)
        if claim is None or statement.code is not None:
            continue
        links = _links([number for number in claim["sources"] if number not in statement.marked], prefix)
        tag = f"{links} {_verdict(claim)}" if failed([claim]) else links
        if tag:
            end = statement.start + len(answer[statement.start : statement.end].rstrip("| "))
            found.append((end, end, tag))
    return found


def _links(numbers: list[int], prefix: str) -> str:
    return "".join(f'<a href="#{prefix}source-{number}">[{number}]</a>' for number in numbers)


def _verdict(claim: Claim) -> str:
    return f'<span class="verdict {claim["verdict"]}">{claim["verdict"]}</span>'


def _is_listed(claim: Claim) -> bool:
    return claim["verdict"] != "unchecked" or bool(claim["sources"])


def _claim(claim: Claim, sources: list[Source], prefix: str) -> str:
    text = markdown_parser().renderInline(claim["text"])
    holder = holder_of(claim, sources)
    if holder is None:
        return f"<li>{text} {_links(claim['sources'], prefix)} {_verdict(claim)}</li>"
    place = f'{_links([holder["id"]], prefix)} <span class="place">{escape(place_of(holder, claim))}</span>'
    return f"<li>{text} {_verdict(claim)}<blockquote>{escape(claim['quote'])} {place}</blockquote></li>"


def _passage(source: Source, claims: list[Claim], prefix: str) -> str:
    anchor = f"{prefix}source-{source['id']}"
    quotes = [claim["quote"] for claim in claims if source["id"] in claim["sources"] and claim["quote"]]
    name = f'<a href="#{anchor}">[{source["id"]}] {escape(source["title"])}</a>'
    place = f'<span class="place">{escape(place_of(source))}</span>'
    return f'<section id="{anchor}">{name} {place}<pre>{_highlighted(source["content"], quotes)}</pre></section>'


def _highlighted(text: str, quotes: list[str]) -> str:
    html, done = "", 0
    for start, end in sorted((text.index(quote), text.index(quote) + len(quote)) for quote in quotes if quote in text):
        if end > done:
            start = max(start, done)
            html += f"{escape(text[done:start])}<mark>{escape(text[start:end])}</mark>"
            done = end
    return html + escape(text[done:])
