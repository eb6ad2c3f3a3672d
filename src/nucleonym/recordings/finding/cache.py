"""Keeping what each volume shows, so that a run that was stopped goes on where it was."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xxhash

from nucleonym.archives import Shapes, read_members, reading_archive, unpack_arrays
from nucleonym.errors import InputError
from nucleonym.files import atomic_path
from nucleonym.nuclei import Nuclei
from nucleonym.recordings.finding.faults import Seen
from nucleonym.recordings.finding.finder import Finder
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

_COLUMNS: Shapes = {
    "centres": ("n", 3),
    "ids": ("n",),
    "radii": ("n", 3),
    "axes": ("n", 3, 3),
    "scores": ("n",),
}


def remembering(
    finder: Finder, folder: Path, samples: Sequence[Specimen], settings: Settings
) -> Callable[[Specimen], Seen]:
    """Return `finder.see` with its results kept in a folder, one file for each volume.

    A file is named after a checksum of the volume's voxels and of all that settled the finder. So a
    file never stands for other data, wherever those were changed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    recipe = [version("nucleonym"), settings.detection, finder.nuclear, finder.voxel_size.tolist()]
    key = repr([*recipe, finder.titles, *map(_checksum, samples)])

    def see(specimen: Specimen) -> Seen:
        path = folder / f"{_checksum(specimen, key)}.npz"
        with suppress(InputError), reading_archive(path, "volume"):  # the file is absent or damaged
            return _load(path, finder)
        seen = finder.see(specimen)
        _save(path, seen, finder)
        return seen

    return see


def _checksum(specimen: Specimen, key: str = "") -> str:
    digest = xxhash.xxh3_128(key.encode())
    for array in (*specimen.channels, *([] if specimen.masks is None else [specimen.masks])):
        digest.update(repr((array.shape, array.dtype)).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _save(path: Path, seen: Seen, finder: Finder) -> None:
    nuclei = seen.nuclei
    levels = np.reshape(list(nuclei.features.values()), (len(finder.titles), len(nuclei)))
    columns = {name: getattr(nuclei, name) for name in _COLUMNS}
    with atomic_path(path) as temporary:
        np.savez(temporary, levels=levels, sharpness=seen.sharpness, **columns)


def _load(path: Path, finder: Finder) -> Seen:
    arrays = unpack_arrays(
        read_members(path, 1), {**_COLUMNS, "levels": (len(finder.titles), "n"), "sharpness": ()}
    )
    levels, sharpness = arrays.pop("levels"), arrays.pop("sharpness")
    features = dict(zip(finder.titles, levels, strict=True))
    nuclei = Nuclei.at(**arrays, voxel_size=finder.voxel_size, features=features)
    return Seen(nuclei, float(sharpness))
