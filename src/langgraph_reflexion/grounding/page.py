"""An answer as one HTML page, with no scripts and nothing to fetch. Each citation opens its passage."""

from html import escape

from ..core.records import Claim, Run, Source
from .claims import caveat, located
from .markers import find_markers
from .quotes import place_of
from .references import cited_ids

_STYLE = """
body { font: 17px/1.6 system-ui, sans-serif; color: #1f2937; background: #fff; max-width: 46em; margin: 2em auto;
       padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.3em } h2 { font-size: 1em; margin-top: 2em } a { color: #0369a1; text-decoration: none }
.answer, pre { white-space: pre-wrap } pre { font-size: 14px; background: #f3f4f6; padding: .8em; margin: .4em 0 }
.unsupported, .contradicted, .open { background: #fee2e2 } .open { padding: .5em .8em }
.verdict { color: #be123c; font-size: .75em; font-weight: 600 } .place { color: #6b7280; font-size: .85em }
section { border-top: 1px solid #e5e7eb; padding: .4em 0 } section pre { display: none }
section:target pre { display: block } mark { background: #fde68a }
"""


def render_page(run: Run) -> str:
    numbers, claims = cited_ids(run["references"]), run["claims"]
    passages = "".join(_passage(source, claims) for source in run["sources"] if source["id"] in numbers)
    return f"""<!doctype html>
<html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(run["task"][:100])}</title><style>{_STYLE}</style>
<h1>{escape(run["task"])}</h1>
{f'<p class="open">{doubt}</p>' if (doubt := caveat(run)) else ""}
{f"<p><strong>{escape(short)}</strong></p>" if (short := run.get("short_answer")) else ""}
<p class="answer">{_answer(run, numbers)}</p>
<h2>Sources</h2>{passages or "<p>The answer cites none.</p>"}</html>
"""


def _answer(run: Run, numbers: list[int]) -> str:
    """Tags go in at offsets, so that the text between them is only ever escaped."""
    answer, tags = run["current_attempt"], []
    for marker in find_markers(answer, numbers):
        if marker.numbers[0] in numbers:
            tags += [(marker.start, 2, f'<a href="#source-{marker.numbers[0]}">'), (marker.end, 0, "</a>")]
    verdicts = {claim["text"]: claim["verdict"] for claim in run["claims"]}
    for start, end, claim in located(answer, run["references"], run["sources"]):
        if (verdict := verdicts.get(claim["text"])) in {"unsupported", "contradicted"}:
            tags += [
                (start, 1, f'<span class="{verdict}">'),
                (end, 1, f' <span class="verdict">{verdict}</span></span>'),
            ]
    return _tagged(answer, tags)


def _passage(source: Source, claims: list[Claim]) -> str:
    content, tags = source["content"], []
    quotes = {claim["quote"] for claim in claims if source["id"] in claim["sources"] and claim["quote"]}
    for quote in (quote for quote in quotes if quote in content):
        tags += [(start := content.index(quote), 1, "<mark>"), (start + len(quote), 0, "</mark>")]
    name = f'<a href="#source-{source["id"]}">[{source["id"]}] {escape(source["title"])}</a>'
    place = f'<span class="place">{escape(place_of(source))}</span>'
    return f'<section id="source-{source["id"]}">{name} {place}<pre>{_tagged(content, tags)}</pre></section>'


def _tagged(text: str, tags: list[tuple[int, int, str]]) -> str:
    page, done = "", 0
    for offset, _, tag in sorted(tags):
        page, done = page + escape(text[done:offset]) + tag, offset
    return page + escape(text[done:])
