from datetime import UTC, datetime

import pendulum
import pytest

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.utils.deadlines import parse_deadline

START = pendulum.datetime(2030, 1, 31, 18, 30, tz="Europe/Paris")


@pytest.mark.parametrize(
    "text",
    [
        "30m",
        " 0.5H ",
        "2030-01-31T18:00:00Z",
        "2030-01-31t18:00z",
        "2030-01-31 18:00",
        "2030-01-31T13:00:00-05:00",
        pendulum.datetime(2030, 1, 31, 18),
    ],
)
def test_spellings_of_one_deadline(text):
    assert parse_deadline(text, START) == datetime(2030, 1, 31, 18, tzinfo=UTC)


@pytest.mark.parametrize("text", [None, "", " ", "None"])
def test_no_deadline(text):
    assert parse_deadline(text, START) is None


@pytest.mark.parametrize(
    "text", ["soon", 1800, "20300131", "-5m", "9" * 19 + "d", "2030-02-30", []]
)
def test_what_is_no_deadline(text):
    with pytest.raises(BadInputError, match="is not a deadline"):
        parse_deadline(text, START)
