from contextlib import nullcontext
from unittest.mock import Mock

from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import default_type
from airflow_provider_cuzk.gateway import express
from airflow_provider_cuzk.settings import Settings


def test_a_warm_up_that_failed_is_finished_once_later(monkeypatch):
    lane, engine, sample = express.Express(Settings.of()), Mock(), Mock()
    engine.keep_loaded.side_effect = LaunchError("Docker is starting"), None, None
    monkeypatch.setattr(lane, "engine", lambda: nullcontext(engine))
    monkeypatch.setattr(express, "sample_job", sample)
    counts = []
    for _ in range(3):
        lane._warm_up(default_type(Kind.WINNING_POST, "2KiB"))
        counts.append(sample.return_value.check.call_count)
    assert counts == [0, 1, 1]
