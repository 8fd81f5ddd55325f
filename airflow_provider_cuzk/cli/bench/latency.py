"""The benchmarks of a PoSt behind sealing work."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.cli.bench import options
from airflow_provider_cuzk.cli.demo import demo_options
from airflow_provider_cuzk.cli.gateway import require_grpc
from airflow_provider_cuzk.cli.params import ensure_parameters
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
    from airflow_provider_cuzk.filecoin.proof_types import ProofType

_queued = click.option(
    "--queued", type=click.IntRange(2), default=20, show_default=True, help="PoRep runs."
)


@contextmanager
def _airflow_for(post: "ProofType") -> Iterator["StandaloneAirflow"]:
    from airflow_provider_cuzk.deploy.standalone import StandaloneAirflow
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    own = Settings.from_environment()
    with tempfile.TemporaryDirectory(prefix="cuzk-bench-") as scratch:
        cuzk = demo_options(own, own.home / "demo") | {"home": scratch}
        for proof_type in default_type(Kind.POREP, "2KiB"), post:
            ensure_parameters(Settings.of(**cuzk), proof_type)
        with StandaloneAirflow(Path(scratch, "airflow"), cuzk) as airflow:
            yield airflow


@click.command()
@_queued
@options.rounds
@common.json_option
def contention(queued: int, rounds: int, as_json: bool) -> None:
    """Time a WindowPoSt run alone and behind queued PoRep runs, in a standalone Airflow."""
    from airflow_provider_cuzk.bench.contention import measure
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    with _airflow_for(default_type(Kind.WINDOW_POST, "2KiB")) as airflow:
        result = measure(airflow, queued, rounds)
    alone, behind = statistics.median(result.alone), statistics.median(result.behind)
    text = (
        f"WindowPoSt takes {alone:.1f} s alone and {behind:.1f} s behind {queued} PoRep runs: "
        f"{result.ratio:.2f} times alone plus one PoRep partition ({result.porep_partition:.1f} s)"
    )
    common.emit(as_json, vars(result) | {"ratio": result.ratio}, text)


@click.command()
@options.size
@_queued
@options.rounds
@common.json_option
def gateway(size: str, queued: int, rounds: int, as_json: bool) -> None:
    """Time WinningPoSt calls to the gateway, alone and with PoRep runs in every pipeline."""
    require_grpc()

    from airflow_provider_cuzk.bench.gateway import measure
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    winning = default_type(Kind.WINNING_POST, size)
    with _airflow_for(winning) as airflow:
        result = measure(airflow, winning, queued, rounds)
    alone, behind = statistics.median(result.alone), statistics.median(result.behind)
    text = (
        f"{winning} is answered in {alone:.2f} s alone, and in {behind:.2f} s behind "
        f"{queued} PoRep runs; the slowest took {max(result.behind):.2f} s"
    )
    common.emit(as_json, vars(result), text)
