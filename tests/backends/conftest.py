import pytest

from airflow_provider_cuzk.backends.cpu import CpuBackend


@pytest.fixture(params=["cpu"])
def backend(request):
    return CpuBackend()
