"""The synthesize step."""

from collections.abc import Callable

from airflow_provider_cuzk.filecoin import circuits
from airflow_provider_cuzk.jobs.files import JobFiles
from airflow_provider_cuzk.jobs.partition_input import read_share
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.resources.usage import Gauge
from airflow_provider_cuzk.runner.partition import has_witness, reused_report
from airflow_provider_cuzk.runner.protocol import SynthesisOrder
from airflow_provider_cuzk.runner.reports import Measurement
from airflow_provider_cuzk.utils.files import discard_unpublished, publish
from airflow_provider_cuzk.utils.locks import locked
from airflow_provider_cuzk.utils.logs import Log
from airflow_provider_cuzk.utils.units import format_size


def synthesize(
    order: SynthesisOrder,
    gauge: Gauge,
    limit_bytes: int | None,
    log: Log,
    check: Callable[[], None] = lambda: None,
) -> StepReport:
    files = JobFiles(order.job).partition(order.partition)
    with locked(files.lock("synthesize"), check):
        if has_witness(files, order.redo_before):
            log("Another run has just made this witness")
            return reused_report(files, "synthesize")
        discard_unpublished(files.witness)
        with Measurement(order.grant, gauge, log) as measured:
            with measured.timings.stage("read"):
                statement, vanilla = files.job.read_plan().statement, read_share(files.vanilla)
            with measured.timings.stage("witness"):
                circuits.synthesize(statement, vanilla, files.index, files.witness, files.name)
            log(f"Wrote a witness of {format_size(files.witness.stat().st_size)}")
        report = measured.report(
            "synthesize", files.index, host=order.host, limit_bytes=limit_bytes
        )
        publish(files.report("synthesize"), report.model_dump_json())
        return report
