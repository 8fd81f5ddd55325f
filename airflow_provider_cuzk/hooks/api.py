"""The connection type that holds the login for Airflow's own REST API."""

from typing import Any

from airflow.sdk import BaseHook


class CuzkApiHook(BaseHook):
    """Gives the connection its form in the UI. The command and the gateway read it directly."""

    conn_name_attr = "api_conn_id"
    default_conn_name = "cuzk_api"
    conn_type = "cuzk"
    hook_name = "cuzk: Airflow's API"

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {
            "hidden_fields": ["schema", "port", "extra"],
            "relabeling": {"host": "Airflow's address", "password": "Password or bearer token"},
            "placeholders": {
                "host": "http://airflow.internal:8080",
                "login": "Leave this empty for a bearer token",
            },
        }
