"""Running an answer's code against tests, in a process of its own."""

import ast
import json
import re
import shutil
import sys
import tempfile
import textwrap
import uuid
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import ConfigError, check_count
from ..core.records import VerificationResult
from ..models.parse import code_blocks
from . import process

_HARNESS = Path(__file__).with_name("_harness.py")
_DEFINITION = re.compile(r"^(?:def |async def |class |import |from \S+ import |@\w)", re.MULTILINE)
_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class PythonTests:
    """Passes code that passes `tests`: Python source with top-level asserts, or whatever pytest collects.

    The tests see the code's names directly, and as the module `solution`. `sandbox=None` uses bubblewrap where it
    works, and `True` insists on it. docs/limits.md says what is isolated.
    """

    def __init__(
        self, tests: str, *, timeout: float = 10.0, memory_mb: int = 1024, sandbox: bool | None = None
    ) -> None:
        process.check_setup("PythonTests", timeout)
        check_count("memory_mb", memory_mb)
        try:
            tree = _parse(tests)
        except (SyntaxError, ValueError, TypeError) as error:
            raise ConfigError(f"The tests must be Python source: {error}.") from error
        if not any(isinstance(node, ast.Assert | ast.Call | ast.Raise) for node in ast.walk(tree)):
            raise ConfigError(
                "The tests check nothing. Pass their source, not a file name: asserts or test_* functions."
            )
        self.sandboxed = sandbox is not False and _bubblewrap_works()
        """Whether the code runs under bubblewrap."""
        if sandbox and not self.sandboxed:
            raise ConfigError("sandbox=True needs bubblewrap (`bwrap`), which is missing or cannot run here.")
        self._job, self._timeout = (
            {"tests": tests, "memory_mb": memory_mb, "seconds": timeout, "path": _pytest_home()},
            timeout,
        )

    def __call__(self, answer: str) -> VerificationResult:
        job = {**self._job, "code": extract_code(answer), "mark": uuid.uuid4().hex}
        with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=True) as scratch:
            argv = [*(_bubblewrap(scratch) if self.sandboxed else []), *_python(_HARNESS.read_text("utf-8"))]
            environment = {**_ENVIRONMENT, "HOME": scratch, "TMPDIR": scratch}
            done = process.run(argv, json.dumps(job), self._timeout, environment, scratch)
        events = [json.loads(line) for line in re.findall(rf"{job['mark']}(.*)\n", done.output)]
        if done.stopped_for or not events or "failures" not in events[-1]:
            ending = done.stopped_for or f"exited (status {done.status}) before the tests finished"
            running = f" It was running: {events[-1]['running']}" if events and "running" in events[-1] else ""
            return VerificationResult(False, f"The code {ending}.{running}", 0.0, "error")
        passed, failures = events[-1]["passed"], events[-1]["failures"]
        if not passed and not failures:
            raise ConfigError("No test ran. Use top-level asserts, test_* functions or test classes.")
        heading = [f"{len(failures)} of {passed + len(failures)} tests failed."] if passed + len(failures) > 1 else []
        feedback = "\n".join([*heading, *failures]) if failures else ""
        return VerificationResult(not failures, feedback, passed / (passed + len(failures)), "error")


def extract_code(reply: str) -> str:
    """The Python in a reply: its blocks that define something, or else the text without the prose around it."""
    if _is_python(reply):
        return reply
    blocks = [
        textwrap.dedent(code) for language, code in code_blocks(reply) if language.startswith("py") or not language
    ]
    if blocks:
        return "\n".join(_without_usage(list(filter(_is_python, blocks))) or blocks[:1])
    code = reply[match.start() :] if (match := _DEFINITION.search(reply)) else reply
    ends = [len(code), *reversed([gap.start() for gap in re.finditer(r"\n\n(?=[A-Z])", code)][:20])]
    return next((code[:end] for end in ends if _is_python(code[:end])), code)


def _without_usage(blocks: list[str]) -> list[str]:
    """The blocks that define something, and the set-up before them. A later one that runs or tests them only uses them."""
    kept: list[str] = []
    waiting: list[str] = []
    defined: set[str] = set()
    for block in blocks:
        body = _parse(block).body
        own = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
        imported = {alias.name for node in body if isinstance(node, ast.ImportFrom) for alias in node.names}
        if defined and (defined & imported or (own and all(name.lower().startswith(("test", "main")) for name in own))):
            continue
        if own:
            kept, waiting, defined = [*kept, *waiting, block], [], defined | own
        elif all(isinstance(node, ast.Import | ast.ImportFrom | ast.Assign) for node in body):
            waiting.append(block)
    return kept or waiting or blocks[:1]


def _pytest_home() -> list[str]:
    """The folder that holds it, which an isolated Python may not search."""
    spec = find_spec("pytest")
    return [str(Path(spec.origin).parents[1])] if spec and spec.origin else []


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _is_python(source: str) -> bool:
    try:
        _parse(source)
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return False
    return True


def _python(source: str) -> list[str]:
    return [sys.executable, "-I", "-B", "-X", "utf8", "-c", source]


def _bubblewrap(scratch: str) -> list[str]:
    """No network, no other processes, and of the disk only the system, Python and the scratch folder."""
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    system = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
    for path in dict.fromkeys(
        [*system, *_pytest_home(), sys.base_prefix, sys.prefix, str(Path(sys.executable).resolve().parents[1])]
    ):
        argv += ["--ro-bind-try", path, path] if path != "/" else []
    return [*argv, "--bind", scratch, scratch, "--chdir", scratch]


@cache
def _bubblewrap_works() -> bool:
    if shutil.which("bwrap") is None:
        return False
    with tempfile.TemporaryDirectory(prefix="reflexion-") as scratch:
        return process.run([*_bubblewrap(scratch), *_python("pass")], "", 20, _ENVIRONMENT).status == 0
