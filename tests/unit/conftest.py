import pytest

_SERVICES = {"airflow", "docker", "s3"}


@pytest.fixture(autouse=True)
def _without_services(request):
    """Slow tests are no part of `make test-unit`, and may use what they like."""
    used = _SERVICES & set(request.fixturenames)
    if used and not request.node.get_closest_marker("slow"):
        pytest.fail(f"a test that uses {', '.join(used)} belongs in tests/system")
