"""The four steps, each admitted and started. Operators and the command both come here."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.assemble import DamagedProofsError, assemble
from airflow_provider_cuzk.engine.cancellation import Cancellation, StepContext
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.engine.plan import make_plan
from airflow_provider_cuzk.engine.prove import Proving
from airflow_provider_cuzk.engine.prover_client import ResidentProver
from airflow_provider_cuzk.engine.reading import admitted_input, admitted_job
from airflow_provider_cuzk.engine.synthesize import Synthesis
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.circuits import circuit_path
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.jobs.files import JobFiles, PartitionFiles
from airflow_provider_cuzk.jobs.inputs.parse import Flags
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.records import Plan, Result, StepReport
from airflow_provider_cuzk.launchers.process import ProcessLauncher
from airflow_provider_cuzk.resources.budget import ResourceRequest
from airflow_provider_cuzk.resources.cgroups import usable_threads
from airflow_provider_cuzk.resources.usage import GrowthGauge
from airflow_provider_cuzk.runner.protocol import PreloadRequest
from airflow_provider_cuzk.runner.reports import Measurement
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.storage.expiry import record_expiry
from airflow_provider_cuzk.utils.files import atomic_write
from airflow_provider_cuzk.utils.logs import Log


class Engine:
    """`job` is always a job's id or its URI in the store.

    What was made before the time `redo_before` is made again. A time and not a switch, so that
    the retry of a forced step takes what its earlier try finished.

    `finish` makes a small witness in this process if it would get no container, or with
    `inline_synthesis`.
    """

    def __init__(
        self,
        settings: Settings,
        log: Log,
        warn: Log,
        *,
        store: Store | None = None,
        waiting: Log | None = None,
        cancellation: Cancellation | None = None,
        inline_synthesis: bool = False,
    ) -> None:
        self.settings = settings
        self.host = Host(settings, warn, store)
        self.store = self.host.store
        self.cancellation = cancellation or Cancellation()
        self._context = StepContext(log, waiting or log, self.cancellation)
        self._inline_synthesis = inline_synthesis
        self._made_provers: dict[str, ResidentProver] = {}

    def files(self, job: str) -> JobFiles:
        return self.store.job(job)

    def retire_own_provers(self) -> None:
        """For callers that must leave nothing running. Other callers' work is not disturbed."""
        for prover in self._made_provers.values():
            if prover.started_here:
                prover.retire()

    def reading(
        self, location: str | Path, flags: Flags, *, allow_streams: bool = False
    ) -> AbstractContextManager[Job]:
        """For those who want a job without planning it. Its memory counts until the block ends."""
        return admitted_job(self.host, location, flags, self._context, allow_streams=allow_streams)

    def plan(self, location: str | Path, flags: Flags, *, allow_streams: bool = False) -> Plan:
        log = self._context.log
        self.cancellation.check()
        reading = admitted_input(
            self.host, location, flags, self._context, allow_streams=allow_streams
        )
        with (
            reading as (path, reservation),
            Measurement(reservation.grant, GrowthGauge(), log) as measured,
        ):
            plan = make_plan(self.settings, path, flags, self._context.check)
        files = self.files(plan.job_id)
        atomic_write(files.report("plan"), measured.report("plan").model_dump_json())
        log(f"Job {plan.job_id}: {plan.statement.proof_type}, {plan.partitions} partition(s)")
        if plan.parameters == "development":
            self.host.warn("These are development parameters: the chain would reject the proof")
        if self.host.devices:  # If not, the proving may yet go to another host.
            self.host.fit(sizing.for_proof(self.host, plan, files.partition(0)))
        self.host.fit(sizing.for_synthesis(plan, files.partition(0), ahead=True))
        self.host.fit(sizing.for_assembly(plan))
        self.store.note_activity(files)
        shares = (files.partition(index).vanilla for index in range(plan.partitions))
        self.store.push(files.job, files.plan, files.report("plan"), *shares)
        self.cancellation.check()
        return plan

    def synthesize(
        self, job: str, partition: int, *, redo_before: float = 0, ahead: bool = True
    ) -> StepReport:
        files, plan = self._partition(job, partition)
        synthesis = Synthesis(self.host, files)
        return synthesis.run(plan, self._context, redo_before=redo_before, ahead=ahead)

    def prove(self, job: str, partition: int, *, redo_before: float = 0) -> StepReport:
        files, plan = self._partition(job, partition)
        proving = Proving(self.host, self._provers(), files)
        return proving.run(plan, self._context, redo_before=redo_before)

    def simulate(self, job: str, partition: int, seconds: float) -> StepReport:
        """The prove step, with a wait in place of the proof. For benchmarks."""
        files, plan = self._partition(job, partition)
        proving = Proving(self.host, self._provers(), files, simulated_seconds=seconds)
        return proving.run(plan, self._context, redo_before=time.time())

    def assemble(self, job: str) -> Result:
        try:
            return self._assemble(job)
        except DamagedProofsError as error:
            self._context.log(f"Proving again, because {error}")
            damaged = error.partitions
        for index in damaged:
            self.synthesize(job, index, ahead=False)
            self.prove(job, index)
        return self._assemble(job)

    def finish(
        self, plan: Plan, *, redo_before: float = 0, advance: Callable[[], None] = lambda: None
    ) -> Result:
        """Every step after the plan, with no scheduler. `advance` hears of each one done."""
        self.work_through(plan, partial(self.prove, redo_before=redo_before), redo_before, advance)
        return self.assemble(plan.job_id)

    def work_through(
        self,
        plan: Plan,
        prove: Callable[[str, int], StepReport],
        redo_before: float = 0,
        advance: Callable[[], None] = lambda: None,
    ) -> list[StepReport]:
        """Synthesizes each partition and hands it to `prove`, several at a time."""
        syntheses = max(1, usable_threads() // 2)
        synthesizing = threading.Semaphore(syntheses)
        inline = self._inline_synthesis or isinstance(self.host.launcher, ProcessLauncher)

        def partition(index: int) -> tuple[StepReport, StepReport]:
            with synthesizing:
                synthesis = Synthesis(self.host, self._partition(plan.job_id, index)[0])
                witnessed = synthesis.run(
                    plan, self._context, redo_before=redo_before, ahead=False, inline=inline
                )
            advance()
            proved = prove(plan.job_id, index)
            advance()
            return witnessed, proved

        # The number of threads is what bounds the witnesses made ahead.
        with ThreadPoolExecutor(self.host.slots + syntheses) as pool:
            futures = [pool.submit(partition, index) for index in range(plan.partitions)]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.cancellation.request()
                raise
        return [report for future in futures for report in future.result()]

    def preload(self, proof_type: ProofType) -> None:
        """Has a prover compile the circuit and load the SRS, so that it pays for the pages."""
        self._load(proof_type, sizing.for_preload(self.host, proof_type))

    def keep_loaded(self, proof_type: ProofType) -> None:
        """`preload` on every device in use, cheap enough to repeat while other work runs."""
        resources, out_of_use = (
            sizing.for_preload(self.host, proof_type),
            self.host.health.out_of_use(),
        )
        if circuit_path(proof_type, self.settings.circuits).exists():
            resources = replace(resources, private_bytes=0)
        for device, count in resources.pipelines.items():
            if device not in out_of_use:
                self._load(proof_type, replace(resources, pipelines={device: count}))

    def _load(self, proof_type: ProofType, resources: ResourceRequest) -> None:
        parameters = ParameterSet(self.settings.parameter_cache, proof_type)
        parameters.require_provable(
            self.settings.allow_dev_parameters, self.settings.digests, self._context.check
        )
        with self.host.reserve(resources, self._context) as held:
            request = PreloadRequest(kind=proof_type.kind, size=proof_type.size, grant=held.grant)
            self._provers()[str(held.entry.device)].ask(request, self._context)

    def _provers(self) -> dict[str, ResidentProver]:
        """Made on first use, because that reaches for the launcher."""
        for name, device in self.host.devices.items():
            self._made_provers.setdefault(name, ResidentProver(self.host, device))
        return self._made_provers

    def _assemble(self, job: str) -> Result:
        self.cancellation.check()
        store, log = self.store, self._context.log
        files = store.planned(job)
        plan = files.read_plan()
        store.pull(*files.products(plan.partitions))
        with self.host.reserve(sizing.for_assembly(plan), self._context) as held:
            result = assemble(self.settings, files, store.uri(files.proof), held.grant, log)
        store.push(files.proof, files.result, files.report("assemble"))
        record_expiry(store, plan, self.settings.retention)
        if store.is_working_copy:
            with store.view() as view:  # Another host may have written one of the two meanwhile.
                view.finished(job).read_proof()
        log(f"Filecoin's verifier accepts {store.location(files.proof)}")
        self.cancellation.check()
        return result

    def _partition(self, job: str, index: int) -> tuple[PartitionFiles, Plan]:
        self.cancellation.check()
        plan = self.store.planned(job).read_plan()
        if index not in range(plan.partitions):
            raise BadInputError(f"job {plan.job_id} has no partition {index!r}")
        files = self.files(job).partition(index)
        files.directory.mkdir(exist_ok=True)
        self.store.note_activity(files.job)
        self.store.pull(*files.products)
        return files, plan
