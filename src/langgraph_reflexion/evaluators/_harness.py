"""The program that `PythonTests` starts. It reads a job from standard input, and imports nothing of ours."""

import ast
import ctypes
import inspect
import json
import os
import reprlib
import resource
import signal
import sys
import traceback
import types
import unittest
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 120
_brief.maxlist = _brief.maxtuple = _brief.maxdict = _brief.maxset = 20


class Run(ast.NodeTransformer):
    """Runs the tests' own statements, each `assert` rewritten to remember its values. It is then pytest's plugin."""

    def __init__(self, report: Callable[..., None]) -> None:
        self.report, self.passed, self.asserts = report, 0, 0
        self.failures: list[str] = []
        self.seen: dict[int, list[tuple[str, Any]]] = {}
        self.sources: list[str] = []
        self.called: set[str] = set()

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        number = len(self.sources)
        self.sources.append(ast.unparse(node.test))

        def watched(part: ast.expr) -> ast.expr:
            with suppress(ValueError, TypeError):
                ast.literal_eval(part)
                return part
            return _call("watch", ast.Constant(number), ast.Constant(ast.unparse(part)), part)

        test = node.test
        if isinstance(test, ast.Compare):
            test = ast.Compare(watched(test.left), test.ops, [watched(part) for part in test.comparators])
        elif isinstance(test, ast.UnaryOp):
            test = ast.UnaryOp(test.op, watched(test.operand))
        else:
            test = watched(test)
        message = _call("explain", ast.Constant(number), node.msg or ast.Constant(""))
        return [
            ast.copy_location(new, node)
            for new in (ast.Expr(_call("begin", ast.Constant(number))), ast.Assert(test, message))
        ]

    def begin(self, number: int) -> None:
        self.asserts += 1
        self.seen[number] = []

    def watch(self, number: int, source: str, value: Any) -> Any:
        self.seen.setdefault(number, []).append((source, value))
        return value

    def explain(self, number: int, message: object) -> str:
        values = [f"{source} gave {_brief.repr(value)}" for source, value in self.seen.get(number, [])]
        return "; ".join(filter(None, [f"assert {self.sources[number]} failed", *values, str(message)]))

    def fail(self, label: str, error: BaseException) -> None:
        text = str(error)[:500]
        if isinstance(error, AssertionError) and text.startswith("assert "):
            self.failures.append(text if label.startswith("assert ") else f"{label[:200]}: {text}")
        else:
            self.failures.append(f"{label[:200]} raised {type(error).__name__}: {text}".rstrip(": "))

    def attempt(self, label: str, action: Callable[[], object], checks: bool = False) -> bool:
        """A statement counts as a test if it reaches an assert, `checks` in some other way, or fails."""
        self.report(running=label[:200])
        asserts = self.asserts
        try:
            action()
        except BaseException as error:
            is_own_exit = isinstance(error, SystemExit) and not error.code
            if not (is_own_exit and traceback.extract_tb(error.__traceback__)[-1].filename == "tests.py"):
                self.fail(label, error)
                return False
        self.passed += checks or self.asserts > asserts
        return True

    def run(self, code: str, tests: str) -> None:
        solution = sys.modules["solution"] = types.ModuleType("solution")
        if not self.attempt("Loading the code", lambda: exec(compile(code, "solution.py", "exec"), vars(solution))):
            return
        Path("tests.py").write_text(tests)
        names = vars(sys.modules.setdefault("tests", types.ModuleType("tests")))
        names.update(vars(solution), __name__="tests", __file__=str(Path("tests.py").resolve()), _run_=self)
        unittest.main = _no_runner  # type: ignore[assignment]
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        if needs_pytest := "pytest" in tests or any(
            isinstance(node, definitions) for node in ast.walk(ast.parse(tests))
        ):
            import pytest

            self.run_pytest, pytest.main = pytest.main, _no_runner
        if "doctest" in tests:
            import doctest

            doctest.testmod = partial(self.doctests, doctest.testmod)
        for outer in ast.parse(tests).body:
            is_guard = isinstance(outer, ast.If) and "'__main__'" in ast.unparse(outer.test)
            for statement in outer.body if isinstance(outer, ast.If) and is_guard else [outer]:
                if getattr(statement, "module", "") != "__future__":
                    called = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
                    self.called |= set() if isinstance(statement, definitions) else set(map(ast.unparse, called))
                    label = ast.unparse(statement).split("\n")[0]
                    module = ast.fix_missing_locations(self.visit(ast.Module([statement], [])))
                    self.attempt(label, partial(exec, compile(module, "tests.py", "exec"), names), _checks(statement))
        if needs_pytest:
            self.collect()

    def doctests(self, testmod: Callable[..., Any], m: object = None, **settings: Any) -> Any:
        """By itself, `testmod()` would look in this program, and only print what fails."""
        results = [
            testmod(module, **settings) for module in ([m] if m else map(sys.modules.get, ("solution", "tests")))
        ]
        if failed := sum(result.failed for result in results):
            raise AssertionError(f"{failed} example(s) gave another result")
        self.passed += sum(result.attempted for result in results)
        return results[-1]

    def collect(self) -> None:
        """pytest finds the module already imported, and so runs none of its statements again."""
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        flags = f"-sqq --tb=no --assert=plain -p no:cacheprovider -c {os.devnull} --rootdir . --noconftest tests.py"
        if (status := self.run_pytest(flags.split(), [self])) not in (0, 1, 5) and not self.failures:
            self.failures.append(f"pytest stopped with status {int(status)} before the tests finished.")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """The answer's own `test_*` functions prove nothing, and one that the file has called itself has had its turn."""
        items[:] = [item for item in items if item.name not in self.called]
        items[:] = [item for item in items if (item.cls or item.function).__module__ != "solution"]

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            self.fail("Collecting the tests", call.excinfo.value)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.fail("pytest", excinfo.value)

    def pytest_runtest_setup(self, item: Any) -> None:
        self.report(running=_label(item))

    def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
        if inspect.iscoroutinefunction(test := pyfuncitem.obj):
            import asyncio

            pyfuncitem.obj = lambda **arguments: asyncio.run(test(**arguments))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            said = crash.message if crash else getattr(report.longrepr, "errorstring", report.longrepr)
            self.failures.append(f"{_label(report)}: {str(said).removeprefix('AssertionError: ')[:500]}")
        self.passed += report.passed and report.when == "call"


