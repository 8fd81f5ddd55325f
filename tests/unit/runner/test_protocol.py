import json
import subprocess
import sys

import pytest

from airflow_provider_cuzk.errors import ProtocolError
from airflow_provider_cuzk.launchers.base import RUNNER_MODULE
from airflow_provider_cuzk.runner import protocol
from airflow_provider_cuzk.runner.heartbeat import HeartbeatFile, last_heartbeat
from airflow_provider_cuzk.runner.protocol import CancelRequest, Message, RetireRequest

LATER = protocol.VERSION + 1


def test_a_request_and_a_message_carry_the_version(tmp_path):
    for expected, sent in (
        (protocol.REQUESTS, CancelRequest(job=tmp_path, partition=1)),
        (protocol.MESSAGES, Message(log="line")),
    ):
        data = protocol.encode(sent)
        assert protocol.decode(expected, data) == sent
        with pytest.raises(ProtocolError, match=f"versions {LATER} and {protocol.VERSION}"):
            protocol.decode(expected, json.dumps(json.loads(data) | {"version": LATER}))


def test_a_prover_of_any_version_can_be_asked_to_retire():
    data = protocol.encode(RetireRequest())
    assert json.loads(data) == {"request": "retire"}
    assert protocol.decode(protocol.REQUESTS, data) == RetireRequest()


@pytest.mark.parametrize("data", [b"", b"[]", b'{"request": "dance"}', b"\xff"])
def test_what_cannot_be_read_names_the_remedy(data):
    with pytest.raises(ProtocolError, match=r"cannot be read.*image build"):
        protocol.decode(protocol.REQUESTS, data)


def test_a_runner_refuses_a_spec_of_another_version():
    command = [sys.executable, "-m", RUNNER_MODULE, json.dumps({"version": LATER})]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"versions {LATER} and" in done.stdout


def test_a_heartbeat_of_another_version_is_not_misread(tmp_path):
    path = tmp_path / "heartbeat"
    HeartbeatFile(path).beat(500)
    assert last_heartbeat(path) == (1, 500, protocol.VERSION)
    path.write_text(f"1 500 {LATER}")
    assert last_heartbeat(path) is None
