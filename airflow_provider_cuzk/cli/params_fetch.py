"""`params fetch` and `params verify`."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.errors import BadInputError, ParametersError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.settings import Settings

if TYPE_CHECKING:
    from airflow_provider_cuzk.filecoin.parameters.audit import Verdict
    from airflow_provider_cuzk.filecoin.parameters.catalogue import Catalogue

GATEWAYS = "https://filecoin-proofs.chainsafe.dev/ipfs/", "https://vault.ezpdpz.net/ipfs/"

_BARE_VK_BYTES = 868
_SRS_BYTES = 302_000_000

kinds_argument = click.argument(
    "kinds",
    metavar="[KIND]...",
    type=common.KINDS,
    nargs=-1,
    callback=lambda _, __, values: tuple(map(Kind, values)) or tuple(Kind),
)
vk_only_option = click.option("--vk-only", is_flag=True, help="Leave out the .params files.")
manifest_option = click.option(
    "--manifest",
    type=click.Path(path_type=Path),
    help="A parameters.json to go by in place of Filecoin's. It makes no file official.",
)


@click.command()
@kinds_argument
@click.option("--size", "sizes", multiple=True, required=True, help="A sector size. Repeatable.")
@vk_only_option
@click.option(
    "--gateway", help="Has files by CID. Default: IPFS_GATEWAY, or those that Lotus uses."
)
@click.option("--mirror", help="The URL of a directory that has the files by name.")
@manifest_option
@click.option("--replace-development", is_flag=True, help="Write over development parameters.")
@click.option(
    "--retries",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    help="How often in a row to ask again when a try brings nothing.",
)
@common.json_option
def fetch(
    kinds: tuple[Kind, ...],
    sizes: tuple[str, ...],
    vk_only: bool,
    gateway: str | None,
    mirror: str | None,
    manifest: Path | None,
    replace_development: bool,
    retries: int,
    as_json: bool,
) -> None:
    """Download what these kinds, or all four, need at these sizes. Run it again to resume."""
    from airflow_provider_cuzk.filecoin.parameters.download import Downloader, DownloadError
    from airflow_provider_cuzk.filecoin.parameters.fetching import Fetcher, Source
    from airflow_provider_cuzk.filecoin.proof_types import TEST_SIZES

    if gateway is not None and mirror is not None:
        raise click.UsageError("Give --gateway or --mirror, not both.")
    given = next((each for each in (mirror, gateway) if each is not None), None)
    if given is None:
        given = os.environ.get("IPFS_GATEWAY") or None
    addresses = GATEWAYS if given is None else [given]
    sources = [Source.parse(address, by_cid=mirror is None) for address in addresses]
    settings, catalogue = Settings.from_environment(), _catalogue(manifest)
    wanted = _needed(kinds, sizes, vk_only)
    if not manifest and not wanted.keys() <= catalogue.keys():
        raise BadInputError(
            f"no parameters are published for {' or '.join(TEST_SIZES)}, which are test sizes",
            "`airflow-cuzk params generate` makes development parameters.",
        )
    fetcher = Fetcher(
        settings.parameter_cache,
        settings.digests,
        catalogue,
        sources,
        Downloader(retries, common.progress),
        replace_development,
    )
    outcomes = list(fetcher.fetch(wanted))
    if not manifest:
        try:
            outcomes += fetcher.fetch(_absent_keys(settings.parameter_cache, catalogue))
        except DownloadError as error:
            common.warn(f"Curio wants the .vk of every size, and one is missing: {error.message}")
    files = [asdict(verdict) | {"fetched": fetched} for verdict, fetched in outcomes]
    text = _table([verdict for verdict, _ in outcomes])
    count = sum(fetched for _, fetched in outcomes)
    text += f"\nFetched {count} of {len(files)} file(s) into {settings.parameter_cache}"
    if count < len(files):
        text += "; the others were there"
    common.emit(as_json, {"directory": str(settings.parameter_cache), "files": files}, text)


@click.command()
@kinds_argument
@click.option("--size", "sizes", multiple=True, help="Require the files of this size. Repeatable.")
@vk_only_option
@manifest_option
@click.option("--rehash", is_flag=True, help="Hash even files that seem unchanged.")
@common.json_option
def verify(
    kinds: tuple[Kind, ...],
    sizes: tuple[str, ...],
    vk_only: bool,
    manifest: Path | None,
    rehash: bool,
    as_json: bool,
) -> None:
    """Check the files against the official digests. Exits with 1 unless all have them.

    With no --size, it checks the files that are there.
    """
    from airflow_provider_cuzk.filecoin.parameters import digests
    from airflow_provider_cuzk.filecoin.parameters.audit import verify_file

    settings, catalogue = Settings.from_environment(), _catalogue(manifest)
    directory = settings.parameter_cache
    names = list(_needed(kinds, sizes, vk_only)) if sizes else _present(directory, kinds, vk_only)
    if not names:
        raise ParametersError(
            f"{directory} has no parameter files to check",
            "Set parameter_cache, or run `airflow-cuzk params fetch --size SIZE`.",
        )
    verdicts = []
    for name in names:
        if rehash:
            digests.forget(directory / name, settings.digests)
        verdicts.append(verify_file(directory / name, catalogue, settings.digests, common.progress))
    wrong = sum(not verdict.matches for verdict in verdicts)
    whose = "the manifest's" if manifest else "the official"
    summary = f"{wrong} of {len(names)} file(s) in {directory} do NOT have {whose} digest"
    if not wrong:
        summary = f"All {len(names)} file(s) in {directory} have {whose} digest"
    files = [asdict(verdict) for verdict in verdicts]
    report = {"directory": str(directory), "verified": not wrong, "files": files}
    common.emit(as_json, report, f"{_table(verdicts)}\n{summary}")
    sys.exit(1 if wrong else 0)


def _catalogue(manifest: Path | None) -> "Catalogue":
    """Filecoin lists the `.srs` apart, so a manifest need not have it."""
    from airflow_provider_cuzk.filecoin.parameters.aggregation_key import NAME
    from airflow_provider_cuzk.filecoin.parameters.catalogue import (
        official_catalogue,
        read_manifest,
    )

    official = official_catalogue()
    return {NAME: official[NAME], **read_manifest(manifest)} if manifest else official


def _needed(kinds: tuple[Kind, ...], sizes: tuple[str, ...], vk_only: bool) -> dict[str, int]:
    """Each file's name and rough size. The `.srs` also verifies, so it goes with PoRep's `.vk`."""
    from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
    from airflow_provider_cuzk.filecoin.parameters.aggregation_key import NAME
    from airflow_provider_cuzk.filecoin.proof_types import default_type

    files = {}
    for proof_type in (default_type(kind, size) for size in sizes for kind in kinds):
        name, dimensions = proof_type.parameter_name, dimensions_of(proof_type)
        files[f"{name}.vk"] = _BARE_VK_BYTES + 96 * dimensions.inputs
        if not vk_only:
            files[f"{name}.params"] = dimensions.params_bytes
    return files | ({NAME: _SRS_BYTES} if Kind.POREP in kinds else {})


def _absent_keys(directory: Path, catalogue: "Catalogue") -> dict[str, int]:
    """The `.vk` files of all sizes, 5 MiB in all. Curio hangs if it has to wait to fetch them."""
    from airflow_provider_cuzk.filecoin.proof_types import REGISTERED_SIZES

    sizes = _needed(tuple(Kind), REGISTERED_SIZES, vk_only=True)
    return {
        name: sizes.get(name, _BARE_VK_BYTES)  # Curio also wants those of circuits never used.
        for name in catalogue
        if name.endswith(".vk") and not os.path.lexists(directory / name)
    }


def _present(directory: Path, kinds: tuple[Kind, ...], vk_only: bool) -> list[str]:
    """With the `.vk` of each `.params`, which is of no use without it."""
    from airflow_provider_cuzk.filecoin.proof_types import REGISTERED_SIZES, TEST_SIZES

    def is_there(path: Path) -> bool:
        return os.path.lexists(path) or (
            path.suffix == ".vk" and os.path.lexists(path.with_suffix(".params"))
        )

    names = _needed(kinds, REGISTERED_SIZES + TEST_SIZES, vk_only)
    return [name for name in names if is_there(directory / name)]


def _table(verdicts: list["Verdict"]) -> str:
    from airflow_provider_cuzk.filecoin.parameters.digests import short_name

    return common.table(
        [{"status": v.status, "file": short_name(v.name), "": v.detail} for v in verdicts]
    )
