"""Fetches parameter files. A file gets its name only once it has its digest."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from airflow_provider_cuzk.errors import BadInputError, ConfigurationError, ParametersError
from airflow_provider_cuzk.filecoin.parameters import digests
from airflow_provider_cuzk.filecoin.parameters.aggregation_key import NAME
from airflow_provider_cuzk.filecoin.parameters.audit import Verdict, verify_file
from airflow_provider_cuzk.filecoin.parameters.catalogue import Catalogue
from airflow_provider_cuzk.filecoin.parameters.development import require_safe_directory
from airflow_provider_cuzk.filecoin.parameters.download import (
    OTHER_SOURCE,
    Downloader,
    DownloadError,
    printable_url,
    require_disk,
    size_of,
)
from airflow_provider_cuzk.filecoin.parameters.fetch_lock import fetch_lock
from airflow_provider_cuzk.filecoin.parameters.files import official_digests
from airflow_provider_cuzk.utils.files import nearest_existing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A server to fetch from: an IPFS gateway has files by CID, and a mirror by name."""

    base: httpx.URL
    by_cid: bool

    @classmethod
    def parse(cls, text: str, *, by_cid: bool) -> "Source":
        try:
            base = httpx.URL(text.strip())
        except httpx.InvalidURL as error:
            raise BadInputError(f"the address to fetch from is not a URL: {error}") from None
        if base.scheme not in ("http", "https") or not base.host or (base.port or 0) >> 16:
            raise BadInputError(f"{printable_url(base)!r} is not an http or https URL")
        return cls(base, by_cid)

    def url(self, name: str, cid: str) -> httpx.URL:
        last = cid if self.by_cid else name
        return self.base.copy_with(path=f"{self.base.path.rstrip('/')}/{last}")


@dataclass(frozen=True)
class Fetcher:
    """Fills a parameter directory with the files of a catalogue."""

    directory: Path
    digest_cache: Path
    catalogue: Catalogue
    sources: list[Source]
    """The servers to ask. Each is asked if the one before has failed."""
    downloader: Downloader
    replace_development: bool = False

    def fetch(self, wanted: Mapping[str, int]) -> Iterator[tuple[Verdict, bool]]:
        """Fetches those of the `wanted` files, given by name and rough size, that are lacking.

        Yields each file's verdict, and whether we fetched it.
        """
        self._require_listed(wanted)
        found = {name: self._verify(name) for name in wanted}
        if lacking := [name for name, verdict in found.items() if not verdict.matches]:
            self._require_writable()
            rest: Counter[Path] = Counter()
            for name in lacking:
                missing = wanted[name] - self._held(name, wanted[name])
                rest[self._place(name).parent] += max(0, missing)
            for directory, size in rest.items():
                require_disk(directory, size, "the download")
            self.directory.mkdir(parents=True, exist_ok=True)
        # The smallest first, so that a wrong source shows at once.
        for name in sorted(wanted, key=wanted.__getitem__):
            leftover = self._partial(name).exists() and os.access(self.directory, os.W_OK)
            if found[name].matches and not leftover:
                yield found[name], False
            else:
                yield self._get(name, wanted[name])

    def _get(self, name: str, about_bytes: int) -> tuple[Verdict, bool]:
        with fetch_lock(self.directory):
            if (verdict := self._verify(name)).matches:  # Whoever had the lock has fetched it.
                self._partial(name).unlink(missing_ok=True)
                return verdict, False
            path = self._place(name)
            if verdict.status == "damaged" and self._is_unfinished(name, about_bytes):
                log.info(f"{name} is unfinished, so the download goes on from its end")
                path.replace(self._partial(name))
            elif verdict.status != "missing":
                log.info(f"{name} is {verdict.status}, and stays until we have another")
            self._download(name, about_bytes).replace(path)
            digests.remember(self.directory / name, self.digest_cache, self.catalogue[name].digest)
            return self._verify(name), True

    def _download(self, name: str, about_bytes: int) -> Path:
        for source in self.sources[:-1]:
            try:
                return self._download_from(source, name, about_bytes)
            except DownloadError as error:
                log.info(f"{error.message}. Asking the next server")
        return self._download_from(self.sources[-1], name, about_bytes)

    def _download_from(self, source: Source, name: str, about_bytes: int) -> Path:
        listing, partial = self.catalogue[name], self._partial(name)
        url = source.url(name, listing.cid)
        while True:
            resumed = size_of(partial) > 0
            self.downloader.complete(url, partial, about_bytes)
            digest = digests.file_digest(partial, progress=self.downloader.progress)
            if digest == listing.digest:
                return partial
            size = size_of(partial)
            partial.unlink()
            if not resumed:
                raise DownloadError(
                    f"{printable_url(url)} is not {name}: its {size:,} bytes have the digest "
                    f"{digest}, not {listing.digest}",
                    OTHER_SOURCE,
                )
            log.info("The resumed download has the wrong digest, so it starts again")

    def _verify(self, name: str) -> Verdict:
        """Checks a file, and raises if it is one that we must not replace."""
        path = self.directory / name
        verdict = verify_file(path, self.catalogue, self.digest_cache, self.downloader.progress)
        if verdict.status == "unreadable":
            raise ParametersError(f"{path} cannot be read: {verdict.detail}")
        if verdict.status == "development" and not self.replace_development:
            raise ParametersError(
                f"{path} holds development parameters, and their proofs verify under no others",
                "Set parameter_cache to another directory, or give --replace-development.",
            )
        return verdict

    def _held(self, name: str, about_bytes: int) -> int:
        is_unfinished = self._is_unfinished(name, about_bytes)
        return size_of(self._place(name) if is_unfinished else self._partial(name))

    def _is_unfinished(self, name: str, about_bytes: int) -> bool:
        """Whether the file under the final name is a download that was cut short.

        Lotus and Curio download under the file's final name. `about_bytes` errs by little.
        """
        path = self._place(name)
        is_short = size_of(self._partial(name)) < size_of(path) < 0.99 * about_bytes
        return is_short and not path.is_symlink()

    def _partial(self, name: str) -> Path:
        path = self._place(name)
        return path.with_name(f"{path.name}.partial")

    def _place(self, name: str) -> Path:
        """Where the file goes: behind its link, which is there to spare this disk.

        Other parameters behind a link may be in use elsewhere, so then the link is replaced.
        """
        path = self.directory / name
        target = Path(os.path.realpath(path))
        if path.is_symlink() and target.name == name and os.access(target.parent, os.W_OK):
            verdict = self._verify(name)
            if verdict.status in ("missing", "damaged") or verdict.matches:
                return target
        return path

    def _require_listed(self, wanted: Mapping[str, int]) -> None:
        for name in wanted:
            if name not in self.catalogue:
                raise BadInputError(f"the manifest does not list {name}")
        if any(self.catalogue[name].digest != official_digests().get(name) for name in wanted):
            # A network with circuit parameters of its own may well use Filecoin's `.srs`.
            srs = self.catalogue.get(NAME)
            is_shared = srs and srs.digest == official_digests()[NAME]
            require_safe_directory(self.directory, may_have=NAME if is_shared else "")

    def _require_writable(self) -> None:
        nearest = nearest_existing(self.directory)
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise ConfigurationError(
                f"{nearest} is not a directory that can be written to",
                "Fetch where it is writable, or set parameter_cache to another directory.",
            )
