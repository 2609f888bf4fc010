"""Answers as one HTML page, with no scripts and nothing to fetch. Each citation opens its passage."""

import re
from html import escape
from typing import NamedTuple

from ..core.records import Claim, Run
from ..core.sources import Source
from ..research.caveats import caveat
from ..research.citations.markers import citations_in
from ..research.citations.references import cited_ids
from ..research.claims.splitting import failed, statements_in
from .rendering import assumed_reading, cited_sources, markdown_parser, nearby_sources, place_of, quoted_source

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
_PLACEHOLDER_OR_TAG = re.compile(rf"<[^>]*>|{_OPEN}(?P<index>\d+){_CLOSE}")


class _Citation(NamedTuple):
    """HTML that takes the place of a part of the answer. Where `start` equals `end`, it is only inserted."""

    start: int
    end: int
    html: str


def render_page(*runs: Run) -> str:
    """The whole page. Each run is one turn of a conversation."""
    articles = []
    for number, run in enumerate(runs, 1):
        prefix = "" if number == 1 else f"turn-{number}-"
        articles.append(_turn(run, prefix))
    turns = "\n".join(articles)
    return f"""<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="langgraph-reflexion">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(runs[0]["task"][:100])}</title><style>{_STYLE}</style>
{turns}</html>
"""


def _turn(run: Run, prefix: str) -> str:
    """`prefix` keeps its sources' anchors apart from those of other turns."""
    cited = cited_sources(run)
    passages = "".join(_passage(source, run["claims"], prefix) for source in cited or nearby_sources(run))
    claims = "".join(_claim(claim, run["sources"], prefix) for claim in run["claims"] if _is_listed(claim))
    short_answer = run.get("short_answer")
    parts = [
        f"<h1>{escape(run['task'])}</h1>",
        _paragraph(assumed_reading(run), "reading"),
        _paragraph(caveat(run), "open"),
        f"<p><strong>{escape(short_answer)}</strong></p>" if short_answer else "",
        _answer(run, prefix),
        f'<h2>Claims</h2><ol class="claims">{claims}</ol>' if claims else "",
        "<h2>Sources</h2>" if cited else "<h2>The answer cites no source. Found nearby</h2>",
        passages or "<p>Nothing.</p>",
    ]
    return "<article>" + "\n".join(filter(None, parts)) + "</article>"


def _paragraph(text: str, css_class: str) -> str:
    return f'<p class="{css_class}">{escape(text)}</p>' if text else ""


def _answer(run: Run, prefix: str) -> str:
    answer = run["current_attempt"].replace(_OPEN, "\ufffd")
    citations = sorted([*_marker_links(run, prefix), *_claim_labels(run, prefix)])
    markdown = ""
    copied_to = 0
    for index, citation in enumerate(citations):
        markdown += answer[copied_to : citation.start]
        is_inserted = citation.start == citation.end
        follows_space = answer[citation.start - 1 : citation.start].isspace()
        if is_inserted and not follows_space:
            markdown += " "
        markdown += f"{_OPEN}{index}{_CLOSE}"
        copied_to = citation.end
    html = markdown_parser().render(markdown + answer[copied_to:])

    def fill_in(match: re.Match[str]) -> str:
        """A tag is matched whole and left as it is, so that nothing is put into its attributes."""
        if match["index"] is None:
            return match.group()
        return citations[int(match["index"])].html

    return _PLACEHOLDER_OR_TAG.sub(fill_in, html)


def _marker_links(run: Run, prefix: str) -> list[_Citation]:
    """A link in place of each of the answer's own markers."""
    markers = citations_in(run["current_attempt"], cited_ids(run["references"]))
    return [_Citation(marker.start, marker.end, _links(list(marker.numbers), prefix)) for marker in markers]


def _claim_labels(run: Run, prefix: str) -> list[_Citation]:
    """What goes after each claim: links to the sources that its own markers do not cite, and its verdict if it failed."""
    answer = run["current_attempt"]
    claims = {claim["text"]: claim for claim in run["claims"]}
    labels = []
    for statement in statements_in(answer, run["sources"]):
        claim = claims.get(statement.text)
        if claim is None or statement.code is not None:
            continue
        html = _links([number for number in claim["sources"] if number not in statement.marked], prefix)
        if failed([claim]):
            html += f" {_verdict(claim)}"
        if html:
            # In a table's row, the label goes inside the last cell.
            end = statement.start + len(answer[statement.start : statement.end].rstrip("| "))
            labels.append(_Citation(end, end, html))
    return labels


def _links(numbers: list[int], prefix: str) -> str:
    return "".join(f'<a href="#{prefix}source-{number}">[{number}]</a>' for number in numbers)


def _verdict(claim: Claim) -> str:
    return f'<span class="verdict {claim["verdict"]}">{claim["verdict"]}</span>'


def _is_listed(claim: Claim) -> bool:
    return claim["verdict"] != "unchecked" or bool(claim["sources"])


def _claim(claim: Claim, sources: list[Source], prefix: str) -> str:
    text = markdown_parser().renderInline(claim["text"])
    verdict = f"{_verdict(claim)} {escape(claim.get('reason', ''))}".rstrip()
    source = quoted_source(claim, sources)
    if source is None:
        return f"<li>{text} {_links(claim['sources'], prefix)} {verdict}</li>"
    place = f'{_links([source["id"]], prefix)} <span class="place">{escape(place_of(source, claim))}</span>'
    return f"<li>{text} {verdict}<blockquote>{escape(claim['quote'])} {place}</blockquote></li>"


def _passage(source: Source, claims: list[Claim], prefix: str) -> str:
    anchor = f"{prefix}source-{source['id']}"
    quotes = [claim["quote"] for claim in claims if source["id"] in claim["sources"] and claim["quote"]]
    name = f'<a href="#{anchor}">[{source["id"]}] {escape(source["title"])}</a>'
    place = f'<span class="place">{escape(place_of(source))}</span>'
    return f'<section id="{anchor}">{name} {place}<pre>{_highlighted(source["content"], quotes)}</pre></section>'


def _highlighted(text: str, quotes: list[str]) -> str:
    """The text as HTML, with the first occurrence of each quote marked. Quotes may overlap."""
    spans = [(text.index(quote), text.index(quote) + len(quote)) for quote in quotes if quote in text]
    html = ""
    copied_to = 0
    for start, end in sorted(spans):
        if end > copied_to:
            start = max(start, copied_to)
            html += f"{escape(text[copied_to:start])}<mark>{escape(text[start:end])}</mark>"
            copied_to = end
    return html + escape(text[copied_to:])
