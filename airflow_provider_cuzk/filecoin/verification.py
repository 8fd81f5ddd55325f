"""Whether the files that verify a statement's proof are there, whole and allowed."""

from collections.abc import Callable

from airflow_provider_cuzk.filecoin.parameters.aggregation_key import AggregationKey
from airflow_provider_cuzk.filecoin.parameters.digests import remembered_digest
from airflow_provider_cuzk.filecoin.parameters.files import Origin, ParameterSet
from airflow_provider_cuzk.filecoin.statement import Statement
from airflow_provider_cuzk.settings import Settings


def require_verifiable(
    statement: Statement, settings: Settings, check: Callable[[], None] = lambda: None
) -> Origin:
    """Official only if the `.vk` is, and for an aggregate the `.srs` too."""
    directory, allowed = settings.parameter_cache, settings.allow_dev_parameters
    parameters = ParameterSet(directory, statement.proof_type)
    parameters.verifying_key()
    origins = {parameters.require_allowed(allowed)}
    if statement.aggregated:
        key = AggregationKey(directory)
        origins.add(key.require_allowed(allowed, settings.digests, statement.partitions, check))
    return "development" if "development" in origins else "official"


def keys_digest(statement: Statement, settings: Settings) -> str:
    """Of all that the verdict on a proof depends on. Call `require_verifiable` first."""
    digest = ParameterSet(settings.parameter_cache, statement.proof_type).vk_digest()
    if statement.aggregated:
        srs = AggregationKey(settings.parameter_cache).path
        digest += f" {remembered_digest(srs, settings.digests)}"
    return digest
