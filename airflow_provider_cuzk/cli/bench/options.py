"""What the benchmarks share: options, samples and parameters."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.cli.params import ensure_parameters
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.filecoin.proof_types import ProofType
    from airflow_provider_cuzk.jobs.job import Job


def _checked_plot(
    _context: click.Context, _parameter: click.Parameter, path: Path | None
) -> Path | None:
    if path:
        from airflow_provider_cuzk.bench.plots import require_plottable

        require_plottable(path)
        common.require_writable(path)
    return path


size = click.option("--size", default="2KiB", show_default=True, help="The sector size.")
partitions = click.option(
    "--partitions",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="Of a WindowPoSt.",
)
rounds = click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
plot = click.option("--plot", type=common.OUTPUT, callback=_checked_plot, help="Gets a picture.")


def sample(proof_type: "ProofType", partitions: int) -> "Job":
    """A sparse one, which takes moments and is nearly the same work to prove."""
    from airflow_provider_cuzk.jobs.job import sample_job

    is_window = proof_type.kind is Kind.WINDOW_POST
    sectors = partitions * proof_type.vanilla_per_partition if is_window else 1
    return sample_job(proof_type, sectors=sectors, sparse=True)


def with_parameters(own: Settings, proof_type: "ProofType") -> Settings:
    """parameter_cache if it has the set, and else development parameters under `home`."""
    from airflow_provider_cuzk.filecoin.parameters.development import is_present
    from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet

    settings = own.changed(allow_dev_parameters=True)
    if not is_present(ParameterSet(own.parameter_cache, proof_type)):
        settings = settings.changed(parameter_cache=own.home / "demo" / "parameters")
        ensure_parameters(settings, proof_type)
    return settings
