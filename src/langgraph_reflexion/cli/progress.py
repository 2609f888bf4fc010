"""Live progress of one run."""

from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..core.text import one_line, shorten
from ..graph.tracing import Tracer
from ..models.streaming import AnswerWords
from .terminal import note, plain


class LiveProgress(Tracer):
    """A line for each stage and each revision as it is written. A terminal also gets a clock."""

    def __init__(self) -> None:
        super().__init__()
        self._clock: Live | None = None
        self._words: AnswerWords | None = None
        self._written = Text(style="dim")

    def _started(self, stage: str) -> None:
        self._words, self._written = AnswerWords(self._write) if stage == "revise" else None, Text(style="dim")
        if (console := Console(stderr=True)).is_terminal:
            columns = SpinnerColumn(), TextColumn(stage), TimeElapsedColumn()
            (clock := Progress(*columns, console=console)).add_task(stage, total=None)
            self._clock = Live(Group(clock, self._written), console=console, transient=True, redirect_stdout=False)
            self._clock.start()
        else:
            note(f"{stage} ...")

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        if self._words:
            self._words.on_chat_model_start()

    def on_llm_new_token(self, token: Any, **kwargs: Any) -> None:
        if self._words:
            self._words.on_llm_new_token(token, **kwargs)

    def _write(self, text: str) -> None:
        self._written.append(plain(text))
        if not self._clock:
            note(text, end="")

    def _finished(self, event: dict[str, Any]) -> None:
        if is_shown := self._written and not self._clock:
            note("")
        self.stop()
        if "error" not in event:
            detail = "" if is_shown else _detail(event)
            note(f"[{event.get('iteration') or 1}] {event['stage']} ({event['seconds']:.1f} s){detail}")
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
