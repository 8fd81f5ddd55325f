"""Runs one synthesis in a worker of its own."""

import secrets
import socket

from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.jobs.store import PartitionFiles
from airflow_provider_cuzk.launch.base import Launcher, WorkerSpec, death_of
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.runner.partition import Log
from airflow_provider_cuzk.runner.protocol import Message, SynthesisOrder


def run_synthesis(
    launcher: Launcher,
    files: PartitionFiles,
    *,
    memory_bytes: int,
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
        outcome=files.directory / f".outcome-{token}",
    )
    launcher.share(files.job.directory)
    worker = launcher.start(
        WorkerSpec(
            name=f"cuzk-synthesize-{files.job.id[:12]}-{files.index}-{token}",
            role="synthesize",
            order=order.model_dump_json(),
            memory_bytes=memory_bytes,
            writable=(files.directory,),
            read_only=(files.job.directory,),
        )
    )
    try:
        with cancellation.stopping(worker.kill):
            log(f"Synthesizing in {worker.description}")
            for line in worker.log():
                log(line)
            worker.wait()
            report = None
            if order.outcome.exists():
                report = Message.model_validate_json(order.outcome.read_bytes()).outcome()
            if report is None:
                raise death_of(worker)
    finally:
        worker.remove()
        order.outcome.unlink(missing_ok=True)
    return report
