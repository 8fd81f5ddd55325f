"""One partition's synthesis, from the outside: as a rule a runner of its own, known by name."""

import re
import socket
import time
from contextlib import suppress

from pydantic import ValidationError

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.cancellation import StepContext
from airflow_provider_cuzk.engine.host import Host, Reservation
from airflow_provider_cuzk.engine.plan import restore_partition_input
from airflow_provider_cuzk.engine.step import leading
from airflow_provider_cuzk.errors import CuzkError, LaunchError
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.partition_input import has_partition_input
from airflow_provider_cuzk.jobs.records import Plan, StepReport
from airflow_provider_cuzk.launchers.base import (
    LaunchOptions,
    MemoryLimit,
    RunnerHandle,
    short_digest,
)
from airflow_provider_cuzk.launchers.trace import Trace
from airflow_provider_cuzk.launchers.watchdog import HeartbeatWatch, LogRelay, Watchdog
from airflow_provider_cuzk.resources.cgroups import usable_threads
from airflow_provider_cuzk.resources.page_cache import return_freed_memory
from airflow_provider_cuzk.resources.usage import GrowthGauge
from airflow_provider_cuzk.runner.partition import (
    has_proof,
    has_witness,
    planned_parameters,
    reused_report,
)
from airflow_provider_cuzk.runner.protocol import Message, SynthesisSpec
from airflow_provider_cuzk.runner.synthesize import synthesize
from airflow_provider_cuzk.utils.files import require_room

_POLL_SECONDS = 0.1
_INSPECT_SECONDS = 2
_INLINE_VARIABLES = 1 << 22
"""The witness of so many takes less time than the start of a process."""


