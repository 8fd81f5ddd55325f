"""What a host counts of its own work."""

import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_cuzk.engine.activity import DAY, HOUR, Activity, ActivityLog, labelled
from airflow_provider_cuzk.engine.host_registry import hosts
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.jobs.records import StepReport
from tests.support import material


def test_each_proof_and_partition_counts_once_however_often_it_is_asked_for(engine, tmp_path):
    source = material.job_file(tmp_path, "window-post", sectors=3)
    for _ in range(2):
        engine().finish(engine().plan_input(source, {}))
    activity = engine().host.activity.read()
    for counts in activity.totals, activity.last(HOUR)[1], activity.last(DAY)[1]:
        assert labelled(counts, "finished") == {("window-post",): 1}
        assert labelled(counts, "partitions") == {("cpu", "window-post", "2KiB"): 2}
    assert sorted(activity.pace) == ["prove window-post 2KiB", "synthesize window-post 2KiB"]


def test_two_pipelines_do_not_make_a_device_look_slower(tmp_path):
    log, proof_type = ActivityLog(tmp_path), default_type(Kind.POREP, "32GiB")
    for index in range(20):  # Each takes 20 s, and one ends every 10 s.
        began = datetime.fromtimestamp(10 * index, UTC)
        place = {"host": "rack", "device": "gpu0 (NVIDIA H100)", "stages": {}, "peak_bytes": 0}
        report = StepReport(step="prove", started_at=began, seconds=20, **place)
        log.note_step(proof_type, report, "gpu0")
    assert log.read().pace["prove porep 32GiB"] == pytest.approx(10, rel=0.02)
    assert labelled(log.read().totals, "partitions") == {("gpu0", "porep", "32GiB"): 20}


def test_sealing_beside_a_post_does_not_make_it_look_quick(tmp_path):
    log, began = ActivityLog(tmp_path), datetime.now(UTC)
    place = {"host": "rack", "device": "gpu0", "stages": {}, "peak_bytes": 0}
    for kind, seconds in (Kind.POREP, 99), (Kind.WINDOW_POST, 100):
        report = StepReport(step="prove", started_at=began, seconds=seconds, **place)
        log.note_step(default_type(kind, "32GiB"), report, "gpu0")
    assert log.read().pace["prove window-post 32GiB"] == pytest.approx(100)
    assert log.read().totals["busy_seconds gpu0"] == pytest.approx(100)


def test_a_job_fails_once_for_all_its_partitions(tmp_path):
    log = ActivityLog(tmp_path)
    for job in "one", "one", "other":
        log.note_failure("porep", "prove", job)
    assert log.read().totals == {"failed porep prove": 2}


def test_a_damaged_or_unwritable_record_fails_no_work(tmp_path):
    (tmp_path / "activity.json").write_text("{")
    ActivityLog(tmp_path).note_proof("porep")
    assert ActivityLog(tmp_path).read().totals == {"finished porep": 1}
    (unwritable := ActivityLog(tmp_path / "activity.json")).note_proof("porep")
    assert unwritable.read().totals == {}


def test_a_year_of_work_keeps_a_day_of_periods():
    activity, now = Activity(), time.time()
    for hours in reversed(range(365 * 24)):
        activity.add("finished porep", 1, now - hours * HOUR)
    assert activity.totals == {"finished porep": 365 * 24}
    assert [len(activity.periods[span]) for span in (HOUR, DAY)] == [1, 24]


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(1, 700)), min_size=1, max_size=12))
def test_partitions_that_overlap_keep_a_device_busy_once(spans):
    activity = Activity()
    for start, seconds in spans:
        activity.add_busy("gpu0", start, start + seconds)
    busy = {second for start, seconds in spans for second in range(start, start + seconds)}
    assert activity.totals["busy_seconds gpu0"] == pytest.approx(len(busy))


def test_a_card_that_has_gone_is_lost_until_it_is_drained(engine, cuzk):
    host, activity = engine().host, Activity()
    for name, age in ("gpu0", 2 * DAY), ("gpu1", HOUR), ("cpu1", HOUR):
        activity.add_busy(name, time.time() - age, time.time() - age + 1)
    host.announce()
    (host.settings.home / "activity.json").write_text(activity.model_dump_json())
    host.announce()
    assert [list(each.lost_cards) for each in hosts(host.store)] == [["gpu1"]]
    cuzk("devices", "drain", "gpu1")
    assert [each.lost_cards for each in hosts(host.store)] == [{}]
