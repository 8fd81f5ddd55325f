"""Fills the templates. Everything is escaped, and the browser may load nothing from elsewhere."""

import secrets
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from airflow_provider_cuzk.monitoring.entries import retry_request
from airflow_provider_cuzk.plugin import PREFIX, airflow_root
from airflow_provider_cuzk.utils.units import format_duration, format_size


def _ago(moment: datetime | float) -> str:
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    return format_duration(datetime.now(UTC).timestamp() - seconds)


def _url(route: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{airflow_root()}{PREFIX}/{route}?{urlencode(given)}".removesuffix("?")


_templates = Environment(
    loader=PackageLoader(str(__package__)),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(size=format_size, duration=format_duration, ago=_ago)
_templates.globals.update(
    url=_url, root=airflow_root(), retry_request=retry_request, time=time.time
)


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    nonce = secrets.token_urlsafe(16)
    page = _templates.get_template(template).render(values, nonce=nonce)
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
        "connect-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'self'; "
        "base-uri 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return HTMLResponse(page, status, headers)
