import json
import subprocess

import psutil

from airflow_provider_cuzk.deploy import process_tree
from airflow_provider_cuzk.utils.processes import ProcessId
from tests.support.waiting import until


def test_recorded_processes_are_stopped_and_a_later_one_with_the_same_id_is_not(tmp_path):
    with subprocess.Popen(["sh", "-c", "sleep 600 & wait"]) as process:
        head = psutil.Process(process.pid)
        (child,) = until(head.children)
        earlier = head.pid, ProcessId.of(head.pid).started - 1
        (tmp_path / "components.json").write_text(json.dumps([earlier]))
        process_tree.stop_recorded(tmp_path)
        survived = process.poll() is None

        process_tree.record(tmp_path, [head.pid])
        process_tree.stop_recorded(tmp_path)
    assert survived
    assert not head.is_running()
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
