"""Running a program with limits on time and output, and leaving nothing of it behind."""

import atexit
import os
import selectors
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import ConfigError

MAX_OUTPUT_BYTES = 1_000_000
_running: dict[int, bytes] = {}


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    """Standard output and standard error, interleaved."""
    stopped_for: str = ""
    """The limit that ended it, as the end of a sentence."""


def check_setup(name: str, timeout: object) -> None:
    if os.name != "posix":
        raise ConfigError(f"{name} needs Linux or macOS. On Windows, use WSL.")
    if not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
        raise ConfigError(f"timeout must be a number of seconds above 0, not {timeout!r}.")


def run(argv: Sequence[str], stdin: str, timeout: float, env: Mapping[str, str], cwd: str | None = None) -> Finished:
    mark = f"REFLEXION_RUN_{uuid.uuid4().hex}"
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        with subprocess.Popen(
            argv,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env={**env, mark: "1"},
            start_new_session=True,
        ) as process:
            try:
                _running[process.pid] = mark.encode()
                output, stopped_for = _watch(process, timeout)
            finally:
                _kill_all(process.pid, mark.encode())
                _running.pop(process.pid, None)
    return Finished(process.returncode, output.decode(errors="replace"), stopped_for)


@atexit.register
def kill_running() -> None:
    """Ctrl-C reaches neither a program in a session of its own nor the thread that watches it."""
    for group, mark in list(_running.items()):
        _kill_all(group, mark)


def _watch(process: "subprocess.Popen[bytes]", timeout: float) -> tuple[bytes, str]:
    """Read until the program exits. The end of its output is no sign of that: a child may hold the pipe open."""
    assert process.stdout is not None
    output, deadline = bytearray(), time.monotonic() + timeout
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            has_exited = process.poll() is not None
            chunk = os.read(process.stdout.fileno(), 65536) if selector.select(0 if has_exited else 0.05) else b""
            output += chunk
            if len(output) > MAX_OUTPUT_BYTES:
                return bytes(output), f"printed more than {MAX_OUTPUT_BYTES:,} bytes"
            if not chunk and has_exited:
                return bytes(output), ""
            if not chunk:
                time.sleep(0.002)
    return bytes(output), f"did not finish within {timeout:g} s"


def _kill_all(group: int, mark: bytes) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    # A child can leave the process group. On Linux its environment still gives it away.
    for environment in Path("/proc").glob("[0-9]*/"):
        with suppress(OSError):
            if mark in (environment / "environ").read_bytes():
                os.kill(int(environment.name), signal.SIGKILL)
