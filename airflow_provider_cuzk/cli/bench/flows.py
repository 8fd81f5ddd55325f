"""The benchmarks of many proofs."""

import csv
import tempfile
from pathlib import Path
from typing import Any

import click

from airflow_provider_cuzk.cli import common, logs
from airflow_provider_cuzk.cli.bench import options
from airflow_provider_cuzk.cli.demo import demo_options
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.units import format_size

_MANY = click.Choice([kind.value for kind in Kind if kind is not Kind.WINNING_POST])


def _flow_options(command: common.Command) -> common.Command:
    for option in (
        options.size,
        options.partitions,
        click.option("--proofs", type=click.IntRange(1, 10_000), default=4, show_default=True),
        click.option(
            "--gpu-seconds",
            type=click.FloatRange(0.001, 3600),
            help="Simulate: each partition waits so long on its device, and no proof is made.",
        ),
        click.option("--devices", type=click.IntRange(1, 64), help="To simulate. Default: 1."),
        options.plot,
        common.json_option,
    ):
        command = option(command)
    return command


def _simulated_devices(gpu_seconds: float | None, devices: int | None) -> tuple[str, ...]:
    if gpu_seconds is None and devices:
        raise click.UsageError("--devices goes with --gpu-seconds.")
    return tuple(f"cpu{number}" for number in range(devices or 1)) if gpu_seconds else ()


def _heading(what: object, proofs: int, gpu_seconds: float | None, devices: int) -> str:
    if gpu_seconds is None:
        return f"{proofs} proofs of {what}"
    return f"SIMULATION, no proofs: {proofs} x {what}, {gpu_seconds:g} s on {devices} device(s)"


