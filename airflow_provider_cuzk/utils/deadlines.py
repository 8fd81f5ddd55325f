"""A job's deadline, as people give it."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.utils.units import parse_duration

DEADLINE_HELP = (
    "When the proof becomes useless, and its work is dropped: a time such as "
    "2030-01-31T18:00:00Z (UTC if it has no zone), or a duration from now such as 30m."
)

AFTER_THE_DEADLINE = "Submit the job with a later deadline: its proved partitions are kept."

ALERT_DEADLINE = "alert_deadline"
"""The key in a run's conf of a deadline that arms the alert, and at which no work is dropped."""


def deadline_text(value: object) -> str | None:
    """As it would be typed, or None for no deadline."""
    text = f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value).strip()
    return None if text in ("", "None") else text  # A template renders an empty Param as "None".


def parse_deadline(value: object, start: datetime) -> datetime | None:
    """In UTC. A duration counts from `start`, and needs its unit: a number could be an epoch."""
    if (text := deadline_text(value)) is None:
        return None
    if not text.replace(".", "").isdecimal():
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromtimestamp(start.timestamp() + parse_duration(text), UTC)
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    raise BadInputError(
        f"{text[:80]!r} is not a deadline", "Give a time such as 2030-01-31T18:00:00Z, or 30m."
    )
