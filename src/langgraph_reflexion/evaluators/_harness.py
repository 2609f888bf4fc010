"""The program that `PythonTests` starts. It reads a job from standard input, and uses the standard library only."""

import ast
import ctypes
import inspect
import json
import os
import reprlib
import resource
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 120
_brief.maxlist = _brief.maxtuple = _brief.maxdict = _brief.maxset = 20


class Run(ast.NodeTransformer):
    """Runs the tests, with each `assert` rewritten to remember the values that it looked at."""

    def __init__(self, report: Callable[..., None]) -> None:
        self.report, self.passed, self.asserts = report, 0, 0
        self.failures: list[str] = []
        self.seen: dict[int, list[tuple[str, Any]]] = {}
        self.sources: list[str] = []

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

    def attempt(self, label: str, action: Callable[[], object], is_test: bool) -> bool:
        """A statement that is not a test by name counts as one if it reaches an assert, or fails."""
        self.report(running=label[:200])
        asserts = self.asserts
        try:
            if inspect.iscoroutine(result := action()):
                import asyncio

                asyncio.run(result)
        except BaseException as error:
            text = str(error)[:500]
            if isinstance(error, AssertionError) and text.startswith("assert "):
                self.failures.append(text if label.startswith("assert ") else f"{label[:200]}: {text}")
            else:
                self.failures.append(f"{label[:200]} raised {type(error).__name__}: {text}".rstrip(": "))
            return False
        self.passed += is_test or self.asserts > asserts
        return True

    def run(self, code: str, tests: str) -> None:
        solution = sys.modules["solution"] = types.ModuleType("solution")
        if not self.attempt(
            "Loading the code", lambda: exec(compile(code, "solution.py", "exec"), vars(solution)), False
        ):
            return
        names = {**vars(solution), "__name__": "tests", "_run_": self}
        for statement in ast.parse(tests).body:
            if getattr(statement, "module", "") == "__future__":
                continue
            label = ast.unparse(statement).split("\n")[0]
            module = ast.fix_missing_locations(self.visit(ast.Module([statement], [])))
            self.attempt(label, partial(exec, compile(module, "tests.py", "exec"), names), False)
        for label, test in list(_named_tests(names)):
            self.attempt(label, test, True)


def _call(method: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name("_run_", ast.Load()), method, ast.Load()), list(args), [])


def _named_tests(names: dict[str, Any]) -> Iterator[tuple[str, Callable[[], object]]]:
    for name, value in names.items():
        if getattr(value, "__module__", None) != "tests":
            continue
        if inspect.isclass(value) and (name.startswith("Test") or hasattr(value, "debug")):
            yield from ((f"{name}.{m}", partial(_run_method, value, m)) for m in dir(value) if m.startswith("test"))
        elif name.startswith("test") and callable(value):
            yield name, value


def _run_method(owner: Any, method: str) -> object:
    if not hasattr(owner, "debug"):
        return getattr(owner(), method)()
    owner.setUpClass()
    return owner(method).debug()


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
