"""Lets any number of tasks want one step of one partition, and have it done once.

Each holds a shared lock on the step's `wanted` file. One at a time also has its `lead`: that
one starts the runner, or finds it running, and follows it. The kernel drops both locks when a
task dies, and the next in line takes over. A cancel stops the runner only if nobody is left.
"""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from airflow_provider_cuzk.engine.cancellation import StepContext
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.runner.partition import PartitionStep

_POLL_SECONDS = 0.05


@contextmanager
def leading(
    files: PartitionFiles, step: PartitionStep, context: StepContext, stop: Callable[[], None]
) -> Iterator[None]:
    """After a cancel the block always raises that, never a success or the runner's death."""
    with _open(files, step, "wanted") as wanted, _open(files, step, "lead") as lead:
        _take(wanted, fcntl.LOCK_SH, context)
        try:
            if not _try(lead, fcntl.LOCK_EX):
                context.waiting(
                    f"Waiting for another task that has partition {files.index} in hand"
                )
                _take(lead, fcntl.LOCK_EX, context)
            yield
        except BaseException as error:
            interrupted = not isinstance(error, Exception)  # By a timeout or Ctrl-C.
            if interrupted or context.cancellation.ends_work:
                _withdraw(wanted, stop, context)
            if not interrupted:
                context.check()
            raise
    context.check()


@contextmanager
def unless_wanted(files: PartitionFiles, step: PartitionStep) -> Iterator[bool]:
    """Whether no task wants the step. If so, none can come to want it during the block."""
    with _open(files, step, "wanted") as wanted:
        yield _try(wanted, fcntl.LOCK_EX)


def _withdraw(wanted: BinaryIO, stop: Callable[[], None], context: StepContext) -> None:
    # Let go first: of two that leave together, one then sees that it is the last.
    fcntl.flock(wanted, fcntl.LOCK_UN)
    if not _try(wanted, fcntl.LOCK_EX):
        context.log("The work runs on, because another task wants it")
        return
    try:
        stop()
    except (CuzkError, OSError) as error:
        context.log(f"The work is not stopped yet: {error}")
    else:
        context.log("The work is stopped")


def _open(files: PartitionFiles, step: PartitionStep, role: str) -> BinaryIO:
    # For reading and writing: NFS wants the one for a shared lock, the other for an exclusive one.
    return (files.directory / f".{step}.{role}").open("a+b")


def _try(file: BinaryIO, mode: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, mode | fcntl.LOCK_NB)
        return True
    return False


def _take(file: BinaryIO, mode: int, context: StepContext) -> None:
    while not _try(file, mode):
        context.check()
        time.sleep(_POLL_SECONDS)
