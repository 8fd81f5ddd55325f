"""`image`."""

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.settings import Settings


@click.group()
def image() -> None:
    """The worker image."""


def ensure_image(tag: str, base: str | None = None) -> None:
    from airflow_provider_cuzk.launch import image as worker_image

    if base or not worker_image.is_current(tag):
        with common.progress(f"Building the image {tag}"):
            worker_image.build(tag, base, common.say)


@image.command()
@click.option("--base", help="An image with Python 3.11 or later, in place of the default.")
def build(base: str | None) -> None:
    """Build the image that the `image` setting names, unless it is up to date.

    Where no registry answers, the base is made with debootstrap.
    """
    tag = Settings.from_environment().image
    ensure_image(tag, base)
    click.echo(tag)
