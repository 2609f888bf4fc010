"""From results to figures, and to sentences that claim no more than the figures do."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from ..core.intervals import difference, wilson
from .worker import Row

COLUMNS = (
    "arm",
    "passed",
    "95% interval",
    "first try",
    "tokens/task",
    "tokens/solved",
    "calls/task",
    "s/task",
    "errors",
)


def summarise(rows: Sequence[Row], attempts: int) -> dict[str, Any]:
    """`rows` holds the same tasks, in the same order, for each arm. A task that ended in an error counts as failed."""
    arms: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        arms[row["arm"]].append(row)
    return {
        "tasks": len(rows) // len(arms),
        "attempts": attempts,
        "arms": {name: _figures(results, attempts) for name, results in arms.items()},
        "differences": [_versus(b, arms[b], a, arms[a]) for a, b in combinations(arms, 2)],
    }


def correct_after(row: Row, attempts: int) -> bool:
    return bool(row["correct_by_attempt"] and row["correct_by_attempt"][:attempts][-1])


def _tokens(row: Row) -> int:
    return int(row["usage"]["input_tokens"] + row["usage"]["output_tokens"])


def _figures(rows: list[Row], attempts: int) -> dict[str, Any]:
    total, solved, tokens = len(rows), sum(bool(row["correct"]) for row in rows), sum(map(_tokens, rows))
    by_attempt = [sum(correct_after(row, n) for row in rows) / total for n in range(1, attempts + 1)]
    return {
        "solved": solved,
        "pass_rate": solved / total,
        "interval": list(wilson(solved, total)),
        "first_try_rate": by_attempt[0],
        "by_attempt": by_attempt,
        "tokens_per_task": tokens / total,
        "tokens_per_solved": tokens / solved if solved else None,
        "calls_per_task": sum(row["usage"]["llm_calls"] for row in rows) / total,
        "seconds_per_task": sum(row["seconds"] for row in rows) / total,
        "errors": sum(row["error"] is not None for row in rows),
    }


def _versus(name: str, rows: list[Row], baseline: str, others: list[Row]) -> dict[str, Any]:
    pairs = list(zip(rows, others, strict=True))
    return {
        "arm": name,
        "baseline": baseline,
        "pass_rate": paired([(bool(a["correct"]), bool(b["correct"])) for a, b in pairs]),
        "first_try_rate": paired([(correct_after(a, 1), correct_after(b, 1)) for a, b in pairs]),
        "tokens": _mean([_tokens(a) - _tokens(b) for a, b in pairs]),
        "calls": _mean([a["usage"]["llm_calls"] - b["usage"]["llm_calls"] for a, b in pairs]),
        "seconds": _mean([a["seconds"] - b["seconds"] for a, b in pairs]),
    }


def paired(pairs: Sequence[tuple[bool, bool]]) -> dict[str, Any]:
    """Newcombe's paired interval. A difference is beyond noise only if McNemar's exact test agrees with it."""
    n, both, wins, losses = len(pairs), *(pairs.count(pair) for pair in ((True, True), (True, False), (False, True)))
    first, second = both + wins, both + losses
    cross = both * (n - both - wins - losses) - wins * losses
    scale = math.sqrt(first * (n - first) * second * (n - second))
    correlation = (max(cross - n / 2, 0) if cross > 0 else cross) / scale if scale else 0.0
    gap, low, high = difference(first, n, second, n, correlation)
    p = min(1.0, 2 * sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1)) / 2 ** (wins + losses))
    noise = p >= 0.05 or low <= 0 <= high
    return {"difference": gap, "interval": [low, high], "wins": wins, "losses": losses, "p": p, "within_noise": noise}


def _mean(gaps: Sequence[float]) -> dict[str, Any]:
    """A mean of paired differences, with Student's t interval by Cornish and Fisher's expansion."""
    mean, df = statistics.fmean(gaps), len(gaps) - 1
    if df < 3:
        return {"difference": mean, "interval": None}
    half = (1.96 + 2.372 / df + 2.823 / df**2 + 2.556 / df**3) * statistics.stdev(gaps) / math.sqrt(len(gaps))
    return {"difference": mean, "interval": [mean - half, mean + half]}


def table(summary: dict[str, Any]) -> list[list[str]]:
    """One row of cells under `COLUMNS` for each arm."""
    return [
        [
            name,
            f"{arm['solved']}/{summary['tasks']} ({arm['pass_rate']:.0%})",
            "{:.0%} to {:.0%}".format(*arm["interval"]),
            f"{arm['first_try_rate']:.0%}",
            f"{arm['tokens_per_task']:,.0f}",
            f"{arm['tokens_per_solved']:,.0f}" if arm["solved"] else "-",
            f"{arm['calls_per_task']:.1f}",
            f"{arm['seconds_per_task']:.1f}",
            str(arm["errors"]),
        ]
        for name, arm in summary["arms"].items()
    ]


def findings(summary: dict[str, Any]) -> list[str]:
    """Each arm against the one before it, and reflection against plain resampling."""
    names, lines, told = list(summary["arms"]), [], summary.get("feedback_from_expected")
    for versus in summary["differences"]:
        arm, baseline = versus["arm"], versus["baseline"]
        if names.index(arm) - names.index(baseline) != 1 and {arm, baseline} != {"reflexion", "resample"}:
            continue
        measures = [("pass_rate", "pass rate"), ("first_try_rate", "first tries")][: 1 + (arm == "memory")]
        for measure, label in reversed(measures) if told else measures:
            gap = versus[measure]
            verdict = "within noise" if gap["within_noise"] else "better" if gap["difference"] > 0 else "worse"
            points = "{:+z.0f} points ({:+z.0f} to {:+z.0f})".format(
                *(100 * x for x in (gap["difference"], *gap["interval"]))
            )
            if gap["within_noise"] and not gap["interval"][0] <= 0 <= gap["interval"][1]:
                verdict = f"but {gap['wins']} won and {gap['losses']} lost is still {verdict}"
            lines.append(f"{arm} against {baseline}, {label}: {points}, {verdict}.")
    if told:
        more = ", and the memory got the expected answer after each failed task" if told == "correction" else ""
        lines.append(
            f"Feedback came from the expected answers: retries were told pass or fail{more}. Judge by first tries."
        )
    if not summary.get("graded_apart", True):
        lines.append(
            "Some tasks have no separate grader: for those, passing means passing the check that the loop saw."
        )
    if errors := sum(arm["errors"] for arm in summary["arms"].values()):
        lines.append(f"{errors} run(s) ended in an error and count as failed. Run again to retry them.")
    return lines


def render_table(summary: dict[str, Any]) -> str:
    cells = [list(COLUMNS), *table(summary)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
    return "\n".join([*lines, "", *findings(summary)]).rstrip()
