"""Completes one file over HTTP. It knows nothing of digests, so the caller must check the file."""

import logging
import os
import re
import time
from dataclasses import dataclass
from http import HTTPStatus
from itertools import chain
from pathlib import Path

import httpx

from airflow_provider_cuzk.errors import CuzkError, DiskFullError
from airflow_provider_cuzk.filecoin.parameters.digests import Progress, short_name
from airflow_provider_cuzk.utils.files import require_room
from airflow_provider_cuzk.utils.proxies import client_for
from airflow_provider_cuzk.utils.units import KiB, MiB, format_size

log = logging.getLogger(__name__)

_CHUNK = 64 * KiB
_TIMEOUT_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 60
_PASSING = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS

OTHER_SOURCE = "Check the address, or use another --gateway or --mirror."


class DownloadError(CuzkError):
    """A server did not give us the file."""


class _InterruptedError(Exception):
    """Asking again may get further."""


class _RefusedError(Exception):
    """Asking again would bring the same answer."""


def printable_url(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None))


def require_disk(directory: Path, size: int, what: str) -> None:
    try:
        require_room(directory, size, what)
    except DiskFullError as error:
        raise DiskFullError(error.message, "Make room, or move parameter_cache.") from None


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


@dataclass(frozen=True)
class Downloader:
    retries: int
    """How often in a row to ask again after a try that brought nothing new."""
    progress: Progress

    def complete(self, url: httpx.URL, path: Path, about_bytes: int) -> None:
        """Goes on from what `path` holds. Whatever has arrived stays there after a failure."""
        fruitless = 0
        while True:
            before = size_of(path)
            try:
                return self._ask(url, path, about_bytes)
            except (httpx.TransportError, _InterruptedError) as error:
                cause = f"{printable_url(url)}: {str(error).rstrip('.') or type(error).__name__}"
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, _RefusedError) as error:
                cause = f"{printable_url(url)}: {str(error).rstrip('.')}"
                raise DownloadError(cause, OTHER_SOURCE) from None
            fruitless = 0 if size_of(path) > before else fruitless + 1
            if fruitless > self.retries:
                kept = f"Run the command again to go on from the {format_size(before)} in {path}."
                raise DownloadError(cause, kept if before else OTHER_SOURCE)
            pause = min(2**fruitless // 2, _LONGEST_PAUSE_SECONDS)
            log.info("%s. Trying again%s", cause, f" in {pause} s" if pause else "")
            time.sleep(pause)

    def _ask(self, url: httpx.URL, path: Path, about_bytes: int) -> None:
        held = size_of(path)
        least_bytes, most_bytes = min(held, about_bytes // 2), 2 * about_bytes + MiB
        # A range of a compressed answer would count other bytes than the file's.
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        with (
            client_for(url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            position, total = _extent(response, held)
            chunks = response.iter_bytes(_CHUNK)
            first = next(chunks, b"")
            if response.status_code == HTTPStatus.OK and _is_text(first):
                text = " ".join(first[:200].decode(errors="replace").split())
                raise _RefusedError(f"the answer is a page and not the file: {text[:80]!r}")
            too_long = _RefusedError("the answer is far longer than the file")
            if total and total > most_bytes:
                raise too_long
            if total is not None and total < least_bytes:
                raise _RefusedError("the answer is far shorter than the file")
            require_disk(path.parent, (total or 0) - held, short_name(path.stem))
            if position < held:
                log.info("The server does not resume, so the download starts again")
            description = f"Fetching {short_name(path.stem)}"
            description += f" ({format_size(total)})" if total else ""
            path.touch()
            # Written over, not emptied: if this try ends early, a better server can still resume.
            with path.open("r+b") as file, self.progress(description, total) as advance:
                advance(file.seek(position))
                for chunk in chain([first], chunks):
                    if file.tell() > most_bytes:
                        raise too_long
                    advance(file.write(chunk))
                if file.tell() < (total or least_bytes):
                    raise _InterruptedError("the server sent only a part")
                file.truncate()
                os.fsync(file.fileno())


def _extent(response: httpx.Response, held: int) -> tuple[int, int | None]:
    """Where the body starts in the file, and the file's length if the server tells it."""
    if response.status_code == HTTPStatus.OK:
        length = response.headers.get("Content-Length", "")
        known = length.isdecimal() and "Content-Encoding" not in response.headers
        return 0, int(length) if known else None
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        stated = response.headers.get("Content-Range", "")
        match = re.fullmatch(r"bytes (\d{1,20})-\d+/(\d{1,20}|\*)", stated)
        if not match or int(match[1]) > held:
            raise _RefusedError(f"we asked for the bytes from {held}, and got {stated[:80]!r}")
        return int(match[1]), None if match[2] == "*" else int(match[2])
    cause = f"the server answers {response.status_code} {response.reason_phrase}"
    if response.is_server_error or response.status_code in _PASSING:
        raise _InterruptedError(cause)
    raise _RefusedError(cause)


def _is_text(start: bytes) -> bool:
    """Every parameter file has a count, and so a zero byte, within its first KiB."""
    return b"\0" not in start[:KiB]
