"""The `reflexion` command. Each subcommand imports the library only when it runs, so that `--help` is quick."""

import os
import sys

import typer

from ..core.errors import ConfigError, ReflexionError, StoreError, describe
from . import examples, lessons, many, runs, serve, single
from .terminal import note, showing_notices

app = typer.Typer(
    help="Reflexion: research with real citations, retries against a verifier, and lessons that last.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(single.ask)
app.command()(single.solve)
app.command("eval")(many.evaluate)
app.command()(many.batch)
app.command()(serve.mcp)
app.command()(examples.feedback)
app.command()(examples.forget)
app.add_typer(lessons.app, name="lessons")
app.add_typer(examples.app, name="examples")
app.add_typer(runs.app, name="runs")
app.add_typer(runs.namespaces_app, name="namespaces")


def main(args: list[str] | None = None) -> None:
    """Exit with 0 for success, 1 for no good answer, 2 for misuse, 3 for a failed run, 4 for the memory, 130 for Ctrl-C."""
    try:
        with showing_notices():
            app(args, prog_name="reflexion")
    except SystemExit as ending:
        if ending.code == 130 and args is None:
            _leave_at_once()
        raise
    except ReflexionError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError) else 4 if isinstance(error, StoreError) else 3)
    except OSError as error:
        note(f"Error: {describe(error)}")
        sys.exit(3)


def _leave_at_once() -> None:
    """Threads may still be inside native code, which aborts if Python shuts down under it. Every result is on disk."""
    from ..evaluators.process import kill_running

    kill_running()
    sys.stdout.flush()
    os._exit(130)
