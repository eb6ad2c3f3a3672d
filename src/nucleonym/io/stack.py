"""An image as its file describes it, and as it is once read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from nucleonym import detection
from nucleonym.io.axes import NotAStackError, as_numbers, resolve_axes, time_axis, to_volume
from nucleonym.io.guards import check_image_size
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import calibration
from nucleonym.specimen import MICRONS


@dataclass(frozen=True, eq=False)
class Stack:
    """A 3D image with all its channels."""

    channels: np.ndarray
    """(channels, z, y, x) voxels."""
    voxel_size: np.ndarray | None
    """(3,) z, y, x in `unit`, or None unless the file gives all three."""
    unit: str
    """The unit of `voxel_size`: "µm", or "" if the size is unknown or gives only proportions."""
    channel_names: tuple[str, ...]
    pixel_size: float | None = None
    """The size of a pixel along x in µm, which a file may give without a z step."""
    z_reversed: bool = False
    """Whether the file states a negative z step, so that it was scanned downward."""
    notes: tuple[str, ...] = ()
    """Sentences that tell the user how the image was read."""

    def volume(self, channel: int | None = None) -> np.ndarray:
        """Return the (z, y, x) voxels of a channel, counted from 0.

        By default it is the one that is named after a nuclear stain, or else the first.
        """
        chosen = detection.stain_by_name(self.channel_names) if channel is None else channel
        return to_volume(self.channels, "CZYX", chosen)


@dataclass(frozen=True, eq=False)
class ImageMetadata:
    """The metadata of a 3D image or a recording. Fields that `Stack` also has mean the same."""

    shape: tuple[int, ...]
    axes: str
    """A letter of "TCZYX" for each entry of `shape`."""
    dtype: np.dtype
    labels: tuple[str, ...]
    """What the file calls each axis, which may leave open whether one is time or channels."""
    voxel_size: np.ndarray | None = None
    unit: str = ""
    channel_names: tuple[str, ...] = ()
    pixel_size: float | None = None
    z_reversed: bool = False
    notes: tuple[str, ...] = ()
    interval: float | None = None
    """The seconds from one time point to the next, if the file states them."""

    @classmethod
    def checked(
        cls,
        shape: Sequence[int],
        axes: Sequence[str],
        dtype: DTypeLike,
        steps: Sequence[float | None] = (None, None, None),
        units: Sequence[str] = (MICRONS,) * 3,
        channel_names: Sequence[str] = (),
        interval: float | None = None,
    ) -> ImageMetadata:
        """Return what a file states, if that is a 3D stack or a time series of them."""
        letters = resolve_axes(shape, axes, timed=True)
        size, unit = calibration(steps, units)
        is_known = not np.isnan(size).any()
        return cls(
            tuple(shape),
            letters,
            np.dtype(dtype),
            tuple(axes),
            size if is_known else None,
            unit if is_known else "",
            tuple(map(str, channel_names)),
            pixel_size=float(size[2]) if unit and size[2] > 0 else None,
            z_reversed=bool((steps[0] or 0) < 0),
            interval=interval,
        )

    def taken_as(self, *, timed: bool) -> ImageMetadata:
        """Return the metadata as a recording if `timed`, else as one stack; check its size."""
        taken = replace(self, axes=resolve_axes(self.shape, self.labels, timed=timed))
        check_image_size([n for n in taken.shape_at_one_time if n > 1], self.dtype)
        return taken

    @property
    def time_count(self) -> int:
        """The number of time points."""
        axis = time_axis(self.shape, self.axes)
        return 1 if axis is None else self.shape[axis]

    @property
    def shape_at_one_time(self) -> tuple[int, ...]:
        """`shape`, with a length of 1 along time."""
        return tuple(1 if a == "T" else n for a, n in zip(self.axes, self.shape, strict=True))

    def time_point(self, number: int) -> TimePoint:
        """Return where a time point, counted from 0, lies in the stored image."""
        return TimePoint(self.shape, time_axis(self.shape, self.axes), number)

    @property
    def volume_shape(self) -> tuple[int, ...]:
        """The z, y, x shape of one channel."""
        return tuple(self.shape[self.axes.index(axis)] for axis in "ZYX")

    def without_flat_channels(self, names: Sequence[str]) -> ImageMetadata:
        """Return a copy with a note that each of these one-slice channels is left out."""
        notes = (f"{name} was imaged on one slice only, and is left out." for name in names)
        return replace(self, notes=(*self.notes, *notes))

    def stack(self, voxels: np.ndarray) -> Stack:
        """Return the stack of the voxels of one time point, which lie in the order of `axes`."""
        order = sorted(range(len(self.axes)), key=lambda axis: "TCZYX".index(self.axes[axis]))
        arranged = voxels.reshape(self.shape_at_one_time).transpose(order)
        channels = as_numbers(arranged.reshape(-1, *arranged.shape[-3:]))
        count = len(channels)
        stated = self.channel_names if len(self.channel_names) == count else [""] * count
        names = tuple(name or f"channel {number}" for number, name in enumerate(stated))
        return Stack(
            channels,
            self.voxel_size,
            self.unit,
            names,
            self.pixel_size,
            self.z_reversed,
            self.notes,
        )


def check_stated_axes(sizes: Mapping[str, int]) -> None:
    """Refuse an axis with a meaning other than time, channel or space, which could pass for one."""
    for axis, length in sizes.items():
        if length > 1 and axis == "M":
            raise NotAStackError(
                f"The image has {length} tiles or stage positions that are not stitched. Merge "
                "them, or save each on its own, in the microscope's software or in Fiji."
            )
        if length > 1 and axis not in "TCZYXS":
            raise NotAStackError(
                f"The image has a further axis ({axis}, of length {length}). One 3D stack is "
                "needed, with or without channels."
            )
