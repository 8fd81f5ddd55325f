"""Fetching from a server on loopback that goes wrong in each way."""

import random
import shutil
import socket
from types import SimpleNamespace

import pytest

from airflow_provider_cuzk.errors import BadInputError, ConfigurationError, DiskFullError
from airflow_provider_cuzk.filecoin.parameters import digests
from airflow_provider_cuzk.filecoin.parameters.catalogue import Listing
from airflow_provider_cuzk.filecoin.parameters.download import Downloader, DownloadError
from airflow_provider_cuzk.filecoin.parameters.fetching import Fetcher, Source
from airflow_provider_cuzk.utils.units import KiB, TiB
from tests.support import material
from tests.support.file_server import PAGE, cut_at, ignoring_range, reply, serving

NAME, PATH = "v28-some.params", "/ipfs/QmSome"
CONTENT = random.Random(0).randbytes(600 * KiB)
PART = 256 * KiB


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        server.files[PATH] = CONTENT
        yield server


@pytest.fixture
def final(tmp_path):
    (tmp_path / "parameters").mkdir()
    return tmp_path / "parameters" / NAME


@pytest.fixture
def partial(final):
    return final.with_name(f"{NAME}.partial")


@pytest.fixture
def fetch(server, final, log, tmp_path):
    def run(retries=0, size=None, base=f"{server.url}/ipfs", before=()):
        catalogue = {NAME: Listing(cid="QmSome", digest=digests.bytes_digest(CONTENT))}
        sources = [Source.parse(each, by_cid=True) for each in (*before, base)]
        downloader = Downloader(retries, digests.no_progress)
        fetcher = Fetcher(final.parent, tmp_path / "digests", catalogue, sources, downloader)
        ((verdict, fetched),) = fetcher.fetch({NAME: size or len(CONTENT)})
        assert (verdict.status, final.read_bytes()) == ("listed", CONTENT)
        assert list(final.parent.iterdir()) == [final]
        return fetched

    return run


def starts(server):
    return [start for _, start in server.requests]


def test_a_file_is_fetched_once(fetch, server, partial):
    assert fetch()
    partial.write_bytes(b"left by a fetcher that another tool overtook")
    assert not fetch()
    assert server.requests == [(PATH, 0)]


def test_a_cut_connection_is_resumed_for_as_long_as_it_gets_further(fetch, server):
    server.answers += [cut_at(PART), cut_at(2 * PART)]
    assert fetch()
    assert starts(server) == [0, PART, 2 * PART]


def test_the_next_run_goes_on_where_a_failed_one_ended(fetch, server, final):
    server.answers += [cut_at(PART), cut_at(PART)]
    with pytest.raises(DownloadError, match="go on from the 256KiB"):
        fetch()
    assert not final.exists()
    assert fetch()
    assert starts(server) == [0, PART, PART]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(404), "404 Not Found"),
        (reply(503), "503 Service Unavailable"),
        (reply(200), "a page and not the file: '<html><body>Please log in"),
        (reply(200, b""), "a page and not the file"),
        (reply(200, PAGE, {"Content-Length": None}), "a page and not the file"),
        (reply(200, bytes(PART), {"Content-Length": TiB}), "far longer than the file"),
        (reply(206, CONTENT[-9:], {"Content-Range": "bytes 614391-614399/614400"}), "we asked for"),
    ],
)
def test_a_wrong_answer_is_named_and_costs_no_progress(
    fetch, server, final, partial, answer, cause
):
    partial.write_bytes(CONTENT[:PART])
    server.answers.append(answer)
    with pytest.raises(DownloadError, match=cause):
        fetch()
    assert not final.exists()
    assert partial.read_bytes() == CONTENT[:PART]


def test_only_a_passing_error_is_tried_again(fetch, server):
    server.answers += [reply(429), reply(403)]
    with pytest.raises(DownloadError, match="403 Forbidden"):
        fetch(retries=5)
    assert len(server.requests) == 2


def test_an_ignored_range_starts_the_file_again(fetch, server, partial, log):
    partial.write_bytes(CONTENT[:PART])
    server.answers.append(ignoring_range)
    assert fetch()
    assert starts(server) == [PART]
    assert "does not resume" in log[0]


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None}])
def test_a_short_answer_costs_nothing_of_what_has_arrived(fetch, server, partial, headers):
    partial.write_bytes(CONTENT[:PART])
    server.answers.append(reply(200, CONTENT[: 2 * KiB], headers))
    with pytest.raises(DownloadError):
        fetch()
    assert partial.read_bytes() == CONTENT[:PART]


