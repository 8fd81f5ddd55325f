"""A proxy in the environment catches no local call, and a broken one causes no traceback."""

import os

import httpx
import pytest

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.utils import proxies
from tests.support.file_server import serving

BROKEN = ["socks5://127.0.0.1:1", "gopher://a", "http://a:port"]


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.2", "::1", "10.0.0.5", "api-server", "airflow.internal."]
)
def test_these_hosts_are_local(host):
    assert proxies.is_local(host)


@pytest.mark.parametrize("host", ["example.org", "8.8.8.8", "localhost.example.org"])
def test_these_are_not(host):
    assert not proxies.is_local(host)


@pytest.mark.parametrize("broken", [None, *BROKEN])
def test_the_login_goes_straight_to_a_local_api(cuzk, options, broken):
    with serving() as api, serving() as proxy:
        options.update(api_url=api.url, api_username="admin", api_password="private")
        cuzk.extra_environment.update(http_proxy=proxy.url, ALL_PROXY=broken or proxy.url)
        errors = cuzk.start("pools", "sync").communicate()[1]
    assert "Airflow answered auth/token with 501" in errors  # That server knows no POST.
    assert "Traceback" not in errors


def test_a_public_host_is_reached_through_the_proxy(monkeypatch):
    with serving() as proxy:
        proxy.files["http://example.org/file"] = b"from the proxy"
        monkeypatch.setenv("http_proxy", proxy.url)
        with proxies.client_for("http://example.org") as client:
            assert client.get("http://example.org/file").content == b"from the proxy"


@pytest.mark.parametrize("proxy", BROKEN)
def test_a_broken_proxy_is_named_and_kept_from_our_airflow(monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy)
    with pytest.raises(ConfigurationError, match="a proxy in the environment cannot be used"):
        proxies.client_for("https://example.org")
    assert "all_proxy" not in proxies.sparing_loopback(os.environ)


def test_the_tasks_of_our_airflow_reach_loopback_directly(monkeypatch):
    with serving() as api, serving() as proxy:
        api.files["/health"] = b"direct"
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("NO_PROXY", "mine.example.org")
        for name, value in proxies.sparing_loopback(os.environ).items():
            monkeypatch.setenv(name, value)
        assert httpx.get(f"{api.url}/health").content == b"direct"
    assert "mine.example.org" in os.environ["no_proxy"]
