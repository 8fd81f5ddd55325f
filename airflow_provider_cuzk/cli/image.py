"""`image`."""

import click

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.settings import Settings

_ALL_IN_ONE = f"airflow-cuzk:{__version__}"


@click.group()
def image() -> None:
    """Docker images."""


def ensure_image(tag: str, base: str | None = None, *, all_in_one: bool = False) -> None:
    from airflow_provider_cuzk.launch import image as images

    recipe = images.all_in_one_recipe() if all_in_one else images.worker_recipe()
    if base or not images.is_current(recipe, tag):
        with common.progress(f"Building the image {tag}"):
            images.build(recipe, tag, base, common.say)


@image.command()
@click.option("--base", help="An image with Python 3.11 or later, in place of the default.")
@click.option("--all-in-one", is_flag=True, help="Airflow and all, for hosts without Docker.")
@click.option("--tag", help=f"Default: the `image` setting, or {_ALL_IN_ONE} with --all-in-one.")
def build(base: str | None, all_in_one: bool, tag: str | None) -> None:
    """Build the worker image, unless it is up to date.

    Where no registry answers, the base is made with debootstrap.
    """
    tag = tag or (_ALL_IN_ONE if all_in_one else Settings.from_environment().image)
    ensure_image(tag, base, all_in_one=all_in_one)
    click.echo(tag)
