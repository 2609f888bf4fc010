"""Logic written once for sync and async callers.

A piece of work is a generator. Where it would wait, it yields a `Call` and is sent the result, or has the error thrown
in. `run_sync` and `run_async` are the two drivers.
"""

import asyncio
import contextvars
import inspect
import random
import threading
import time
from collections.abc import Awaitable, Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

T = TypeVar("T")
_LOOP_THREAD = "reflexion-loop"
_holds_up_loop = contextvars.ContextVar("reflexion_holds_up_loop", default=False)
"""Async code on the shared loop has made a sync call to us, so that loop can run nothing until we return."""


@dataclass(frozen=True)
class Call:
    """Something to wait for, in a blocking form, an async form, or both."""

    blocking: Callable[[], Any] | None = None
    awaitable: Callable[[], Awaitable[Any]] | None = None
    timeout: float | None = None


Steps = Generator[Call, Any, T]


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Call:
    """A call to a function that may be sync or async."""
    bound = partial(function, *args, **kwargs)
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    return Call(awaitable=bound) if is_async else Call(blocking=bound)


def invoke(runnable: Any, *args: Any, **kwargs: Any) -> Call:
    """A call to `invoke`, or to `ainvoke` where the object has a real one."""
    native = inspect.iscoroutinefunction(getattr(runnable, "ainvoke", None))
    return Call(
        partial(runnable.invoke, *args, **kwargs), partial(runnable.ainvoke, *args, **kwargs) if native else None
    )


def together(work: Sequence[Steps[Any]]) -> Call:
    """Run all at once and give their results in order. If some raise, the first in order wins."""

    def blocking() -> list[Any]:
        futures = [_in_thread(partial(run_sync, steps)) for steps in work]
        for future in futures:
            future.exception()
        return [future.result() for future in futures]

    async def awaitable() -> list[Any]:
        results = await asyncio.gather(*map(run_async, work), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results

    return Call(blocking, awaitable)


def retrying(
    attempt: Callable[[], Steps[T]],
    retries: int,
    is_transient: Callable[[Exception], bool],
    asked_pause: Callable[[Exception], float | None] = lambda error: None,
) -> Steps[T]:
    """Try again after a transient error, waiting as long as it asks, or else twice as long each time."""
    for tried in range(retries):
        try:
            return (yield from attempt())
        except Exception as error:
            if not is_transient(error):
                raise
            asked = asked_pause(error)
        pause = min(0.5 * 2**tried, 8) * random.uniform(0.8, 1.2) if asked is None else asked
        yield Call(partial(time.sleep, pause), partial(asyncio.sleep, pause))
    return (yield from attempt())


def only(request: Call) -> Steps[Any]:
    return (yield request)


def run_sync(steps: Steps[T]) -> T:
    resume: Callable[[], Call] = partial(next, steps)
    token = _holds_up_loop.set(_holds_up_loop.get() or threading.current_thread().name == _LOOP_THREAD)
    try:
        while True:
            request = resume()
            try:
                resume = partial(steps.send, _wait(request))
            except Exception as error:
                resume = partial(steps.throw, error)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        steps.close()
        _holds_up_loop.reset(token)


async def run_async(steps: Steps[T]) -> T:
    resume: Callable[[], Call] = partial(next, steps)
    try:
        while True:
            request = resume()
            try:
                resume = partial(steps.send, await _await(request))
            except Exception as error:
                resume = partial(steps.throw, error)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        steps.close()


def _wait(request: Call) -> Any:
    if request.blocking is not None:
        timed = request.timeout is not None
        result = _in_thread(request.blocking).result(request.timeout) if timed else request.blocking()
        if not inspect.isawaitable(result):
            return result
        request = Call(awaitable=lambda: result, timeout=request.timeout)
    if _holds_up_loop.get():
        return _in_thread(lambda: asyncio.run(_await(request))).result()
    future = asyncio.run_coroutine_threadsafe(_await(request), _shared_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # Ctrl-C should stop the work too.


async def _await(request: Call) -> Any:
    async with asyncio.timeout(request.timeout):
        if request.awaitable is not None:
            return await request.awaitable()
        assert request.blocking is not None
        result = await asyncio.wrap_future(_in_thread(request.blocking))
        return await result if inspect.isawaitable(result) else result


def _in_thread(function: Callable[[], Any]) -> Future[Any]:
    """A daemon thread, not a pool: a call that hangs must neither starve others nor keep the process alive."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # A future refuses to carry this one.
            future.set_exception(RuntimeError(f"The call raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


_loop_lock = threading.Lock()


def _shared_loop() -> asyncio.AbstractEventLoop:
    """One loop serves all sync callers, because an async client's connections belong to the loop that opened them."""
    with _loop_lock:
        return _start_loop()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop
