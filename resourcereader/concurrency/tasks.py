"""Running things side by side."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


@asynccontextmanager
async def running(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Runs the jobs for as long as the block does. The first failure ends all, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__


async def run_together(*jobs: Coroutine[Any, Any, object]) -> None:
    """Runs until cancelled, or until one job fails."""
    async with running(*jobs):
        await asyncio.Event().wait()


async def to_the_end(job: Coroutine[Any, Any, T]) -> T:
    """A cancellation takes effect only once the job has ended."""
    task = asyncio.ensure_future(job)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but work that hangs cannot keep the process from exiting."""
    return await asyncio.wrap_future(start_thread(work))


def start_thread(work: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
