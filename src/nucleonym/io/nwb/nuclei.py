"""The names, centres and masks in an NWB file's table of nuclei."""

from functools import cached_property

import numpy as np

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.io.guards import MAX_ROWS, check_image_size, shape_text
from nucleonym.io.nwb.contents import Contents, texts, voxel_list
from nucleonym.io.nwb.names import NAME_COLUMN
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.specimen import Specimen

_LEAST_INSIDE = 0.9


class NucleusTable:
    """A segmentation, in which each nucleus has either a mask or only the voxel at its centre."""

    def __init__(self, contents: Contents) -> None:
        if contents.nuclei is None:
            raise contents.lack("table of nuclei")
        self._table, self._is_export = contents.nuclei, contents.is_export
        self._voxel_key = voxel_list(self._table)
        if self._voxel_key is None and not self._is_export:
            raise InputError("Its nuclei have no voxel_mask, which is what gives their places.")

    @property
    def has_masks(self) -> bool:
        return self._voxel_key is not None and bool(np.median(self._volumes) > 1)

    def columns(self) -> dict[str, list]:
        """Return id, name, z, y and x and, from one of our exports, its other columns."""
        columns = {"id": self._ids.tolist(), "name": self._names}
        if self._is_export:
            for title in texts(self._table.attrs["colnames"]):
                if title not in (NAME_COLUMN, self._voxel_key):
                    values = self._read(title)
                    columns[title] = texts(values) if values.dtype == object else values.tolist()
            return columns
        count, owners = len(self._volumes), self._owners
        for axis, places in zip("zyx", self._voxels.T, strict=True):
            sums = np.bincount(owners, places, count)
            columns[axis] = (sums / self._volumes.clip(1)).tolist()
        has_place = (self._volumes > 0).tolist()
        return {
            title: [value for value, kept in zip(values, has_place, strict=True) if kept]
            for title, values in columns.items()
        }

    def masks(self, shape: tuple[int, ...] | None) -> np.ndarray:
        """Return the (z, y, x) ids in a stack of this shape, or in the smallest that holds them."""
        extent = self._voxels.max(axis=0).astype(int) + 1
        shape = shape or tuple(extent.tolist())
        if (extent > shape).any() or self._voxels.min() < 0:
            raise InputError(f"Its masks reach beyond its stack of {shape_text(shape)} voxels.")
        dtype = np.promote_types(np.min_scalar_type(self._ids.max()), np.uint16)
        check_image_size(shape, dtype)
        labels = np.zeros(shape, dtype)
        labels[*self._voxels.astype(int).T] = self._ids[self._owners]
        return labels

    def _read(self, key: str) -> np.ndarray:
        stored = self._table[key]
        check_image_size(stored.shape, stored.dtype)
        return stored[()]

    @cached_property
    def _listed_voxels(self) -> np.ndarray:
        assert self._voxel_key is not None
        return self._read(self._voxel_key)

    @cached_property
    def _voxels(self) -> np.ndarray:
        """(k, 3) z, y, x of the voxels of all nuclei, one nucleus after the other."""
        listed = self._listed_voxels
        if listed.dtype.names is None:
            return listed[:, 2::-1]
        return np.column_stack([listed[axis] for axis in "zyx"])

    @cached_property
    def _volumes(self) -> np.ndarray:
        """(n,) the number of voxels of each nucleus."""
        key, count = f"{self._voxel_key}_index", len(self._voxels)
        ends = self._read(key).astype(int) if key in self._table else np.empty(0, int)
        # Early files list all centres as the voxels of one region.
        is_one_each = len(ends) < 2 and len(self._stated_names or range(count)) == count
        volumes = np.ones(count, int) if is_one_each else np.diff(ends, prepend=0)
        if len(volumes) > MAX_ROWS:
            raise InputError(f"It lists more than {MAX_ROWS:,} nuclei.")
        return volumes

    @cached_property
    def _owners(self) -> np.ndarray:
        """(k,) the row of each of `_voxels`."""
        return np.repeat(np.arange(len(self._volumes)), self._volumes)

    @cached_property
    def _ids(self) -> np.ndarray:
        """(n,) the file's own ids if masks can have them, or else numbers from 1."""
        ids = self._read("id") if "id" in self._table else np.empty(0, int)
        if self._is_export:
            return ids
        count = len(self._volumes)
        is_usable = len(set(ids.tolist())) == len(ids) == count and (ids > 0).all()
        return ids if is_usable else np.arange(1, count + 1)

    @cached_property
    def _stated_names(self) -> list[str] | None:
        key = next((key for key in (NAME_COLUMN, "labels") if key in self._table), None)
        if key is None:
            return None
        labels = texts(self._read(key))
        if f"{key}_index" not in self._table:
            return labels
        ends = self._read(f"{key}_index").tolist()  # Each name is stored as a list of its letters.
        return ["".join(labels[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def _names(self) -> list[str]:
        names, count = self._stated_names, len(self._ids)
        if names is not None and len(names) != count:
            raise InputError(f"It has {len(names)} names for {count} nuclei.")
        return names or [""] * count


def lie_in_stack(nuclei: Nuclei, shape: tuple[int, ...]) -> bool:
    """Return whether nearly all centres are inside a stack, as they are not if axes are swapped."""
    inside = ((nuclei.centres > -1) & (nuclei.centres < np.add(shape, 1))).all(axis=1)
    return bool(inside.mean() >= _LEAST_INSIDE)


def with_stated_colours(specimen: Specimen) -> Specimen:
    """Return the specimen with its centres' colours, if the file says which channels show them."""
    nuclei, names = specimen.nuclei, specimen.channel_names
    if nuclei is None or not set(COLOURS) <= set(names):
        return specimen
    channels = [specimen.channels[names.index(colour)] for colour in COLOURS]
    return specimen.replace(nuclei=detection.measure_colours(nuclei, channels))
