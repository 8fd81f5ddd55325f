import shutil

import pytest

from airflow_provider_cuzk.filecoin.parameters import digests
from airflow_provider_cuzk.filecoin.parameters.audit import verify_file
from airflow_provider_cuzk.filecoin.parameters.catalogue import Listing, official_catalogue
from airflow_provider_cuzk.filecoin.parameters.files import official_digests
from tests.support import material


@pytest.fixture
def paths(tmp_path):
    source = material.parameters("window-post")
    both = source.params_path, source.vk_path
    return {path.suffix: shutil.copy(path, tmp_path / path.name) for path in both}


@pytest.fixture
def catalogue(paths):
    return {p.name: Listing(cid="Qm", digest=digests.file_digest(p)) for p in paths.values()}


@pytest.mark.parametrize("suffix", [".params", ".vk"])
def test_only_the_published_digest_is_official(paths, catalogue, suffix, tmp_path, monkeypatch):
    path, memory = paths[suffix], tmp_path / "memory"
    assert verify_file(path, official_catalogue(), memory).status == "development"
    assert verify_file(path, catalogue, memory).status == "listed"
    monkeypatch.setitem(official_digests(), path.name, catalogue[path.name].digest)
    assert verify_file(path, catalogue, memory).status == "official"
    assert verify_file(path, catalogue, memory).matches
    assert not verify_file(path, {path.name: Listing(cid="Qm", digest="0" * 32)}, memory).matches


@pytest.mark.parametrize("suffix", [".params", ".vk"])
@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"",
        lambda data: bytes(len(data)),
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: material.flipped(data, 50),
        lambda data: material.flipped(data, 300),
        lambda data: material.flipped(data, -1),
    ],
    ids=["empty", "zeros", "cut", "longer", "in G1", "in G2", "at the end"],
)
def test_damage_is_not_taken_for_another_set_up(paths, catalogue, suffix, change, tmp_path):
    path = paths[suffix]
    path.write_bytes(change(path.read_bytes()))
    verdict = verify_file(path, catalogue, tmp_path / "memory")
    assert verdict.status == "damaged"
    assert catalogue[path.name].digest in verdict.detail


def test_what_is_no_file_is_named(tmp_path):
    (tmp_path / "link").symlink_to("absent")
    found = [verify_file(path, {}, tmp_path / "memory") for path in (tmp_path / "link", tmp_path)]
    assert [each.status for each in found] == ["missing", "unreadable"]


def test_the_digest_is_a_cut_blake2b_512(tmp_path):
    """The vector of RFC 7693."""
    (tmp_path / "file").write_text("abc")
    assert digests.file_digest(tmp_path / "file") == "ba80a53f981c4d0d6a2797b69f12f6e9"


def test_short_names_tell_all_official_files_apart():
    short = set(map(digests.short_name, official_catalogue()))
    assert len(short) == len(official_catalogue())
    assert "v28-stacked-proof-of-replication-...-82a357d2.params" in short
