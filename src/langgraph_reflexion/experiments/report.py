"""A comparison as one HTML page, with no scripts and nothing to fetch."""

import math
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from typing import Any

from ..core.text import shorten
from .summary import COLUMNS, correct_after, findings, table
from .worker import Row

_COLOURS = ("#6b7280", "#b45309", "#0369a1", "#7e22ce", "#047857", "#be123c")
_WINDOW = 5
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; background: #fff; max-width: 1180px; margin: 2em auto;
       padding: 0 1em }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .3em .8em; text-align: right; border-bottom: 1px solid #e5e7eb; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
.charts { display: flex; flex-wrap: wrap; gap: 1em } figure { margin: 0; flex: 1 1 340px; max-width: 520px }
figcaption { font-weight: 600 } svg { width: 100%; font-size: 11px }
details { border-bottom: 1px solid #e5e7eb; padding: .4em 0 } summary { cursor: pointer; overflow-wrap: anywhere }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f3f4f6; padding: .5em; margin: .2em 0 }
p { overflow-wrap: anywhere } h4 { margin: 1em 0 .2em } .pass { color: #047857 } .fail { color: #be123c }
"""
Points = list[tuple[float, float]]


def render_html(summary: dict[str, Any], rows: Sequence[Row]) -> str:
    arms = summary["arms"]
    by_task: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_task[row["id"]].append(row)
    colours = dict(zip(arms, _COLOURS, strict=False))
    by_attempt = {name: list(enumerate(arm["by_attempt"], 1)) for name, arm in arms.items()}
    by_cost = {name: [(arm["tokens_per_task"], arm["pass_rate"])] for name, arm in arms.items()}
    charts = [
        _chart("Pass rate by attempt", "attempt", by_attempt, colours, 1),
        _chart("Pass rate against tokens", "tokens per task", by_cost, colours, 0),
    ]
    if "memory" in arms:
        baseline = next((name for name in ("reflexion", *arms) if name in arms and name != "memory"), "memory")
        window = min(_WINDOW, summary["tasks"])
        curves = {name: _curve([row for row in rows if row["arm"] == name], window) for name in (baseline, "memory")}
        axis = f"task, in order (mean of the last {window})"
        charts.append(_chart("Learning curve: first tries", axis, curves, colours, window))
    legend = " ".join(f'<span style="color:{colour}">● {escape(name)}</span>' for name, colour in colours.items())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Reflexion comparison</title><style>{_STYLE}</style>
<h1>Does reflection help?</h1>
<p>{escape(summary["model"])}: {summary["tasks"]} tasks, up to {summary["attempts"]} attempts each.</p>
<table><tr>{_each("th", COLUMNS)}</tr>{"".join(f"<tr>{_each('td', cells)}</tr>" for cells in table(summary))}</table>
<ul>{_each("li", findings(summary))}</ul>
<p>{legend}</p><div class="charts">{"".join(charts)}</div>
<h2>Tasks</h2>{"".join(map(_task, by_task.values()))}</html>
"""


def _each(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _curve(rows: list[Row], window: int) -> Points:
    """It starts at the first full window: a mean of one task would be 0 or 100%."""
    passes = [correct_after(row, 1) for row in rows]
    return [(n, sum(passes[n - window : n]) / window) for n in range(window, len(passes) + 1)]


def _chart(title: str, axis: str, series: dict[str, Any], colours: dict[str, str], first: int) -> str:
    span = max(max(x for points in series.values() for x, _ in points) - first, 1)
    unit = 10 ** max(math.floor(math.log10(span / 4)), 0)
    step = math.ceil(span / 4 / unit) * unit
    span = math.ceil(span / step) * step

    def place(x: float, y: float) -> tuple[float, float]:
        return round(44 + 296 * (x - first) / span, 1), round(200 - 180 * y, 1)

    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = place(first, share)[1]
        parts.append(
            f'<path d="M44 {y}H340" stroke="#e5e7eb"/><text x="36" y="{y + 4}" text-anchor="end">{share:.0%}</text>'
        )
    for tick in range(first, first + span + 1, step):
        parts.append(f'<text x="{place(tick, 0)[0]}" y="218" text-anchor="middle">{tick:,}</text>')
    for number, (name, points) in enumerate(series.items()):
        # Arms often score the same. Their dashes take turns, and each dot is smaller than the last, so that none is hidden.
        placed, colour = [place(x, y) for x, y in points], colours[name]
        line = f'<polyline points="{" ".join(f"{x},{y}" for x, y in placed)}" fill="none" stroke="{colour}"'
        dashes = f'stroke-dasharray="6 {6 * len(series) - 6}" stroke-dashoffset="{-6 * number}"'
        parts.append(f'{line} stroke-opacity=".6"/>{line} stroke-width="3.5" {dashes}/>')
        if len(placed) <= 12:
            parts += [
                f'<circle cx="{x}" cy="{y}" r="{2 + len(series) - number}" fill="{colour}"><title>{escape(name)}</title></circle>'
                for x, y in placed
            ]
    parts.append(f'<text x="192" y="236" text-anchor="middle">{axis}</text>')
    return f'<figure><figcaption>{title}</figcaption><svg viewBox="-8 0 368 244" role="img">{"".join(parts)}</svg></figure>'


def _mark(ok: object, text: str) -> str:
    return f'<span class="{"pass" if ok else "fail"}">{"✓" if ok else "✗"} {escape(text)}</span>'


def _outcome(row: Row) -> str:
    tries = row["correct_by_attempt"].index(True) + 1 if row["correct"] else 1
    return _mark(row["correct"], row["arm"] + f" (try {tries})" * (tries > 1))


def _task(rows: list[Row]) -> str:
    first = rows[0]
    parts = [f"<pre>{escape(first['task'])}</pre>"]
    for row in rows:
        parts.append(f"<h4>{_outcome(row)}</h4>")
        examples = [f"Example: {x['task']} → {x['answer']}" for x in row.get("examples_used", [])]
        parts.append(_each("p", [f"Recalled: {text}" for text in row["lessons_used"]] + examples))
        for attempt in row["attempts"]:
            parts.append(f"<pre>{escape(attempt['answer'])}</pre>")
            if "passed" in attempt:
                parts.append(
                    _mark(attempt["passed"], attempt["feedback"] or ("passed" if attempt["passed"] else "failed"))
                )
        notes = [f"Lesson: {text}" for text in row["lessons_learned"]] + row["references"]
        parts.append(_each("p", notes + ([f"Error: {row['error']}"] if row["error"] else [])))
    marks = " ".join(map(_outcome, rows))
    heading = f"<b>{escape(first['id'])}</b> {escape(shorten(first['task'], 120))}<br>{marks}"
    return f"<details><summary>{heading}</summary>{''.join(parts)}</details>"
