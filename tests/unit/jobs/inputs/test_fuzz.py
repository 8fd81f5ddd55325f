"""Whatever is done to an input, the outcome is a job or a refusal."""

import gzip
import json
import random

import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.jobs.inputs.parse import parse_job
from tests.support import material, shapes
from tests.support.shapes import CASES, SHAPES

PIECES = [b'"', b"\\", b"[", b"]", b"{", b"}", b",", b"\0", b"\n", b"=", b"\xff" * 8, b"9" * 5000]
VALUES = [
    *(None, True, False, 0, -1, 1.5, 1e300, 2**64, 10**400),
    *("", " ", "0", "\ud800", "\N{ARABIC-INDIC DIGIT ONE}", "AAAA", "[1,2]", "bagboea4", "x" * 999),
    *([], [[]], [None], [""], [0] * 32, [255] * 32, [True] * 32, {}, {"/": None}, {"/": {}}),
]
ROUNDS = [25, pytest.param(500, marks=pytest.mark.slow)]


def mutated(data, rng):
    # The ends hold the fields, and the middle only proofs.
    near = rng.randrange(min(len(data), 600))
    at = rng.choice([near, len(data) - 1 - near, rng.randrange(len(data))])
    piece = rng.choice([b"", rng.randbytes(1), rng.choice(PIECES), data[near : near + 40]])
    return data[:at] + piece + data[at + rng.choice([0, 1, len(piece), 64, len(data)]) :]


def with_a_wrong_value(document, rng):
    if not document or not isinstance(document, dict | list) or rng.random() < 0.15:
        return rng.choice(VALUES)
    copy = document.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = with_a_wrong_value(copy[key], rng)
    return copy


def is_refused(data, flags):
    try:
        parse_job(data, flags).check()
    except BadInputError as error:
        refusal = str(error)
    else:
        return False
    assert len(refusal.encode()) < 1000
    return True


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize(("name", "kind"), CASES)
def test_mutated_bytes(name, kind, rounds):
    shape, job, rng = SHAPES[name], material.job(kind), random.Random(name + kind)
    plain, flags = shape.write(job), shape.flags(job)
    forms = [plain, plain, plain, gzip.compress(plain), plain.decode("latin-1").encode("utf-16")]
    refusals = sum(is_refused(mutated(rng.choice(forms), rng), flags) for _ in range(rounds))
    assert refusals > rounds / 2


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize(("name", "kind"), [c for c in CASES if SHAPES[c[0]].form == "json"])
def test_values_of_the_wrong_type(name, kind, rounds):
    shape, job, rng = SHAPES[name], material.job(kind), random.Random(name + kind)
    document, flags = json.loads(shape.write(job)), shape.flags(job)
    inputs = (shapes.compact(with_a_wrong_value(document, rng)) for _ in range(rounds))
    assert sum(is_refused(data, flags) for data in inputs) > rounds / 2


@pytest.mark.parametrize("kind", SHAPES["job"].kinds)
def test_flags_of_the_wrong_type(kind):
    job = material.job(kind)
    data, flags = job.encode().encode(), SHAPES["hex array"].flags(job)
    refused = [is_refused(data, {name: value}) for name in flags for value in [*VALUES, b"\1"]]
    assert sum(refused) > len(refused) / 2
