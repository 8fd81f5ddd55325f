"""`bench`."""

import os
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.cli.demo import demo_options
from airflow_provider_cuzk.cli.params import ensure_parameters
from airflow_provider_cuzk.cli.selftest import backend_option, usual_backend
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.settings import Settings


@click.group()
def bench() -> None:
    """Measure this host. Keep it otherwise idle."""


@bench.command()
@click.argument("kinds", nargs=-1, type=common.KINDS)
@click.option("--size", default="2KiB", show_default=True, help="The sector size.")
@click.option("--sectors", type=click.IntRange(1), default=6, help="For WindowPoSt.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@common.json_option
def prove(kinds: tuple[str, ...], size: str, sectors: int, rounds: int, as_json: bool) -> None:
    """Time our `prove` beside the stock filecoin-proofs CPU prover. Default: every kind.

    Uses parameter_cache if it has the set, and else development parameters under `home`.
    Ours runs in plain processes, as the stock prover does, unless `launcher` is docker.
    """
    from airflow_provider_cuzk.bench.prove import compare
    from airflow_provider_cuzk.filecoin.dev_parameters import is_present
    from airflow_provider_cuzk.filecoin.parameters import ParameterSet
    from airflow_provider_cuzk.filecoin.proof_types import default_type
    from airflow_provider_cuzk.jobs.sample import sample_job

    own = Settings.from_environment()
    launcher = "docker" if own.launcher == "docker" else "process"
    facts, rows = [], []
    for kind in map(Kind, kinds or Kind):
        proof_type = default_type(kind, size)
        job = sample_job(proof_type, sectors=sectors if kind is Kind.WINDOW_POST else 1)
        settings = replace(own, allow_dev_parameters=True, launcher=launcher)
        if not is_present(ParameterSet(own.parameter_cache, proof_type)):
            settings = replace(settings, parameter_cache=own.home / "demo" / "parameters")
            ensure_parameters(settings, proof_type)
        result = compare(settings, job, rounds, common.say)
        case = {"kind": kind, "size": proof_type.size, "partitions": job.statement.partitions}
        facts.append(case | vars(result) | {"speedup": result.speedup})
        rows.append(
            case
            | {
                "ours": f"{statistics.median(result.ours):.2f} s",
                "stock": f"{statistics.median(result.stock):.2f} s",
                "speed-up": f"{result.speedup:.2f}x",
            }
        )
    report = {"cores": len(os.sched_getaffinity(0)), "launcher": launcher, "results": facts}
    common.emit(as_json, report, common.table([*rows]))


@bench.command()
@click.option("--queued", type=click.IntRange(2), default=20, show_default=True, help="PoRep runs.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@common.json_option
def contention(queued: int, rounds: int, as_json: bool) -> None:
    """Time a WindowPoSt run alone and behind queued PoRep runs, in an embedded Airflow."""
    from airflow_provider_cuzk.bench.contention import measure
    from airflow_provider_cuzk.demo.embedded import EmbeddedAirflow
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    own = Settings.from_environment()
    with tempfile.TemporaryDirectory(prefix="cuzk-bench-") as scratch:
        options = demo_options(own, own.home / "demo") | {"home": scratch}
        for kind in Kind.POREP, Kind.WINDOW_POST:
            ensure_parameters(Settings.of(**options), default_type(kind, "2KiB"))
        with EmbeddedAirflow(Path(scratch, "airflow"), options) as airflow:
            result = measure(airflow, queued, rounds, common.say)
    alone, behind = statistics.median(result.alone), statistics.median(result.behind)
    text = (
        f"WindowPoSt takes {alone:.1f} s alone and {behind:.1f} s behind {queued} PoRep runs: "
        f"{result.ratio:.2f} times alone plus one PoRep partition ({result.porep_partition:.1f} s)"
    )
    common.emit(as_json, vars(result) | {"ratio": result.ratio}, text)


@bench.command()
@backend_option
@click.option(
    "--smallest", type=click.IntRange(6, 27), default=16, help="A power of 2. Default: 16."
)
@click.option("--largest", type=click.IntRange(6, 27), help="Default: 27, or 22 on the CPU.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--shape", type=click.Choice(["porep", "window-post"]), default="porep")
@common.json_option
def kernels(
    backend: str | None, smallest: int, largest: int | None, rounds: int, shape: str, as_json: bool
) -> None:
    """Time NTT, MSM and a partition of mainnet shape, and check each result.

    At 2^27 it needs about 32 GiB of RAM.
    """
    from airflow_provider_cuzk.bench.kernels import LARGEST, run, summary

    backend = backend or usual_backend()
    largest = largest or (22 if backend == "cpu" else LARGEST)
    report = run(backend, range(min(smallest, largest), largest + 1), rounds, shape, common.say)
    common.emit(as_json, report, summary(report))
