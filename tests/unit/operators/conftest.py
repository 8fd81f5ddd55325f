"""Airflow is imported late, once the tests have an `AIRFLOW_HOME` of their own."""

import pytest


@pytest.fixture
def sdk():
    import airflow.sdk

    return airflow.sdk


@pytest.fixture
def ours():
    import airflow_provider_cuzk

    return airflow_provider_cuzk


@pytest.fixture
def dag(sdk):
    with sdk.DAG("own", auto_register=False) as dag:
        yield dag
