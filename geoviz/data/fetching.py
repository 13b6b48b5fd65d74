"""Downloading and unpacking a named data set's archives with pooch."""

from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import pooch
import requests

from geoviz.data.catalog import NamedSet
from geoviz.steps import Progress, Steps

STALL_SECONDS = 60
_CHUNK_BYTES = 2**16

pooch.get_logger().setLevel("WARNING")  # It would print over the progress bar.


@dataclass(frozen=True)
class _Archive:
    addresses: list[str]  # of the same file, on each mirror
    checksum: str | None
    folder: str = ""  # that it is unpacked into


class _ByteCounter:
    """Stands in for pooch's progress bar, and ends a download that nobody waits for any more."""

    def __init__(self) -> None:
        self.in_finished_files = 0
        self.in_this_file = 0
        self.abandoned = False

    def update(self, count: int) -> None:
        if self.abandoned:
            raise InterruptedError
        self.in_this_file += count

    def reset(self) -> None:
        self.in_this_file = 0

    def close(self) -> None:
        self.in_finished_files += self.in_this_file
        self.in_this_file = 0


def fetch(entry: NamedSet, scratch: Path) -> Steps[str | None]:
    """Unpacks the set into `scratch`. Returns what went wrong, if anything did."""
    counter = _ByteCounter()
    outcome: Future[None] = Future()

    def fetch_all() -> None:
        try:
            for archive in _archives(entry):
                _fetch_from_any_mirror(archive, scratch / archive.folder, counter)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, unlike an executor's thread, doesn't hold up the exit after Ctrl-C.
    Thread(target=fetch_all, daemon=True).start()
    try:
        while True:
            megabytes = (counter.in_finished_files + counter.in_this_file) / 1e6
            yield Progress(stage=f"Downloading {entry.title}", fraction=min(1, megabytes / entry.megabytes))
            if wait([outcome], timeout=0.2).done:
                break
    finally:
        counter.abandoned = True
    error = outcome.exception()
    return None if error is None else _in_words(error)


def _archives(entry: NamedSet) -> list[_Archive]:
    """torchvision publishes the addresses and checksums of the sets that it has a class for."""
    if "/" in entry.source:
        return [_Archive([entry.source], checksum=None)]
    import torchvision

    published = getattr(torchvision.datasets, entry.source)
    if issubclass(published, torchvision.datasets.CIFAR10):
        return [_Archive([published.url], checksum=f"md5:{published.tgz_md5}")]
    return [
        _Archive([mirror + name for mirror in published.mirrors], checksum=f"md5:{md5}", folder=entry.folder)
        for name, md5 in published.resources
    ]


def _fetch_from_any_mirror(archive: _Archive, folder: Path, counter: _ByteCounter) -> None:
    # The time-out is for each wait on the server, not for the whole file.
    downloader = pooch.HTTPDownloader(progressbar=counter, chunk_size=_CHUNK_BYTES, timeout=STALL_SECONDS)
    for address in archive.addresses:
        name = address.rpartition("/")[2]
        try:
            pooch.retrieve(
                address, archive.checksum, fname=name, path=folder, downloader=downloader, processor=_unpacker(name)
            )
            return
        except requests.RequestException:
            if address == archive.addresses[-1]:
                raise
            counter.reset()


def _unpacker(name: str) -> pooch.Unzip | pooch.Untar | pooch.Decompress:
    if name.endswith(".zip"):
        return pooch.Unzip(extract_dir=".")
    if name.endswith(".tar.gz"):
        return pooch.Untar(extract_dir=".")
    return pooch.Decompress(name=name.removesuffix(".gz"))


def _in_words(error: BaseException) -> str:
    if isinstance(error, requests.Timeout):
        return f"nothing arrived for {STALL_SECONDS} s"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate could not be checked"
    if isinstance(error, requests.ConnectionError | requests.exceptions.ChunkedEncodingError):
        return f"the connection failed, or was silent for {STALL_SECONDS} s"
    if isinstance(error, ValueError) and "hash of downloaded file" in str(error):
        return "what arrived doesn't have the published checksum"
    return (str(error).strip() or repr(error)).splitlines()[-1]
