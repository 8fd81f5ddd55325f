"""Finds the address of Airflow's REST API and the login for it."""

import os
from dataclasses import dataclass, field, replace

from airflow_provider_cuzk.settings import SECTION, Settings, has_airflow
from airflow_provider_cuzk.storage.connection import address_of, find_connection, variable_of


@dataclass(frozen=True)
class Login:
    url: str
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    problem: str = ""
    """Why there is no login, if there is none."""


def find_login(settings: Settings) -> Login:
    """The `api_*` settings come first, and then the connection that `api_conn_id` names.

    It may run a command, or ask a database or a secrets backend, so call it only when needed.
    """
    username, password, token = settings.api_username, settings.api_password, settings.api_token
    login, name = Login(settings.api_url, username, password, token), settings.api_conn_id
    if username or token:
        return login
    missing = f"Airflow gave no connection {name}"
    if variable_of(name) not in os.environ and not has_airflow(os.environ):
        return replace(login, problem=missing)  # Importing Airflow to ask would take seconds.
    try:
        connection = find_connection(name)
    except Exception as error:
        return replace(login, problem=f"{missing} ({type(error).__name__})")
    address = None if settings.lookup(SECTION, "api_url") else address_of(connection, "http")
    url, secret = address or login.url, connection.password or ""
    return Login(url, connection.login, secret) if connection.login else Login(url, token=secret)
