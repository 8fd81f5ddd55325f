"""Many proofs through one resident prover, with the memory of all processes at every stage."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from airflow_provider_cuzk.backends.base import SCALAR_BYTES
from airflow_provider_cuzk.bench.memory import tree_usage
from airflow_provider_cuzk.bench.simulation import simulate
from airflow_provider_cuzk.engine.engine import Engine
from airflow_provider_cuzk.errors import TooLargeError
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.launchers.base import remove_all
from airflow_provider_cuzk.resources import cgroups, page_cache
from airflow_provider_cuzk.resources.budget import budget_for
from airflow_provider_cuzk.resources.usage import MemoryMonitor
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.units import format_size

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mark:
    seconds: float
    private_bytes: int
    """Of this process and its runners together."""
    workers_private_bytes: int
    mapped_bytes: int


@dataclass
class Pipeline:
    marks: dict[str, Mark] = field(default_factory=dict)
    series: list[tuple[float, int, int]] = field(default_factory=list)
    reports: list[StepReport] = field(default_factory=list)


def run(
    settings: Settings,
    jobs: list[Job],
    parallel: int,
    *,
    gpu_seconds: float | None,
    compare_old: bool,
) -> Pipeline:
    """`settings` name an empty home, so that the circuit is compiled first."""
    result, engine = Pipeline(), Engine(settings)
    if gpu_seconds is not None:
        simulate(engine, gpu_seconds)
    monitor, started = MemoryMonitor(tree_usage), time.monotonic()

    def mark(name: str) -> None:
        page_cache.return_freed_memory()
        whole, runners = tree_usage(), tree_usage(with_self=False)
        seconds = time.monotonic() - started
        result.marks[name] = Mark(
            seconds, whole.private_bytes, runners.private_bytes, whole.cache_bytes
        )
        log.info(f"{name}, after {seconds:.1f} s")

    def mark_peak(name: str, since: str) -> None:
        points = [each for each in monitor.points if each[0] >= result.marks[since].seconds]
        seconds, private, mapped = max(points or monitor.points, key=lambda point: point[1])
        own = tree_usage().private_bytes - tree_usage(with_self=False).private_bytes
        result.marks[name] = Mark(seconds, private, max(0, private - own), mapped)

    def prove(job: Job) -> None:
        source = settings.home / f"{job.digest}.json"
        source.write_text(job.encode())
        plan = engine.plan_input(source, {})
        if gpu_seconds is None:
            result.reports.extend(engine.finish(plan).reports)
        else:
            result.reports.extend(engine.prove_partitions(plan))

    try:
        with monitor, ThreadPoolExecutor(parallel) as pool:
            mark("start")
            if compare_old:
                list(pool.map(_synthesize_the_old_way, jobs))
                mark_peak("old: in flight", since="start")
                mark("old: dropped")
            for _ in engine.host.devices:  # They take turns, so each gets one.
                engine.preload(jobs[0].statement.proof_type)
            mark("PCE loaded")
            prove(jobs[0])
            mark("first dropped")
            if jobs[1:]:
                result.reports.clear()  # The first ran alone, and says nothing of the overlap.
            try:
                list(pool.map(prove, jobs[1:]))
            except BaseException:
                engine.cancellation.request()
                raise
            mark_peak("in flight", since="PCE loaded")
            mark("all dropped")
    finally:
        remove_all(engine.host.launcher)
    # The monitor keeps the highs as it thins, and would hide that memory was returned.
    marked = [(m.seconds, m.private_bytes, m.mapped_bytes) for m in result.marks.values()]
    result.series = sorted({*monitor.points, *marked})
    return result


def require_room_for_the_old_way(settings: Settings, proof_type: ProofType, parallel: int) -> None:
    """It runs in this process, where no ledger admits it."""
    dimensions, budget = (
        dimensions_of(proof_type),
        budget_for(settings, [cgroups.effective_memory()]),
    )
    needed = parallel * (3 * dimensions.rows + dimensions.variables) * SCALAR_BYTES
    if needed > budget.budget_bytes:
        raise TooLargeError(
            f"the old way needs {format_size(needed)} for {parallel} of {proof_type}, "
            f"and the budget is {budget}",
            "Lower --parallel or --size, or leave out --compare-old.",
        )


def _synthesize_the_old_way(job: Job) -> None:
    """A partition's A·w, B·w and C·w are held whole, as bellperson hands them to its prover."""
    statement = job.statement
    for index in range(statement.partitions):
        rows: list[bytes] = []
        statement.proof_type.scheme.ordinary_rows(
            statement.native_fields, job.vanilla, index, rows.append
        )
