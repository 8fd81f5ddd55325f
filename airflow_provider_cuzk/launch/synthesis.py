"""Runs one synthesis in a worker of its own."""

import secrets
import socket

from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.jobs.store import PartitionFiles
from airflow_provider_cuzk.launch.base import Allowance, Launcher, WorkerSpec, death_of
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.launch.host import Reservation
from airflow_provider_cuzk.resources.cgroups import usable_threads
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import Message, SynthesisOrder


def run_synthesis(
    launcher: Launcher,
    files: PartitionFiles,
    *,
    reservation: Reservation,
    force: bool,
    cancellation: Cancellation,
    log: Log,
) -> StepReport:
    token = secrets.token_hex(4)
    order = SynthesisOrder(
        host=socket.gethostname(),
        job=files.job.directory,
        partition=files.index,
        force=force,
        threads=usable_threads(),
        grant=reservation.grant,
        outcome=files.directory / f".outcome-{token}",
    )
    launcher.share(files.job.directory)
    worker = launcher.start(
        WorkerSpec(
            name=f"cuzk-synthesize-{files.job.id[:12]}-{files.index}-{token}",
            role="synthesize",
            order=order.model_dump_json(),
            memory=Allowance(reservation.entry.private_bytes, reservation.entry.cache_bytes),
            writable=(files.directory,),
            read_only=(files.job.directory, reservation.grant.hold.parent),
        )
    )
    try:
        with cancellation.stopping(worker.kill):
            log(f"Synthesizing in {worker.description}")
            for line in worker.log():
                log(line)
            worker.wait()
            outcome = Message()
            if order.outcome.exists():
                outcome = Message.model_validate_json(order.outcome.read_bytes())
            outcome.raise_if_failed()
            if outcome.report is None:
                raise death_of(worker)
    finally:
        worker.remove()
        order.outcome.unlink(missing_ok=True)
    return outcome.report
