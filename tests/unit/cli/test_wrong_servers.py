"""An api_url that points at something other than Airflow."""

import pytest

from airflow_provider_cuzk.deploy.standalone import free_port
from tests.support.servers import answering


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, b"<html>", "is not Airflow's API"),
        (200, b"{}", "is not Airflow's API"),
        (301, b"<html>", "(301)"),
        (404, b"<html>", "POST pools (404)"),
    ],
)
def test_pools_sync_does_not_claim_success(cuzk, options, status, body, cause):
    with answering(status, body) as url:
        options.update(api_url=url, api_token="token")
        assert cause in cuzk.refusal("pools", "sync")


def test_a_malformed_address(cuzk, options):
    options["api_url"] = "http://127.0.0.1:80a"
    assert "api_url" in cuzk.refusal("pools", "sync")


@pytest.mark.parametrize(
    ("form", "status"), [("http://{}:{}", 1), ("http://{}:{}a", 2), ("{}:{}", 2)]
)
def test_a_password_in_the_address_is_never_shown(cuzk, options, form, status):
    options["api_url"] = form.format("admin:sesame@127.0.0.1", free_port())
    message = cuzk("pools", "sync", status=status).stderr
    assert ("api_url" in message, "sesame" in message) == (True, False)
