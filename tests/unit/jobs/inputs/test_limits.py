"""The limits on an input, and the memory that is reserved for reading it."""

import gzip
import json
import random
import subprocess
import sys
import tracemalloc

import pytest

from airflow_provider_cuzk.engine.sizing import for_plan
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import find_type
from airflow_provider_cuzk.jobs.inputs import unpacking
from airflow_provider_cuzk.jobs.inputs.documents import MAX_DEPTH, MAX_VALUES
from airflow_provider_cuzk.jobs.inputs.parse import MAX_INPUT_BYTES, parse_job, read_job
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.resources.estimates import plan_bytes
from airflow_provider_cuzk.utils.units import MiB
from tests.support import material, shapes
from tests.support.shapes import SHAPES


def refuse_in_little_memory(path, cause):
    tracemalloc.start()
    try:
        reserved = for_plan(path, {}).private_bytes
        with pytest.raises(BadInputError, match=cause):
            read_job(path)
        assert tracemalloc.get_traced_memory()[1] < reserved < 128 * MiB
    finally:
        tracemalloc.stop()


def test_a_file_beyond_the_limit_is_not_read(tmp_path):
    with (tmp_path / "input").open("wb") as file:
        file.truncate(MAX_INPUT_BYTES + 1)
    refuse_in_little_memory(tmp_path / "input", "larger than 2GiB")


def test_a_gzip_bomb_is_not_unpacked(tmp_path):
    (tmp_path / "input").write_bytes(gzip.compress(b" " * 16 * MiB) * 256)
    refuse_in_little_memory(tmp_path / "input", "more than 500 times its size")


@pytest.mark.parametrize("filler", [bytes(20), gzip.compress(b"")], ids=["zeros", "members"])
def test_gzip_that_holds_next_to_nothing_is_not_read_through(filler):
    with pytest.raises(BadInputError, match="mostly padding or empty members"):
        parse_job(gzip.compress(b"[]") + filler * MiB, {})


def test_gzip_that_packs_less_well_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_INPUT_BYTES", 64 * MiB)
    (tmp_path / "input").write_bytes(gzip.compress(random.Random(0).randbytes(4096) * 256) * 65)
    refuse_in_little_memory(tmp_path / "input", "unpacks to more than 64MiB")


@pytest.mark.parametrize(
    "make",
    [
        lambda count: b"[" + b"[]," * count + b"[]]",
        lambda count: b"{" + b"".join(b'"%d":0,' % key for key in range(count)) + b'"":0}',
        lambda count: b'{"c1out":{"vanilla_proofs":{"":[' + b"[]," * count + b"[]]}}}",
        lambda count: b'{"format":' + b"[" * 9 + b"[]," * count + b"[]" + b"]" * 9 + b"}",
    ],
    ids=["items", "keys", "partitions", "deep items"],
)
def test_many_small_values_are_not_built(tmp_path, make):
    (tmp_path / "input").write_bytes(make(5 * MAX_VALUES))
    refuse_in_little_memory(tmp_path / "input", "more than 100,000 values")


def test_the_limit_on_nesting_is_exact_and_ignores_strings():
    job = material.job("window-post")

    def nested(levels):
        note = json.dumps('\\"' + "[" * MiB + "\\")
        return f'{{"note":{"[" * levels}{note}{"]" * levels},{job.encode()[1:]}'.encode()

    assert parse_job(nested(MAX_DEPTH - 1), {}).digest == job.digest
    with pytest.raises(BadInputError, match="more than 64 levels"):
        parse_job(nested(MAX_DEPTH), {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_plan_is_ranked_and_sized_by_the_content(tmp_path, encoding, pack):
    content = material.job("winning-post").encode().encode(encoding)
    (tmp_path / "input").write_bytes(pack(content))
    need = for_plan(tmp_path / "input", {})
    assert need.priority == Kind.WINNING_POST.priority
    assert need.private_bytes == plan_bytes(len(content))


@pytest.mark.slow
def test_the_largest_job_is_within_the_limits():
    """64GiB non-interactive PoRep has no sample, but its partitions are like interactive ones."""
    sample, proof_type = material.job("porep", "64GiB"), find_type(19, (Kind.POREP,))
    statement = sample.statement.model_copy(update={"registered_proof": proof_type.name})
    del statement.__dict__["proof_type"]
    fields = statement.model_dump() | {"replica_id": statement.expected_replica_id()}
    job = Job.build(proof_type, fields, (sample.vanilla * 13)[:126])
    data = shapes.lotus_c1(job)
    assert 2 * len(data) < MAX_INPUT_BYTES, "it must fit in UTF-16 too"
    assert parse_job(data, {}).digest == job.digest


_PLAN = """
import json, sys
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from airflow_provider_cuzk.resources.usage import GrowthGauge, MemoryMonitor
with MemoryMonitor(GrowthGauge()) as monitor:
    job = read_job(sys.argv[1], json.loads(sys.argv[2]))
    job.check()
    job.encode().encode()
print(monitor.peak)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "encoding"), [("c1.json", "utf-8-sig"), ("damocles", "utf-16"), ("supraseal", None)]
)
def test_reading_a_mainnet_job_stays_within_its_reservation(tmp_path, name, encoding):
    shape, job = SHAPES[name], material.job("porep", "32GiB")
    data = shape.write(job)
    if shape.form == "json":
        # One wide character makes Python hold the whole text at four bytes for each.
        data = ('{"note":"\N{ROCKET}",' + data[1:].decode()).encode(encoding)
    (tmp_path / "input").write_bytes(gzip.compress(data, 1))
    command = [sys.executable, "-c", _PLAN, tmp_path / "input", json.dumps(shape.flags(job))]
    peak, reserved = int(subprocess.check_output(command)), for_plan(tmp_path / "input", {})
    print(name, encoding, len(data) // MiB, peak // MiB, reserved.private_bytes // MiB)
    assert len(data) < peak < reserved.private_bytes
