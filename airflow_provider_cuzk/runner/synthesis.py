"""The synthesize step."""

from filelock import FileLock

from airflow_provider_cuzk.filecoin import circuits
from airflow_provider_cuzk.files import discard_unpublished
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.jobs.store import PartitionFiles
from airflow_provider_cuzk.runner.partition import Log, has_witness, reporting, stored_report
from airflow_provider_cuzk.units import format_size


def synthesize(files: PartitionFiles, *, force: bool, host: str, log: Log) -> StepReport:
    with FileLock(files.lock("synthesize")):
        if not force and has_witness(files):
            log("Another run has just made this witness")
            return stored_report(files, "synthesize", reused=True)
        discard_unpublished(files.witness)
        with reporting(files, "synthesize", host, "cpu", log) as timings:
            with timings.stage("read"):
                job = files.job.read_job()
            with timings.stage("witness"):
                circuits.synthesize(
                    job.statement, job.vanilla, files.index, files.witness, files.name
                )
            log(f"Wrote a witness of {format_size(files.witness.stat().st_size)}")
        return stored_report(files, "synthesize", reused=False)