def _call(method: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name("_run_", ast.Load()), method, ast.Load()), list(args), [])


def _checks(statement: ast.stmt) -> bool:
    """Such as `if wrong: raise`, `with pytest.raises(...)` or `np.testing.assert_equal(...)`."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Call) and "assert" in ast.unparse(statement.value.func)
    return isinstance(statement, ast.If | ast.With | ast.Try | ast.For)


def _label(test: Any) -> str:
    return ".".join(test.nodeid.split("::")[1:])[:200]


def _no_runner(*args: object, **kwargs: object) -> int:
    """A file may start a runner itself. Its tests are collected once it has ended."""
    return 0


def _has_live_children() -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG) != (0, 0):
            pass
        return True
    return False


def main() -> None:
    job, channel, me, dumps = json.load(sys.stdin), os.dup(1), os.getpid(), json.dumps
    for limit, value in (
        (resource.RLIMIT_AS, job["memory_mb"] << 20),
        (resource.RLIMIT_FSIZE, 64 << 20),
        (resource.RLIMIT_CPU, int(job["seconds"]) + 2),  # Ends a loop even if the parent is killed first.
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):
            resource.setrlimit(limit, (value, value))
    with suppress(AttributeError):  # Linux only: adopt orphaned grandchildren, so that they count as ours.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    signal.alarm(int(job["seconds"]) + 2)  # And this ends a sleep.
    sys.path += job["path"]

    def report(**event: object) -> None:
        if os.getpid() == me:
            os.write(channel, f"\n{job['mark']}{dumps(event)}\n".encode())

    run = Run(report)
    run.run(job["code"], job["tests"])
    if _has_live_children():
        run.failures.append("The code left a child process running.")
    report(passed=run.passed, failures=run.failures)
    os._exit(0)  # A thread that the code left behind must not hold up the exit.


if __name__ == "__main__":
    main()
