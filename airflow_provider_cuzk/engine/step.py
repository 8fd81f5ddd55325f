"""What synthesizing and proving a partition share: any number of tasks may want the step.

Each holds a shared lock on the step's `wanted` file. One at a time also has its `lead`: that
one starts the runner, or finds it running, and follows it. The kernel drops both locks when a
task dies, and the next in line takes over. A cancel stops the runner only if nobody is left.

A runner whose task has died may be on another host, where the next task cannot find it. So the
runners also take a lock of their own, and look once more for the output under it.
"""

import fcntl
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO, ClassVar

from airflow_provider_cuzk.engine.cancellation import StepContext
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.records import Plan, StepReport
from airflow_provider_cuzk.runner.partition import StepName, planned_parameters, reused_report

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


@dataclass
class PartitionStep(ABC):
    """One task's run of one step. What was made before the time `redo_before` is made again."""

    name: ClassVar[StepName]

    host: Host
    files: PartitionFiles
    plan: Plan
    context: StepContext
    redo_before: float
    _device: str | None = field(default=None, init=False)
    """The device that had the work last, if the step uses one."""

    def run(self) -> StepReport:
        """Rejoins a runner, reuses a stored output or makes a new one, and then pushes it."""
        with self._leading():
            report = self._rejoin() or self._reuse() or self._make()
            if not report.reused:
                self.host.activity.note_step(self.plan.statement.proof_type, report, self._device)
            self._push()
            return report

    @abstractmethod
    def _rejoin(self) -> StepReport | None:
        """Follows a runner that is at the step for a task that has gone."""

    @abstractmethod
    def _find_stored(self, parameters: ParameterSet) -> str | None:
        """Names what the store has that makes the step needless."""

    @abstractmethod
    def _make(self) -> StepReport:
        """Reserves what the step needs, and has a runner do it."""

    @abstractmethod
    def _push(self) -> None:
        """Lets other hosts have the output."""

    @abstractmethod
    def _stop(self) -> None:
        """Stops the runner's work on the step, or raises."""

    def _reuse(self) -> StepReport | None:
        parameters = planned_parameters(self.plan, self.host.settings.parameter_cache)
        if not (stored := self._find_stored(parameters)):
            return None
        log.info("Partition %d has %s", self.files.index, stored)
        return reused_report(self.files, self.name)

    @contextmanager
    def _rejoining(self) -> Iterator[None]:
        """Swallows a failure of the earlier task's runner, so that it costs this task no try."""
        try:
            yield
        except CuzkError as error:
            self.context.check()
            if error.permanent or self._is_still_at_work():
                raise
            log.info("Starting anew, because %s", error.message)
        finally:
            self.host.announce()

    def _is_still_at_work(self) -> bool:
        """Whether a runner that has failed us would be in the way of another."""
        return False

    @contextmanager
    def _leading(self) -> Iterator[None]:
        """Holds the step's `wanted` and `lead` locks, waiting for any task that leads already.

        After a cancel the block always raises that, never a success or the runner's death.
        """
        files, context = self.files, self.context
        with _open(files, self.name, "wanted") as wanted, _open(files, self.name, "lead") as lead:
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
                    self._withdraw(wanted)
                if not interrupted:
                    context.check()
                raise
        context.check()

    def _withdraw(self, wanted: BinaryIO) -> None:
        """Gives up wanting the step, and stops its runner if no other task wants it."""
        # Let go first: of two that leave together, one then sees that it is the last.
        fcntl.flock(wanted, fcntl.LOCK_UN)
        if not _try(wanted, fcntl.LOCK_EX):
            log.info("The work runs on, because another task wants it")
            return
        try:
            self._stop()
        except (CuzkError, OSError) as error:
            log.info("The work is not stopped yet: %s", error)
        else:
            log.info("The work is stopped")


@contextmanager
def unless_wanted(files: PartitionFiles, step: StepName) -> Iterator[bool]:
    """Yields whether no task wants the step. If so, none can come to want it during the block."""
    with _open(files, step, "wanted") as wanted:
        yield _try(wanted, fcntl.LOCK_EX)


def _open(files: PartitionFiles, step: StepName, role: str) -> BinaryIO:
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
