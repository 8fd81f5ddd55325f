"""Inputs that never end, never come, or do not fit."""

import fcntl
import os
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from airflow_provider_cuzk.errors import BadInputError, ExpiredError
from tests.support import material
from tests.support.command import PROGRAM


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


def test_a_task_reads_only_regular_files(engine, fifo):
    for location in fifo, fifo.as_uri(), "/dev/zero":
        with pytest.raises(BadInputError, match="a task reads only regular files"):
            engine().plan_input(location, {})
        with pytest.raises(BadInputError, match="regular files"), engine().reading(location, {}):
            pass


def test_the_deadline_ends_a_read_that_hangs(engine, tmp_path):
    """A lease makes every other `open` wait, as a dead NFS server would."""
    source = material.job_file(tmp_path, "window-post")
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with source.open("r+b") as holder:
        fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        engine().cancellation.deadline = datetime.now(UTC) + timedelta(seconds=1)
        with pytest.raises(ExpiredError):
            engine().plan_input(source, {})
        assert fcntl.fcntl(holder, fcntl.F_GETLEASE) != fcntl.F_UNLCK  # The open still waits.
    signal.signal(signal.SIGIO, before)


def test_the_deadline_ends_a_commands_wait_for_a_pipe(cuzk, fifo):
    failed = cuzk("prove", fifo, "--out", "proof", "--deadline", "2s", status=1)
    assert "has passed" in failed.stderr


def test_a_command_still_takes_a_pipe(cuzk):
    job = material.job("window-post")
    command = [PROGRAM, "check", "/dev/stdin", "--json"]
    done = subprocess.run(
        command,
        input=job.encode(),
        env=cuzk.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert job.digest in done.stdout


@pytest.mark.parametrize(
    "command", [("prove", "--out", "proof"), ("check",), ("submit",), ("verify", "proof")]
)
def test_no_command_reads_more_than_the_budget_allows(cuzk, options, tmp_path, command):
    options["total_budget"] = "500MiB"
    name, *rest = command
    assert "within the budget of 500MiB" in cuzk.refusal(name, "/dev/zero", *rest)
    with (tmp_path / "large").open("wb") as file:
        file.truncate(100 << 20)
    assert "planning large needs 848MiB" in cuzk.refusal(name, "large", *rest)
    assert not list(options["home"].glob(".input*"))


def test_a_name_may_have_any_bytes(engine, tmp_path):
    source = material.job_file(tmp_path, "window-post")
    with engine().reading(source.rename(tmp_path / os.fsdecode(b"caf\xe9")), {}) as job:
        assert job.digest == material.job("window-post", "2KiB", 1, 0).digest


def test_a_machine_that_only_checks_a_file_is_no_host(cuzk, tmp_path):
    cuzk("check", material.job_file(tmp_path, "window-post"))
    assert cuzk.json("hosts")["hosts"] == []
