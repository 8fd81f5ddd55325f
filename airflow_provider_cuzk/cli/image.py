"""`image`."""

import click

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.settings import Settings

ALL_IN_ONE = f"airflow-cuzk:{__version__}"


@click.group()
def image() -> None:
    """Docker images."""


def usual_cuda() -> int | None:
    """A driver for CUDA 13 runs CUDA 12's code too."""
    devices = common.this_host().devices.values()
    return 12 if any(device.backend == "cuda" for device in devices) else None


def ensure_image(
    tag: str,
    base: str | None = None,
    *,
    all_in_one: bool = False,
    cuda: int | None = None,
    keep_cuda: bool = False,
) -> None:
    """With `keep_cuda`, an image that is current with any CUDA version stays as it is."""
    from airflow_provider_cuzk.deploy.images import build as images

    plain = images.all_in_one_recipe() if all_in_one else images.worker_recipe()
    recipe = images.with_cuda(plain, cuda) if cuda else plain
    others = [images.with_cuda(plain, major) for major in (12, 13) if keep_cuda]
    if base or not any(images.is_current(each, tag) for each in (recipe, *others)):
        with common.progress(f"Building the image {tag}"):
            images.build(recipe, tag, base)


@image.command()
@click.option("--base", help="An image with Python 3.11 or later, in place of the default.")
@click.option("--all-in-one", is_flag=True, help="With Airflow: for Compose, or on its own.")
@click.option("--tag", help=f"Default: the `image` setting, or {ALL_IN_ONE} with --all-in-one.")
@click.option(
    "--cuda",
    type=click.Choice(["12", "13"]),
    is_flag=False,
    flag_value="12",
    help="Add CuPy for this CUDA version; alone, 12. Default: 12 if this host proves on GPUs.",
)
def build(base: str | None, all_in_one: bool, tag: str | None, cuda: str | None) -> None:
    """Build the worker image, unless it is up to date.

    Where no registry answers, the base is made with debootstrap.
    """
    tag = tag or (ALL_IN_ONE if all_in_one else Settings.from_environment().image)
    ensure_image(tag, base, all_in_one=all_in_one, cuda=int(cuda) if cuda else usual_cuda())
    click.echo(tag)
