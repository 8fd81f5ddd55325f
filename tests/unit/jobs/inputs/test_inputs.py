import base64
import json

import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import find_type
from airflow_provider_cuzk.jobs.inputs.parse import parse_job, read_job
from airflow_provider_cuzk.jobs.job import sample_job
from airflow_provider_cuzk.jobs.values import parse_commitment
from tests.support import material


def array_and_flags(job):
    statement = job.statement.model_dump(mode="json", exclude_none=True)
    flags = {name: statement[name] for name in job.statement.kind.flags if name in statement}
    return material.as_array(job.vanilla).encode(), flags | {"kind": statement["kind"]}


def edited(job, **changes):
    return json.dumps(json.loads(job.encode()) | changes).encode()


@pytest.mark.parametrize("kind", Kind)
def test_a_job_file_reads_back_as_the_same_job(kind):
    job = material.job(kind)
    again = parse_job(job.encode().encode(), {})
    again.check()
    assert again.digest == job.digest != material.job(kind, variant=1).digest


@pytest.mark.parametrize("kind", ["window-post", "winning-post", "snap-deals"])
def test_an_array_with_flags_is_the_same_job(kind):
    job = material.job(kind)
    assert parse_job(*array_and_flags(job)).digest == job.digest


@pytest.mark.parametrize("number", [0, 10, 15])
def test_the_other_porep_types(number):
    job = sample_job(find_type(number, (Kind.POREP,)))
    job.check()
    assert job.statement.partitions == (13 if number == 15 else 1)


def test_sector_order_duplicates_and_masking_do_not_matter():
    job = material.job("window-post", sectors=5)
    _, flags = array_and_flags(job)
    randomness = job.statement.randomness
    flags["randomness"] = base64.b64encode(
        randomness[:31] + bytes([randomness[31] | 0xC0])
    ).decode()
    shuffled = material.as_array([*job.vanilla[::-1], job.vanilla[2]])
    assert parse_job(shuffled.encode(), flags).digest == job.digest


def test_a_lotus_bench_file():
    job = read_job(material.lotus_c1())
    job.check()
    assert (job.statement.miner, job.statement.sector) == (1001, 0)
    assert job.statement.registered_proof == "StackedDrg2KiBV1_1"


def test_a_lotus_bench_file_without_its_miner_needs_the_flag():
    document = json.loads(material.lotus_c1().read_bytes())
    del document["Miner"]
    data = json.dumps(document).encode()
    with pytest.raises(BadInputError, match="not sealed by miner f01000"):
        parse_job(data, {})
    assert parse_job(data, {"miner": "t01001"}).digest == read_job(material.lotus_c1()).digest


def test_a_cid_is_its_digest():
    cid = "bagboea4b5abcbx3jccdohrttzfneleehcpkmle4oltwuh4q3rcf5tpdodaoj6mtl"
    digest = "df691086e3c673c95a45908713d4c5938e5ced43f21b888bd9bc6e181c9f326b"
    assert parse_commitment("comm_r_new", cid).hex() == digest
    with pytest.raises(BadInputError, match="unsealed CID"):
        parse_commitment("comm_d_new", cid)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b'{"format": "airflow-cuzk-job", "van', "truncated"),
        (b"[1, 2", "truncated"),
        (b"<html>", "not valid JSON"),
        (b"\xff\xfe\xfd", "not JSON text"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a": 1}', "no input that we know"),
        (b"[17]", "must be a base64 or hex string"),
        (b"[]", "no vanilla proofs"),
        (b'{"Phase1Out": "!"}', "not base64"),
        (b"\x1f\x8b\x08\0", "gzip data is truncated"),
        (b"\x1f\x8b\x08\0" + b"\xff" * 20, "gzip data is damaged"),
        (b"PK\x03\x04", "plain or in gzip"),
        (b'["AAAA"]', "does not name its proof type"),
        (b'{"Phase1Out": "e30="}', "not a whole commit-1 output"),
        (b'{"format": "airflow-cuzk-job", "version": 2}', "format version 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_input_names_its_cause(data, cause):
    with pytest.raises(BadInputError, match=cause):
        parse_job(data, {})


@pytest.mark.parametrize(
    ("kind", "changes", "flags", "cause"),
    [
        ("porep", {"miner": 1001}, {}, "not sealed by miner f01001"),
        ("porep", {"sector": 9}, {}, "as sector 9"),
        ("porep", {}, {"miner": "f01001"}, "the file's miner is 1000"),
        ("porep", {}, {"kind": "snap-deals"}, "not for snap-deals"),
        ("porep", {}, {"randomness": "00" * 32}, "--randomness does not apply"),
        ("porep", {}, {"registered_proof": "8"}, "but --registered-proof is StackedDrg32GiBV1_1"),
        ("porep", {"vanilla": []}, {}, "no vanilla proofs"),
        ("window-post", {"randomness": None}, {}, "Give --randomness"),
        ("window-post", {"miner": "f1abc"}, {}, "is not a miner"),
        ("window-post", {"randomness": "00" * 32}, {}, "sector 1 does not verify"),
        ("snap-deals", {"comm_d_new": "01" * 32}, {}, "partition 0 does not verify"),
    ],
)
def test_inconsistent_input_names_its_cause(kind, changes, flags, cause):
    with pytest.raises(BadInputError, match=cause):
        parse_job(edited(material.job(kind), **changes), flags).check()


@pytest.mark.parametrize(
    ("kind", "sectors", "item", "name"),
    [
        ("porep", 1, 0, "partition 0"),
        ("snap-deals", 1, 0, "partition 0"),
        ("winning-post", 1, 0, "sector 1"),
        ("window-post", 5, 3, "sector 4"),
    ],
)
def test_a_damaged_vanilla_proof_is_named(kind, sectors, item, name):
    job = material.job(kind, sectors=sectors)
    whole = job.vanilla[item]
    flips = [material.flipped(whole, at) for at in range(41, len(whole), len(whole) // 23)]
    for damaged in whole[:-1], whole + b"\0", *flips:
        vanilla = [*job.vanilla[:item], damaged, *job.vanilla[item + 1 :]]
        data = edited(job, vanilla=json.loads(material.as_array(vanilla)))
        with pytest.raises(BadInputError, match=name):
            parse_job(data, {}).check()
