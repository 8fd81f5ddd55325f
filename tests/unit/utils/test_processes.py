import subprocess

import psutil

from airflow_provider_cuzk.utils.processes import ProcessId
from tests.support.waiting import until


def test_a_process_is_found_until_it_ends_even_if_nobody_has_waited_for_it():
    with subprocess.Popen(["sleep", "600"]) as child:
        known = ProcessId.of(child.pid)
        found = known.find(), known._replace(started=known.started - 1).find()
        child.kill()
        until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
        assert known.find() is None
    assert (found[0].pid, found[1]) == (child.pid, None)
    assert ProcessId.of(child.pid).find() is None


def test_setting_the_clock_changes_no_id(monkeypatch):
    known, boot_time = ProcessId.of(psutil.Process().pid), psutil.boot_time()
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: boot_time + 3600)
    assert psutil.boot_time() != boot_time
    assert known.find()
