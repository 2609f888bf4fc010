"""Live progress of one run."""

from typing import Any

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ..core.text import one_line, shorten
from ..graph.tracing import Tracer
from .terminal import note


class LiveProgress(Tracer):
    """A line for each stage and, on a terminal, a clock while it works."""

    def __init__(self) -> None:
        super().__init__()
        self._clock: Progress | None = None

    def _started(self, stage: str) -> None:
        if (console := Console(stderr=True)).is_terminal:
            columns = SpinnerColumn(), TextColumn(stage), TimeElapsedColumn()
            self._clock = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self._clock.add_task(stage, total=None)
            self._clock.start()
        else:
            note(f"{stage} ...")

    def _finished(self, event: dict[str, Any]) -> None:
        self.stop()
        if "error" not in event:
            note(f"[{event.get('iteration') or 1}] {event['stage']} ({event['seconds']:.1f} s){_detail(event)}")
        for warning in event.get("warnings", []):
            note(f"Warning: {warning}")

    def stop(self) -> None:
        if clock := self._clock:
            self._clock = None
            clock.stop()


def _detail(event: dict[str, Any]) -> str:
    if verdict := event.get("evaluation"):
        text = "passed" if verdict["passed"] else f"failed: {verdict['feedback']}"
    elif "attempt" in event:
        text = event["attempt"]["answer"]
    elif "sources" in event:
        text = f"{event['sources']} sources"
    else:
        text = event.get("reflection") or " | ".join(event.get("lessons_used") or event.get("lessons_learned") or [])
    return f": {shorten(one_line(text), 140)}" if text else ""
