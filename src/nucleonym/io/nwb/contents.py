"""Finding the stack and the nuclei in an NWB file.

It is read as plain HDF5. The extension that NeuroPAL files use needs an outdated pynwb, and loading
it would register its types for the whole process.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nucleonym.errors import InputError, listed
from nucleonym.io.axes import RecordingError
from nucleonym.io.guards import parsing
from nucleonym.io.libraries import exchange_library
from nucleonym.io.nwb import names
from nucleonym.io.time_points import RECORDING_ADVICE
from nucleonym.io.units import calibration

Group = Any  # an h5py group; h5py is imported only when a file is opened

_NEUROPAL_STACK, _NEUROPAL_PLANE = "NeuroPALImageRaw", "NeuroPALImVol"
_NEUROPAL_NUCLEI = "processing/NeuroPAL/NeuroPALSegmentation/NeuroPALNeurons"
_OUR_NUCLEI = (
    f"processing/{names.OUR_MODULE}/{names.OUR_SEGMENTATION}/{names.OUR_TABLE}",
    f"processing/{names.OUR_MODULE}/{names.OUR_TABLE}",
)


class Contents:
    """The parts of an open NWB file that describe one specimen."""

    def __init__(self, root: Group) -> None:
        self.root = root

    @cached_property
    def is_export(self) -> bool:
        """Whether nucleonym wrote the file."""
        programs = self.root.get("general/was_generated_by")
        return programs is not None and names.SOFTWARE in texts(programs[:, 0])

    @cached_property
    def volume(self) -> Group | None:
        """The colour stack as it was acquired, whose `data` run along x, y, z and channels."""
        acquired = _children(self.root.get("acquisition"))
        if _NEUROPAL_STACK in acquired:
            return acquired[_NEUROPAL_STACK]
        found = [name for name, part in acquired.items() if _type(part) == "MultiChannelVolume"]
        if len(found) > 1:
            raise InputError(
                f"It holds several stacks ({listed(found)}), and none is called {_NEUROPAL_STACK}."
            )
        return acquired[found[0]] if found else None

    @cached_property
    def sliced_channels(self) -> list[Group]:
        """Each channel of one of our exports, as a group of slices."""
        groups = (self.root.get(f"acquisition/{names.channel_key(n)}") for n in itertools.count())
        return list(itertools.takewhile(lambda group: group is not None, groups)) * self.is_export

    @property
    def has_image(self) -> bool:
        return self.volume is not None or bool(self.sliced_channels)

    @cached_property
    def plane(self) -> Group | None:
        """The imaging plane of the stack, which has its voxel size and its channels."""
        key = names.OUR_PLANE if self.is_export else _NEUROPAL_PLANE
        options = plane_of(self.volume), self.root.get(f"general/optophysiology/{key}")
        return next((plane for plane in options if plane is not None), None)

    @property
    def spacing(self) -> tuple[list[float | None], list[str]]:
        """The steps along z, y and x, with None where they are not stated, and their units."""
        return spacing_of(self.plane)

    @cached_property
    def recordings(self) -> dict[str, Group]:
        """The acquired time series of volumes, by their names."""
        acquired = _children(self.root.get("acquisition")).items()
        series = {name: part for name, part in acquired if _type(part).endswith("Series")}
        return {n: s for n, s in series.items() if "data" in s and s["data"].ndim in (4, 5)}

    @property
    def calibration(self) -> tuple[np.ndarray | None, str]:
        """The z, y, x voxel size and its unit, as a `Stack` has them."""
        size, unit = calibration(*self.spacing)
        return (None, "") if np.isnan(size).any() else (size, unit)

    @cached_property
    def nuclei(self) -> Group | None:
        """The table of the stack's nuclei. A recording's nuclei lie in another imaging plane."""
        for path in _OUR_NUCLEI if self.is_export else [_NEUROPAL_NUCLEI]:
            if path in self.root:
                return None if _is_empty(self.root[path]) else self.root[path]
        found = [
            table
            for module in _children(self.root.get("processing")).values()
            for segmentation in _children(module).values()
            if self.plane is not None and _type(segmentation) == "ImageSegmentation"
            for table in _children(segmentation).values()
            if plane_of(table) == self.plane and voxel_list(table) is not None
        ]
        return found[0] if len(found) == 1 else None

    def lack(self, what: str) -> InputError:
        """Return the error for a file that does not hold `what`, with what it does hold."""
        acquired = _children(self.root.get("acquisition"))
        if series := [name for name, part in acquired.items() if _type(part).endswith("Series")]:
            held = f"It holds a recording ({listed(series)}), but no {what}."
            return (
                RecordingError(f"{held} {RECORDING_ADVICE}")
                if self.recordings
                else InputError(held)
            )
        return InputError(f"It holds no {what}, laid out as NeuroPAL files or our exports are.")


@contextmanager
def open_contents(file: Path) -> Iterator[Contents]:
    with exchange_library("reads NWB"):
        import h5py

    with parsing("an NWB file"), h5py.File(file, "r") as root:
        yield Contents(root)


def spacing_of(plane: Group | None) -> tuple[list[float | None], list[str]]:
    """Return an imaging plane's z, y, x steps, with None for those it lacks, and their units."""
    stated = None if plane is None else plane.get("grid_spacing")
    if stated is None:
        return [None] * 3, [""] * 3
    # As Python's float, a float32 would gain digits.
    x, y, z = [*(float(str(step)) for step in stated[:3]), None, None][:3]
    return [z, y, x], [text(stated.attrs.get("unit", ""))] * 3


def voxel_list(table: Group) -> str | None:
    """Return the name of the column that lists the x, y and z of a table's voxels."""
    return next((key for key in ("voxel_mask", "color_voxel_mask") if key in table), None)


def text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def texts(values: np.ndarray) -> list[str]:
    return list(map(text, values.tolist()))


def _is_empty(table: Group) -> bool:
    return all(len(table[key]) == 0 for key in ("id", "voxel_mask") if key in table)


def _children(group: Group | None) -> dict[str, Group]:
    """Return what a group holds, less the links that lead nowhere."""
    items = () if group is None else group.items()
    return {name: part for name, part in items if part is not None}


def _type(part: Group) -> str:
    return text(part.attrs.get("neurodata_type", ""))


def plane_of(part: Group | None) -> Group | None:
    children = _children(part) if hasattr(part, "items") else {}
    return children.get("imaging_volume", children.get("imaging_plane"))
