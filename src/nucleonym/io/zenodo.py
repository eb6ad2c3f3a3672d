"""A real worm from Zenodo, to try the product on."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.specimen import read_specimen
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.specimen import Specimen


@dataclass(frozen=True)
class Download:
    """One image inside a published zip file."""

    url: str
    sha256: str
    size: int
    """Bytes in the zip file."""
    member: str
    voxel_size: tuple[float, float, float]
    """z, y, x in µm."""
    credit: str


ZENODO_WORM = Download(
    url="https://zenodo.org/records/5942575/files/c_elegans_nuclei.zip",
    sha256="1def07491cdad89e381cbe4437ef03da3af8f78d127e8152cd9b32bdab152c4e",
    size=84_403_531,
    member="c_elegans_nuclei/train/images/C18G1_2L1_1.tif",
    voxel_size=(0.122, 0.116, 0.116),
    credit="Long, Peng, Liu, Kim, Myers, Kainmüller and Weigert; Zenodo 5942575; CC BY 4.0",
)


def fetch_zenodo_worm(
    *,
    cache: PathLike | None = None,
    download: Download = ZENODO_WORM,
    on_progress: Listener = ignore,
) -> Specimen:
    """Return a real straightened L1 larva.

    The first call downloads 84 MB to the user's cache folder.
    """
    folder = Path(pooch.os_cache("nucleonym") if cache is None else cache)
    downloader = pooch.HTTPDownloader(_Meter(download.size, on_progress), chunk_size=2**15)
    name = download.url.rpartition("/")[2]
    store = pooch.create(folder, "", registry={name: download.sha256}, urls={name: download.url})
    try:
        archive = store.fetch(name, downloader=downloader)
    except OSError as error:  # the base of every network error in requests
        if error.filename or error.errno:
            raise InputError(f"The sample worm cannot be saved in {folder}: {error}") from error
        raise InputError(
            "The sample worm could not be downloaded. Check the internet connection and try "
            f"again, or save {download.url} in {folder}. The simulated worm needs no download."
        ) from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            "The download of the sample worm does not match its checksum, and was discarded. "
            "Try again later."
        ) from error
    with zipfile.ZipFile(archive) as zipped, tempfile.TemporaryDirectory() as scratch:
        return read_specimen(
            zipped.extract(download.member, scratch), voxel_size=download.voxel_size
        )


class _Meter:
    """An adapter that passes pooch's calls for a progress bar on to a listener."""

    def __init__(self, size: int, listener: Listener) -> None:
        self._size, self._listener, self._done = size, listener, 0

    def update(self, count: int) -> None:
        self._done += count
        self._listener(Progress("Downloading the sample worm", min(self._done / self._size, 1.0)))

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        """Do nothing, since there is no bar to take down."""
