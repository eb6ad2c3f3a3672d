"""Every download here comes from a server on loopback that the test starts."""

import hashlib
import socket
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, io

WORM = np.random.default_rng(0).integers(0, 255, (5, 100, 200), np.uint8)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def download(tmp_path):
    archive = tmp_path / "worms.zip"
    tifffile.imwrite(tmp_path / "worm.tif", WORM)
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.write(tmp_path / "worm.tif", io.ZENODO_WORM.member)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield replace(
            io.ZENODO_WORM,
            url=f"http://127.0.0.1:{server.server_port}/worms.zip",
            sha256=hashlib.sha256(archive.read_bytes()).hexdigest(),
            size=archive.stat().st_size,
        )
        server.shutdown()
        thread.join()


@pytest.fixture
def offline(download):
    with socket.socket() as closed:  # held, so that nothing else can listen on its port
        closed.bind(("127.0.0.1", 0))
        yield replace(download, url=f"http://127.0.0.1:{closed.getsockname()[1]}/worms.zip")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def test_the_worm_is_fetched_once_with_progress(download, offline, cache):
    steps = []
    specimen = io.fetch_zenodo_worm(cache=cache, download=download, on_progress=steps.append)
    np.testing.assert_array_equal(specimen.image, WORM)
    assert specimen.voxel_size.tolist() == [0.122, 0.116, 0.116]
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1
    np.testing.assert_array_equal(io.fetch_zenodo_worm(cache=cache, download=offline).image, WORM)


def test_offline_the_message_says_so(offline, cache):
    with pytest.raises(InputError, match=r"could not be downloaded\. Check the internet"):
        io.fetch_zenodo_worm(cache=cache, download=offline)


def test_a_wrong_checksum_leaves_nothing(download, cache):
    with pytest.raises(InputError, match="checksum"):
        io.fetch_zenodo_worm(cache=cache, download=replace(download, sha256="0" * 64))
    assert not list(cache.iterdir())


def test_a_damaged_copy_in_the_cache_is_fetched_again(download, cache):
    cache.mkdir()
    (cache / "worms.zip").write_bytes(b"half")
    np.testing.assert_array_equal(io.fetch_zenodo_worm(cache=cache, download=download).image, WORM)


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(download, cache):
    cache.write_text("a file is in the way")
    with pytest.raises(InputError, match="cannot be saved"):
        io.fetch_zenodo_worm(cache=cache, download=download)


def test_cancelling_leaves_nothing(download, cache):
    def cancel(progress):
        raise InterruptedByUserError

    with pytest.raises(InterruptedByUserError):
        io.fetch_zenodo_worm(cache=cache, download=download, on_progress=cancel)
    assert not list(cache.iterdir())


class InterruptedByUserError(Exception):
    pass
