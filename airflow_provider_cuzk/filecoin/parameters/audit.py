"""Checks a parameter file against a catalogue, and says what it is."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import Points
from airflow_provider_cuzk.errors import ParametersError
from airflow_provider_cuzk.filecoin.parameters.aggregation_key import AggregationKey
from airflow_provider_cuzk.filecoin.parameters.catalogue import Catalogue
from airflow_provider_cuzk.filecoin.parameters.digests import (
    Progress,
    bytes_digest,
    no_progress,
    remembered_digest,
)
from airflow_provider_cuzk.filecoin.parameters.files import official_digests
from airflow_provider_cuzk.groth16.keys import read_proving_key, read_verifying_key

Status = Literal["official", "listed", "development", "damaged", "missing", "unreadable"]
"""What a parameter file turned out to be.

A file is `listed` if it has the digest that a user's manifest gives, and is not official.
"""


@dataclass(frozen=True)
class Verdict:
    """The result of checking one parameter file."""

    name: str
    status: Status
    detail: str = ""
    digest: str | None = None
    listed_digest: str | None = None
    """The manifest's digest, where it wants another file than the official one that is there."""

    @property
    def matches(self) -> bool:
        return self.status in ("official", "listed") and self.listed_digest in (None, self.digest)


def verify_file(
    path: Path, catalogue: Catalogue, cache: Path, progress: Progress = no_progress
) -> Verdict:
    """Checks a parameter file against the official digests and a catalogue.

    It writes only under `cache`, where digests are remembered.
    """
    name = path.name
    try:
        if not path.exists():
            return Verdict(name, "missing", "it is a link to nothing" if path.is_symlink() else "")
        if not path.is_file():
            return Verdict(name, "unreadable", "it is not a file")
        digest = remembered_digest(path, cache, progress=progress)
    except OSError as error:
        if error.filename and error.filename != str(path):
            raise
        return Verdict(name, "unreadable", error.strerror or "")
    if digest == official_digests().get(name):
        if name in catalogue and (listed := catalogue[name].digest) != digest:
            return Verdict(name, "official", f"the manifest lists {listed}", digest, listed)
        return Verdict(name, "official", "", digest)
    if name in catalogue and digest == catalogue[name].digest:
        return Verdict(name, "listed", "it has the manifest's digest, and is not official", digest)
    if _is_from_another_set_up(path, catalogue):
        return Verdict(name, "development", "it comes from another set-up", digest)
    detail = f"its {path.stat().st_size:,} bytes have the digest {digest}"
    if name in catalogue:
        detail += f", not {catalogue[name].digest}"
    return Verdict(name, "damaged", detail, digest)


def _is_from_another_set_up(path: Path, catalogue: Catalogue) -> bool:
    """Whether a file with an unknown digest is a whole key from another set-up, and not damaged.

    Damage cuts a file, or leaves its key alone, or moves a point of the key off its curve.
    """
    with suppress(ParametersError):
        if path.suffix == ".srs":
            AggregationKey(path.parent).require_development()
            return True
        vk = read_proving_key(path).vk if path.suffix == ".params" else read_verifying_key(path)
        listing = catalogue.get(path.with_suffix(".vk").name)
        g1 = Points.of(vk.alpha_g1, vk.beta_g1, vk.delta_g1)
        g2 = Points.of(vk.beta_g2, vk.gamma_g2, vk.delta_g2)
        return (
            not (listing and listing.digest == bytes_digest(vk.encode()))
            and len(vk.inputs) > 0
            and all(_native.are_on_curve(each.group, each.data) for each in (g1, g2, vk.inputs))
        )
    return False
