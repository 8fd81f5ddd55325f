"""How long a WindowPoSt run takes behind a queue of PoRep runs, through Airflow."""

import logging
import statistics
import time
from dataclasses import dataclass

from airflow_provider_cuzk.dag_runs import submit
from airflow_provider_cuzk.dag_runs.base import UNFINISHED, Run
from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.job import sample_job

log = logging.getLogger(__name__)

_SECTORS = 6


@dataclass(frozen=True)
class Contention:
    porep_partition: float
    """The prove step of one PoRep partition, with the host to itself."""
    alone: list[float]
    behind: list[float]

    @property
    def ratio(self) -> float:
        """The time behind the queue, over the time alone plus one PoRep partition."""
        allowed = statistics.median(self.alone) + self.porep_partition
        return statistics.median(self.behind) / allowed


def measure(airflow: StandaloneAirflow, queued: int, rounds: int) -> Contention:
    client, store = airflow.client, airflow.host.store
    porep, window = (default_type(kind, "2KiB") for kind in (Kind.POREP, Kind.WINDOW_POST))

    def window_post(label: str) -> float:
        job, started = sample_job(window, sectors=_SECTORS), time.perf_counter()
        submit.await_result(client, submit.submit_job(client, store, job))
        seconds = time.perf_counter() - started
        log.info(f"WindowPoSt {label}: {seconds:.1f} s")
        return seconds

    def is_saturated(runs: list[Run]) -> bool:
        airflow.require_alive()
        if not any(client.state(run) in UNFINISHED for run in runs[-1:]):
            raise CuzkError("the PoRep queue ran dry before the measurement", "Raise --queued.")
        granted = airflow.host.ledger.review().granted
        return sum(entry.step == "prove" for entry in granted) >= airflow.host.slots

    window_post("to warm up")
    result = submit.await_result(client, submit.submit_job(client, store, sample_job(porep)))
    report = store.job(result["job_id"]).partition(0).read_report("prove")
    assert report
    partition = report.seconds - report.stages["load"]
    log.info(f"One PoRep partition: {partition:.1f} s")
    alone = [window_post("alone") for _ in range(rounds)]
    jobs = [sample_job(porep) for _ in range(queued)]
    runs, behind = [submit.submit_job(client, store, job) for job in jobs], []
    for _ in range(rounds):
        while not is_saturated(runs):
            time.sleep(0.5)
        behind.append(window_post(f"behind {queued} PoRep runs"))
    return Contention(partition, alone, behind)
