"""What the inbox says of a wrong or missing flag."""

import json

import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.inbox.arrivals import arrivals
from airflow_provider_cuzk.jobs.inputs.parse import read_job
from tests.support import material


def read(inbox, content, flags):
    (inbox / "a --miner").write_text(content)
    if flags is not None:
        (inbox / "a --miner.flags").write_bytes(flags)
    (arrival,) = arrivals(inbox)
    given, options = arrival.read_flags()
    return read_job(arrival.path, given), options


def refusal(inbox, content, flags):
    with pytest.raises(BadInputError) as raised:
        read(inbox, content, flags and flags.encode())
    assert raised.value.to_data()["class"] == "BadInputError"
    text = str(raised.value).replace(f"{inbox}/a --miner", "NAME")
    assert "--" not in text
    return text


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('"miner": "f0x"', "NAME.flags, line 3: miner is a string of length 3"),
        ('"miner": 7', 'miner is 1000, but "miner" on line 3 of NAME.flags is 7'),
        ('"sector": 7', '"sector" on line 3 of NAME.flags does not apply to window-post'),
        ('"minor": 7', "NAME.flags, line 3: there is no key 'minor'"),
        ('"kind": "post"', "NAME.flags, line 3: 'post' is not a kind of proof"),
        ('"kind": "porep"', "NAME.flags, line 3: this is an input for window-post"),
        ('"registered-proof": "x"', "NAME.flags, line 3: registered_proof is not a registered"),
        ('"registered-proof": 5', '"registered_proof" on line 3 of NAME.flags is Stacked'),
        ('"randomness": "00"', "NAME.flags, line 3: randomness must be 32 bytes"),
        ('"deadline": "soon"', "NAME.flags, line 3: 'soon' is not a deadline"),
        ('"force": "yes"', "NAME.flags, line 3: force must be true or false"),
        ('"job-name": "b"', "NAME.flags, line 3: the key 'job-name' is on line 2 too"),
        ('"miner" 7', "NAME.flags, line 3, column 9: not valid JSON"),
    ],
)
def test_a_wrong_entry_is_named_by_its_line(tmp_path, entry, expected):
    flags = f'{{\n"job_name": "{{ \\"miner\\": ",\n{entry}\n}}'
    assert expected in refusal(tmp_path, material.job("window-post").encode(), flags)


def test_a_nested_key_is_not_taken_for_a_flag(tmp_path):
    flags = '{"miner": "x",\n"job_name": {"miner": 1}}'
    assert "line 1: miner" in refusal(tmp_path, material.job("window-post").encode(), flags)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (None, 'Give "registered_proof" in NAME.flags.'),
        ('{"registered_proof": 0}', 'Give "miner", "randomness" in NAME.flags.'),
        ("[]", "NAME.flags is not a JSON object"),
    ],
)
def test_a_missing_flag_is_asked_for_in_the_file(tmp_path, flags, expected):
    bare = material.as_array(material.job("winning-post").vanilla)
    assert expected in refusal(tmp_path, bare, flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sound_flags_are_applied(tmp_path, encoding):
    job = material.job("winning-post")
    flags = {"miner": 1000, "registered-proof": 0, "randomness": job.statement.randomness.hex()}
    text = json.dumps(flags | {"force": True, "job_name": "block"})
    found, options = read(tmp_path, material.as_array(job.vanilla), text.encode(encoding))
    assert found.digest == job.digest
    assert options == {"force": True, "deadline": None, "job_name": "block"}
