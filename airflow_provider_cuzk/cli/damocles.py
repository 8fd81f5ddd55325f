"""`processor`: proves for Damocles, as one of its external processors."""

import click

from airflow_provider_cuzk.cli import common, services
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.gateway.damocles.pipes import Pipes
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.files import require_writable
from airflow_provider_cuzk.utils.units import parse_duration

_STAGES = {
    "c2": Kind.POREP,
    "snap_prove": Kind.SNAP_DEALS,
    "window_post": Kind.WINDOW_POST,
    "winning_post": Kind.WINNING_POST,
}


@click.command()
@click.argument("stage", type=click.Choice(list(_STAGES)))
@click.option(
    "--time-limit",
    callback=common.parsed(parse_duration),
    help="How long a PoSt waits for one sector. Default: 2m, and 10s for winning_post.",
)
def processor(stage: str, time_limit: float | None) -> None:
    """Answer the requests of one of Damocles's stages, on stdin and stdout.

    Damocles starts this command itself.
    """
    pipes, settings = Pipes(), Settings.from_environment()
    # A manager would not notice a processor that ends after its ready line.
    settings.home.mkdir(parents=True, exist_ok=True)
    require_writable(settings.home)
    pipes.announce(stage)  # Damocles waits only five seconds for it.

    from airflow_provider_cuzk.gateway.damocles.processor import serve

    with services.running():
        serve(settings, pipes, _STAGES[stage], time_limit)