class Synthesis:
    def __init__(self, host: Host, files: PartitionFiles) -> None:
        self._host, self.files = host, files
        self._name = f"cuzk-synthesize-{files.name}-{_place(host)}"

    @classmethod
    def of_runner(cls, host: Host, name: str) -> "Synthesis | None":
        """None for a prover, and for a runner of another store."""
        match = re.fullmatch(rf"cuzk-synthesize-([0-9a-f]{{32}})-(\d+)-{_place(host)}", name)
        if not match:
            return None
        return cls(host, host.store.job(match[1]).partition(int(match[2])))

    def run(
        self,
        plan: Plan,
        context: StepContext,
        *,
        redo_before: float,
        ahead: bool,
        inline: bool = False,
    ) -> StepReport:
        """With `inline`, a small synthesis is done in this process."""
        store, files = self._host.store, self.files
        with leading(files, "synthesize", context, self.stop):
            report = self._rejoin(context) or self._make(plan, context, redo_before, ahead, inline)
            if ahead:
                store.hand_over(files.witness)
            store.push(files.report("synthesize"))
            return report

    def stop(self) -> None:
        if runner := self._host.launcher.find(self._name):
            runner.remove()
            if runner.is_running():
                raise LaunchError(f"{runner.description} could not be removed")
        self._remove_leavings()
        self._host.announce()

    def _make(
        self, plan: Plan, context: StepContext, redo_before: float, ahead: bool, inline: bool
    ) -> StepReport:
        host, files = self._host, self.files
        parameters = planned_parameters(plan, host.settings.parameter_cache)
        # In this order, because the witness goes only once the proof is there.
        if has_witness(files, redo_before) or has_proof(files, plan, parameters, redo_before):
            context.log(f"Partition {files.index} has its proof or its witness already")
            return reused_report(files, "synthesize")
        self._require_input(plan, context)
        dimensions = dimensions_of(plan.statement.proof_type)
        is_small = dimensions.variables <= _INLINE_VARIABLES
        with (
            host.reserve(sizing.for_synthesis(plan, files, ahead=ahead), context) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            require_room(files.directory, dimensions.witness_bytes, "the witness")
            spec = self._spec(reservation, redo_before)
            if inline and is_small:
                report = synthesize(spec, GrowthGauge(), None, context.log, context.check)
                return_freed_memory()
                return report
            runner = self._start(spec, reservation)
            context.log(f"Synthesizing in {runner.description}")
            return self._follow(runner, context)

    def _remove(self, runner: RunnerHandle) -> None:
        runner.remove()
        self._remove_leavings()

    def _remove_leavings(self) -> None:
        for path in self.files.outcome, self.files.heartbeat:
            path.unlink(missing_ok=True)

    def _rejoin(self, context: StepContext) -> StepReport | None:
        """Follows a runner whose task has gone. It holds that task's reservation still."""
        runner = self._host.launcher.find(self._name)
        if runner and runner.is_running():
            context.log(f"Re-attached to {runner.description}")
            try:
                return self._follow(runner, context)
            except CuzkError as error:
                context.check()
                if error.permanent or runner.is_running():
                    raise
                context.log(f"Starting anew, because {error.message}")
            finally:
                self._host.announce()
        if runner:
            runner.remove()
        self._remove_leavings()
        return None

    def _require_input(self, plan: Plan, context: StepContext) -> None:
        self._host.store.pull(self.files.vanilla)
        if not has_partition_input(self.files.vanilla):
            self._host.store.pull(self.files.job.job)
            context.log(f"Restoring {self.files.vanilla} from the stored job")
            resources = sizing.for_plan(self.files.job.job, {"kind": plan.statement.kind})
            with self._host.reserve(resources, context):
                restore_partition_input(self.files, plan)

    def _spec(self, reservation: Reservation, redo_before: float) -> SynthesisSpec:
        files = self.files
        return SynthesisSpec(
            host=socket.gethostname(),
            job=files.job.directory,
            partition=files.index,
            redo_before=redo_before,
            threads=usable_threads(),
            grant=reservation.grant,
            outcome=files.outcome,
            heartbeat=files.heartbeat,
        )

    def _start(self, spec: SynthesisSpec, reservation: Reservation) -> RunnerHandle:
        files, launcher = self.files, self._host.launcher
        launcher.grant_access(files.job.directory)
        launcher.grant_access(files.directory)
        return launcher.start(
            LaunchOptions(
                name=self._name,
                role="synthesize",
                spec=spec.model_dump_json(),
                memory=MemoryLimit(reservation.entry.private_bytes, reservation.entry.cache_bytes),
                writable=(files.directory,),
                read_only=(files.job.directory, reservation.grant.hold.parent),
            )
        )

    def _follow(self, runner: RunnerHandle, context: StepContext) -> StepReport:
        heartbeat = HeartbeatWatch(self.files.heartbeat, self._host.settings.hang_timeout)
        with Trace(self._host.store, self.files, "synthesize", "cpu") as trace:
            return self._outcome(Watchdog(runner, heartbeat, trace), context)

    def _outcome(self, watchdog: Watchdog, context: StepContext) -> StepReport:
        """It is what the runner left in its file, whatever became of its log."""
        runner = watchdog.runner
        relay, inspected_at = LogRelay(runner, context.log), time.monotonic()
        while not self.files.outcome.exists():
            had_ended = relay.has_ended
            relay.relay(_POLL_SECONDS)
            context.check()
            if relay.has_ended != had_ended or time.monotonic() - inspected_at > _INSPECT_SECONDS:
                inspected_at = time.monotonic()
                with suppress(LaunchError):  # With the engine away, the heartbeat still tells.
                    if not runner.is_running():
                        break
            try:
                watchdog.require_heartbeat()
            except LaunchError:
                self._remove(runner)
                raise
        relay.finish(context.check)
        try:
            outcome = Message()
            with suppress(FileNotFoundError, ValidationError):
                outcome = Message.model_validate_json(self.files.outcome.read_bytes())
            outcome.raise_if_failed()
            if outcome.report is None:
                raise watchdog.death()
            return outcome.report
        finally:
            self._remove(runner)


def _place(host: Host) -> str:
    return short_digest(host.launcher.home, host.settings.store)
