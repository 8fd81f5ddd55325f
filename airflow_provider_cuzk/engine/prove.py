"""The prove step, from its task's side: handed to a device's prover, or found there."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.derived_keys import with_derived_key
from airflow_provider_cuzk.engine.prover_client import ResidentProver
from airflow_provider_cuzk.engine.step import PartitionStep
from airflow_provider_cuzk.errors import (
    CuzkError,
    DeviceFaultError,
    HungError,
    InvalidProofError,
    LaunchError,
    UnusableDeviceError,
)
from airflow_provider_cuzk.filecoin.circuits import circuit_path
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.launchers.trace import Trace
from airflow_provider_cuzk.resources.budget import ResourceRequest
from airflow_provider_cuzk.runner.partition import has_proof
from airflow_provider_cuzk.runner.protocol import AttachRequest, CancelRequest, ProveRequest
from airflow_provider_cuzk.utils.files import require_room

log = logging.getLogger(__name__)


@dataclass
class Proving(PartitionStep):
    """One task's run of the prove step for one partition."""

    name = "prove"

    provers: Mapping[str, ResidentProver]

    def _rejoin(self) -> StepReport | None:
        request = AttachRequest(job=self.files.job.directory, partition=self.files.index)
        for device in self._busy_devices():
            self._device = device
            with self._rejoining(), self._noting_faults(device), self._trace(device) as trace:
                if outcome := self.provers[device].attach(request, self.context, trace):
                    self.host.health.note_good_proof(device)
                    return outcome.report
        return None

    def _find_stored(self, parameters: ParameterSet) -> str | None:
        if has_proof(self.files, self.plan, parameters, self.redo_before):
            return "a stored proof that verifies"
        return None

    def _make(self) -> StepReport:
        self.host.store.pull(self.files.witness)
        return with_derived_key(
            self.host, self.plan.statement.proof_type, self.context, self._prove
        )

    def _prove(self, derived: Path | None) -> StepReport:
        """Proves the partition, and moves to the next device if one gets it wrong.

        The move costs none of the task's tries.
        """
        resources = sizing.for_proof(self.host, self.plan, self.files, derived)
        while True:
            try:
                return self._prove_on_one(resources, derived)
            except (InvalidProofError, DeviceFaultError) as error:
                passed_over = {self._device, *self.host.health.out_of_use()}
                others = {k: n for k, n in resources.pipelines.items() if k not in passed_over}
                if not others:
                    raise
                log.info("Moving to another device, because %s", error.message)
                resources = replace(resources, pipelines=others)

    def _push(self) -> None:
        store = self.host.store
        store.push(*self.files.products)
        if store.is_working_copy:  # The prover has removed only this host's copy of the witness.
            with suppress(CuzkError):  # It expires in any case.
                store.remove(self.files.witness)

    def _stop(self) -> None:
        """Cancels the proof, and kills its prover if it runs on and has no other work.

        The kill is needed because not all stages can be interrupted.
        """
        request = CancelRequest(job=self.files.job.directory, partition=self.files.index)
        for device in self._busy_devices():
            self.provers[device].cancel(request)
        for device, is_shared in self._busy_devices().items():
            if is_shared:
                raise LaunchError(f"the prover of {device} drops it when its present stage ends")
            self.provers[device].kill()
        self.host.announce()

    def _trace(self, device: str) -> Trace:
        return Trace(self.host.store, self.files, "prove", device)

    def _busy_devices(self) -> dict[str, bool]:
        """The devices with a reservation for this partition, and whether each has others too."""
        granted, ours = self.host.ledger.review().granted, str(self.files.directory)
        return {
            device: any(each.device == device and each.partition != ours for each in granted)
            for device in self.provers
            if any(each.device == device and each.partition == ours for each in granted)
        }

    def _watch_provers(self) -> Callable[[], None]:
        """Returns a function that kills any hung prover.

        One that hangs after its tasks have gone would keep their reservations for ever.
        """
        watchdogs = {device: prover.watchdog() for device, prover in self.provers.items()}

        def kill_the_hung() -> None:
            for device, watchdog in watchdogs.items():
                if error := watchdog.kill_if_hung():
                    log.info(error.message)
                    self.host.health.note_failure(device, error.message)

        return kill_the_hung

    def _prove_on_one(self, resources: ResourceRequest, derived: Path | None) -> StepReport:
        host, files, proof_type = self.host, self.files, self.plan.statement.proof_type
        with (
            host.reserve(resources, self.context, self._watch_provers()) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            require_room(files.directory, 0, "the proof")
            if not circuit_path(proof_type, host.settings.circuits).exists():
                size = dimensions_of(proof_type).circuit_bytes
                require_room(host.settings.circuits, size, "the compiled circuit")
            host.launcher.grant_access(files.job.directory)
            host.launcher.grant_access(files.directory)
            request = ProveRequest(
                job=files.job.directory,
                partition=files.index,
                redo_before=self.redo_before,
                grant=reservation.grant,
                derived_key=derived,
            )
            device = self._device = str(reservation.entry.device)
            self.context.on_stage("load")
            with self._noting_faults(device), self._trace(device) as trace:
                report = self.provers[device].ask(request, self.context, trace).report
        assert report
        if not report.reused:
            host.health.note_good_proof(device)
        return report

    @contextmanager
    def _noting_faults(self, device: str) -> Iterator[None]:
        """Records a failure of the block in the device's health, and lets it pass on."""
        try:
            yield
        except HungError as error:
            self.host.health.note_failure(device, error.message)
            raise
        except UnusableDeviceError as error:
            self.host.health.mark_faulty(device, error.message)
            self.host.warn(f"{device} is now out of use: {error.message}")
            raise
        except (InvalidProofError, DeviceFaultError) as error:
            state = self.host.health.note_bad_proof(device, self.files.job.id, error.message)
            if state.status == "faulty":
                self.host.warn(f"{device} has failed several different jobs, and is out of use")
            raise