@click.command()
@click.argument("kind", type=common.KINDS, default="porep")
@click.option("--parallel", type=click.IntRange(1, 256), default=2, show_default=True)
@click.option("--compare-old", is_flag=True, help="First synthesize the jobs as bellperson does.")
@click.option("--csv", "csv_path", type=common.OUTPUT, help="Gets the memory series.")
@_flow_options
def pipeline(
    kind: str,
    size: str,
    partitions: int,
    proofs: int,
    parallel: int,
    compare_old: bool,
    gpu_seconds: float | None,
    devices: int | None,
    csv_path: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Follow the memory of all processes through many proofs in one resident prover."""
    from airflow_provider_cuzk.bench import plots
    from airflow_provider_cuzk.bench.occupancy import occupancy
    from airflow_provider_cuzk.bench.pipeline import require_room_for_the_old_way, run
    from airflow_provider_cuzk.filecoin.proof_types import default_type
    from airflow_provider_cuzk.resources.devices import find_devices

    proof_type, simulated = default_type(Kind(kind), size), _simulated_devices(gpu_seconds, devices)
    if csv_path:
        common.require_writable(csv_path)
    if compare_old:
        require_room_for_the_old_way(Settings.from_environment(), proof_type, min(parallel, proofs))
    own = options.with_parameters(Settings.from_environment(), proof_type)
    if simulated:
        own = own.changed(backend="cpu", gpus=simulated)
    jobs, count = (
        [options.sample(proof_type, partitions) for _ in range(proofs)],
        len(find_devices(own).devices),
    )
    with tempfile.TemporaryDirectory(prefix="cuzk-bench-") as scratch:
        settings = own.changed(home=Path(scratch), store=Path(scratch, "store"), launcher="process")
        with logs.hiding_steps():
            result = run(settings, jobs, parallel, gpu_seconds=gpu_seconds, compare_old=compare_old)
    marks, heading = result.marks, _heading(proof_type, proofs, gpu_seconds, count)
    first, last = (marks[name].workers_private_bytes for name in ("first dropped", "all dropped"))
    facts: dict[str, Any] = {
        "simulation": bool(simulated),
        "marks": {name: vars(mark) for name, mark in marks.items()},
        "prover_growth": last / first - 1,
        "busy_share": occupancy(result.reports, count).busy_share,
    }
    if csv_path:
        with csv_path.open("w", newline="") as file:
            columns = "seconds", "private_bytes", "mapped_bytes", "simulation"
            csv.writer(file).writerows([columns, *((*p, bool(simulated)) for p in result.series)])
    if plot:
        plots.memory(plot, heading, result.series, {n: mark.seconds for n, mark in marks.items()})
    rows = [
        {
            "stage": name,
            "at": f"{mark.seconds:.1f} s",
            "private": format_size(mark.private_bytes),
            "in runners": format_size(mark.workers_private_bytes),
            "mapped": format_size(mark.mapped_bytes),
        }
        for name, mark in marks.items()
    ]
    summary = (
        f"The idle prover changed by {facts['prover_growth']:+.1%} after its first proof. "
        f"The devices were busy {facts['busy_share']:.0%} of the time."
    )
    common.emit(as_json, facts, "\n".join([heading, common.table([*rows]), summary]))


@click.command()
@click.argument("kind", type=_MANY, default="window-post")
@click.option("--database", help="The URL of an empty PostgreSQL database, in place of SQLite.")
@_flow_options
def dag(
    kind: str,
    size: str,
    partitions: int,
    proofs: int,
    database: str | None,
    gpu_seconds: float | None,
    devices: int | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Queue jobs in a standalone Airflow, and give its overhead and how busy the devices were."""
    from airflow_provider_cuzk.bench import plots
    from airflow_provider_cuzk.bench.dag import DAGS, central_cpu_seconds, require_empty, run
    from airflow_provider_cuzk.bench.occupancy import occupancy
    from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    proof_type, simulated = default_type(Kind(kind), size), _simulated_devices(gpu_seconds, devices)
    if database:
        require_empty(database)
    own = options.with_parameters(Settings.from_environment(), proof_type)
    jobs = [options.sample(proof_type, partitions) for _ in range(proofs)]
    with tempfile.TemporaryDirectory(prefix="cuzk-bench-") as scratch:
        cuzk = demo_options(own, Path(scratch)) | {"parameter_cache": own.parameter_cache}
        if simulated:
            cuzk |= {"backend": "cpu", "gpus": ",".join(simulated)}
        home = Path(scratch, "airflow")
        with StandaloneAirflow(home, cuzk, dags_folder=DAGS, database=database) as airflow:
            with common.progress("Warming up with one job"):
                run(airflow, [options.sample(proof_type, 1)], gpu_seconds)
            before = central_cpu_seconds(airflow)
            with common.progress(f"Running {proofs} jobs"):
                seconds, reports = run(airflow, jobs, gpu_seconds)
            cpu = {name: now - before[name] for name, now in central_cpu_seconds(airflow).items()}
            count = len(airflow.host.devices)
    used, total = occupancy(reports, count), sum(job.statement.partitions for job in jobs)
    facts: dict[str, Any] = {
        "simulation": bool(simulated),
        "launcher": cuzk["launcher"],
        "partitions": total,
        "seconds": seconds,
        "overhead_per_partition": (seconds - used.busy_seconds) / total,
        "scheduler_cpu_per_partition": cpu["scheduler"] / total,
        "api_server_cpu_per_partition": cpu["api-server"] / total,
        "busy_share": used.busy_share,
    }
    heading = _heading(proof_type, proofs, gpu_seconds, count)
    if plot:
        plots.spans(plot, heading, used.lanes)
    text = (
        f"{heading}\n{total} partitions in {seconds:.1f} s, "
        f"with {facts['overhead_per_partition']:.2f} s of overhead each. "
        f"Each took {facts['scheduler_cpu_per_partition']:.2f} s of the scheduler's CPU time, "
        f"and {facts['api_server_cpu_per_partition']:.2f} s of the API server's.\n"
        f"From the first to the last, the devices were busy {used.busy_share:.0%} of the time."
    )
    common.emit(as_json, facts, text)
