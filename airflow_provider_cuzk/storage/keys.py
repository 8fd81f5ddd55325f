"""Keeps a stored proof from being handed out after the keys that accepted it were replaced."""

import hashlib
from contextlib import suppress

from airflow_provider_cuzk.errors import DamagedFileError, OtherKeyError, PermanentError
from airflow_provider_cuzk.filecoin.parameters.aggregation_key import AggregationKey
from airflow_provider_cuzk.filecoin.parameters.digests import remembered_digest
from airflow_provider_cuzk.filecoin.parameters.files import parameter_sets
from airflow_provider_cuzk.jobs.files import has_other_keys
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.directory import Store


def other_key(job: str, settings: Settings) -> OtherKeyError:
    return OtherKeyError(
        f"job {job} belongs to other parameters than those in {settings.parameter_cache}",
        "Submit the job again. If that does not help, give every host the same parameters.",
    )


def current_proof(store: Store, job: str, settings: Settings) -> bytes:
    """The verified proof of a job, given its id or URI, unless this host's keys would reject it."""
    files = store.finished(job)
    proof = files.read_proof()
    if has_other_keys(files.read_plan(), settings):
        raise other_key(files.id, settings)
    return proof


def has_current_proof(store: Store, job: str, settings: Settings) -> bool:
    with suppress(DamagedFileError, OtherKeyError, PermanentError):
        return bool(current_proof(store, job, settings))
    return False


def is_outdated(store: Store, job: str, settings: Settings) -> bool:
    """Whether the job is known to belong to other keys. One that has left the store is not."""
    with suppress(PermanentError):
        return has_other_keys(store.planned(job).read_plan(), settings)
    return False


def keys_fingerprint(settings: Settings) -> str:
    """Changes whenever any file that verifies proofs does."""
    paths = {each.vk_path for each in parameter_sets(settings.parameter_cache)}
    paths.add(AggregationKey(settings.parameter_cache).path)
    digests = [remembered_digest(path, settings.digests) for path in sorted(paths) if path.exists()]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:32]
