"""Keeps the proxies in the environment away from calls to this host and its own network."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx

from airflow_provider_cuzk.errors import ConfigurationError

_PRIVATE_DOMAINS = ".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa"
_LOOPBACK = "localhost,127.0.0.1"


def is_local(host: str) -> bool:
    """Whether the name or address has no meaning on the internet, where a proxy would look."""
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    name = host.lower().rstrip(".")
    return "." not in name or name.endswith(_PRIVATE_DOMAINS)


def client_for(url: httpx.URL | str, *, verify: bool = True, **options: Any) -> httpx.Client:
    """A client for calls to that URL's host. It uses a proxy only for a public one."""
    if is_local(httpx.URL(url).host):
        # With a transport of its own, httpx reads no proxy and still reads SSL_CERT_FILE.
        return httpx.Client(transport=httpx.HTTPTransport(verify=verify), **options)
    try:
        return httpx.Client(verify=verify, **options)
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        # Not quoted, because a proxy's URL may hold a password.
        raise ConfigurationError(
            f"a proxy in the environment cannot be used ({type(error).__name__})",
            "Check http_proxy, https_proxy, all_proxy and no_proxy. SOCKS needs `httpx[socks]`.",
        ) from None


def sparing_loopback(environment: Mapping[str, str]) -> dict[str, str]:
    """This process's environment, changed so that Airflow's own calls reach loopback directly."""
    try:
        client_for("https://example.org").close()
    except ConfigurationError:  # No task could start, since Airflow's client reads them too.
        return {k: v for k, v in environment.items() if not k.lower().endswith("_proxy")}
    given = environment.get("no_proxy") or environment.get("NO_PROXY")
    spared = f"{given},{_LOOPBACK}" if given else _LOOPBACK
    return {**environment, "no_proxy": spared, "NO_PROXY": spared}