def test_a_server_that_caps_its_ranges_is_asked_for_the_rest(fetch, server):
    first = {"Content-Range": f"bytes 0-{PART - 1}/{len(CONTENT)}"}
    server.answers.append(reply(206, CONTENT[:PART], first))
    assert fetch()
    assert starts(server) == [0, PART]


def test_a_redirect_keeps_the_range(fetch, server, partial):
    partial.write_bytes(CONTENT[:PART])
    server.files["/moved"] = CONTENT
    server.answers.append(reply(302, b"", {"Location": "/moved"}))
    assert fetch()
    assert server.requests[-1] == ("/moved", PART)


@pytest.mark.parametrize(
    ("held", "asked"),
    [(CONTENT, [600 * KiB]), (bytes(PART), [PART, 0]), (CONTENT + b"!", [600 * KiB + 1, 0])],
    ids=["whole", "wrong", "too long"],
)
def test_what_an_earlier_run_left_counts_only_if_it_is_right(fetch, server, partial, held, asked):
    partial.write_bytes(held)
    assert fetch()
    assert starts(server) == asked


def test_an_answer_without_a_length_cannot_fill_the_disk(fetch, server):
    server.answers.append(reply(200, 5 * CONTENT, {"Content-Length": None}))
    with pytest.raises(DownloadError, match="far longer than the file"):
        fetch()


def test_a_damaged_file_stays_until_its_replacement_has_the_digest(fetch, server, final):
    final.write_bytes(damaged := material.flipped(CONTENT, 5))
    server.answers.append(reply(200, material.flipped(CONTENT, PART)))
    with pytest.raises(DownloadError, match=f"{PATH} is not {NAME}: its 614,400 bytes"):
        fetch()
    assert [path.read_bytes() for path in final.parent.iterdir()] == [damaged]
    assert fetch()


def test_a_disk_without_room_is_refused_before_any_request(fetch, server):
    with pytest.raises(DiskFullError, match=r"needs 1024TiB.*move parameter_cache"):
        fetch(size=1024 * TiB)
    assert not server.requests


def test_room_is_checked_again_once_the_length_is_known(fetch, partial, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1100 * KiB))
    with pytest.raises(DiskFullError, match=NAME):
        fetch(size=KiB)
    assert not partial.exists()


def test_an_absent_server_is_named_without_its_password(fetch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(DownloadError, match=f"^http://{address}/QmSome: .*refused"):
            fetch(base=f"http://user:secret@{address}")


@pytest.mark.parametrize("text", ["", "127.0.0.1/ipfs", "ftp://127.0.0.1", "http://127.0.0.1:x"])
def test_an_address_must_be_an_http_url(text):
    with pytest.raises(BadInputError, match="URL"):
        Source.parse(text, by_cid=True)


def test_a_manifests_own_files_do_not_go_beside_official_ones(fetch, server, final):
    final.with_name("v28-fil-inner-product-v1.srs").write_bytes((1 << 20).to_bytes(4))
    with pytest.raises(ConfigurationError, match="holds the official"):
        fetch()
    assert not server.requests


def test_the_next_server_is_asked_when_one_fails(fetch, server, log):
    assert fetch(before=[f"{server.url}/retired"])
    assert any("404" in line and "next server" in line for line in log)


@pytest.mark.parametrize("is_sound", [True, False])
def test_what_lotus_left_unfinished_is_resumed(fetch, server, final, is_sound):
    final.write_bytes(CONTENT[:PART] if is_sound else bytes(PART))
    assert fetch()
    assert starts(server)[0] == PART


@pytest.mark.parametrize("held", [0, PART])
def test_a_linked_file_is_completed_on_its_own_disk(fetch, server, final, tmp_path, held):
    (disk := tmp_path / "large disk").mkdir()
    if held:
        (disk / NAME).write_bytes(CONTENT[:held])
    final.symlink_to(disk / NAME)
    assert fetch()
    assert (final.is_symlink(), list(disk.iterdir())) == (True, [disk / NAME])
    assert starts(server) == [held]
    assert not fetch()
