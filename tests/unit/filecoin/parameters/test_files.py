import shutil

import pytest

from airflow_provider_cuzk.engine.plan import make_plan
from airflow_provider_cuzk.errors import CancelledError, ConfigurationError, ParametersError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.parameters import aggregation_key, development, files
from airflow_provider_cuzk.filecoin.parameters.catalogue import official_catalogue
from airflow_provider_cuzk.filecoin.parameters.digests import file_digest
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import PROOF_TYPES, REGISTERED_SIZES, default_type
from airflow_provider_cuzk.groth16.setup import proving_key_bytes
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.settings import FILECOIN_PARAMETER_CACHE
from tests.support import material

OFFICIAL_BYTES = {
    "porep": 1_114_707_768,
    "snap-deals": 655_789_464,
    "winning-post": 47_299_128,
    "window-post": 11_501_496,
}

# How the hash in each file name starts, by sector size.
OFFICIAL_HASHES = {
    "porep": "032d3138 ecd68364 6babf46c 82a357d2 96f1b4a0",
    "snap-deals": "fb9e095b 92180959 61fa69f3 3b7f44a9 102e1444",
    "winning-post": "3ea05428 50c7368d 7d739b8c 559e581f b6209862",
    "window-post": "0170db1f 5294475d 0cfb4f17 0377ded6 2627e400",
}


@pytest.fixture
def copy(tmp_path):
    source = material.parameters("window-post")
    (tmp_path / "copy").mkdir()
    for path in source.params_path, source.vk_path:
        shutil.copy(path, tmp_path / "copy")
    return ParameterSet(tmp_path / "copy", source.proof_type)


@pytest.fixture
def published(copy, monkeypatch):
    """A set whose digests are on the list, since the real files cannot be fetched in a test."""
    digests = {path.name: file_digest(path) for path in (copy.params_path, copy.vk_path)}
    for module in files, development:
        monkeypatch.setattr(module, "official_digests", lambda: digests)
    return copy


def test_every_registered_type_has_its_official_file_name():
    registered = [each for each in PROOF_TYPES if each.number is not None]
    assert len(registered) == 40
    for proof_type in registered:
        name = proof_type.parameter_name
        assert {f"{name}.params", f"{name}.vk"} < official_catalogue().keys(), proof_type.name
        expected = OFFICIAL_HASHES[proof_type.kind].split()[REGISTERED_SIZES.index(proof_type.size)]
        assert name.rpartition("-")[2].startswith(expected), proof_type.name
    assert aggregation_key.NAME in official_catalogue()


@pytest.mark.parametrize("kind", OFFICIAL_BYTES)
def test_generated_files_are_as_long_as_the_official_ones(kind):
    assert proving_key_bytes(material.circuit(kind)) == OFFICIAL_BYTES[kind]
    assert material.parameters(kind).params_path.stat().st_size == OFFICIAL_BYTES[kind]


def test_development_parameters_need_permission(copy, tmp_path):
    with pytest.raises(ParametersError, match="allow_dev_parameters"):
        copy.require_provable(False, tmp_path)
    assert copy.require_provable(True, tmp_path) == "development"


def test_an_official_key_does_not_vouch_for_a_damaged_params_file(published, tmp_path):
    assert published.require_provable(False, tmp_path) == "official"
    published.params_path.write_bytes(material.flipped(published.params_path.read_bytes(), 99999))
    with pytest.raises(ParametersError, match="published digest"):
        published.require_provable(False, tmp_path)


def test_hashing_an_official_file_can_be_cancelled(published, engine, options, tmp_path):
    options["parameter_cache"] = published.directory
    source, cancellation = material.job_file(tmp_path, "window-post"), engine().cancellation
    cancellation.request()
    with pytest.raises(CancelledError):
        make_plan(engine().settings, read_job(source), cancellation.check)
    assert make_plan(engine().settings, read_job(source)).parameters == "official"


def test_a_truncated_file_is_named(copy):
    copy.params_path.write_bytes(copy.params_path.read_bytes()[:-1])
    with pytest.raises(ParametersError, match=rf"{copy.params_path.name} is truncated"):
        copy.proving_key()


def test_files_from_two_set_ups_are_refused(copy):
    copy.vk_path.write_bytes(material.flipped(copy.vk_path.read_bytes(), 50))
    with pytest.raises(ParametersError, match="different set-ups"):
        copy.proving_key()


def test_generating_keeps_a_whole_set(copy):
    before = copy.vk_digest()
    development.generate(copy, material.circuit("window-post"))
    assert copy.vk_digest() == before


def test_nothing_is_generated_beside_official_files(published):
    other = ParameterSet(published.directory, material.parameters("winning-post").proof_type)
    with pytest.raises(ConfigurationError, match="holds the official"):
        development.generate(other, material.circuit("winning-post"))
    assert not other.params_path.exists()


def test_filecoins_own_directory_is_refused():
    with pytest.raises(ConfigurationError, match="Filecoin's own"):
        development.require_safe_directory(FILECOIN_PARAMETER_CACHE)


@pytest.mark.parametrize("size", REGISTERED_SIZES)
def test_sectors_per_window_post_partition(size):
    proof_type = default_type(Kind.WINDOW_POST, size)
    for extra in 0, 1:
        sectors = [(0, bytes(32))] * (proof_type.vanilla_per_partition + extra)
        assert (
            proof_type.scheme.partitions({"prover_id": bytes(32), "sectors": sectors}) == 1 + extra
        )
