"""A recording as its time points, whatever holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.io.axes import Axes, full_resolution
from nucleonym.io.guards import check_image_size
from nucleonym.io.image_sets import with_stack
from nucleonym.io.joining.merging import check_same_size
from nucleonym.io.specimen import at_time
from nucleonym.io.stack import ImageMetadata, Stack
from nucleonym.io.time_points import index_of_time
from nucleonym.nuclei import as_voxel_size
from nucleonym.specimen import MICRONS, Source, Specimen


class TimeSeries:
    """The T volumes of a recording, each of which is read only when it is asked for.

    Args:
        read: returns the specimen of a volume, counted from 0. Several threads may call it.
        times: (T,) the rising time of each volume.
        interval: the seconds for a step of 1 in `times`, if they are known.
        source: the file that it came from, if that is not the first volume's.
        notes: what a user should know about how the recording as a whole was read.
    """

    def __init__(
        self,
        read: Callable[[int], Specimen],
        times: ArrayLike,
        interval: float | None = None,
        source: Source | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._read, self._source = read, source
        self.times: np.ndarray = np.asarray(times)
        self.interval, self.notes = interval, tuple(notes)

    @classmethod
    def of_arrays(
        cls,
        images: Any = (),
        axes: str | Sequence[str] | None = None,
        *,
        masks: Any = None,
        voxel_size: ArrayLike | None = None,
        unit: str = MICRONS,
        channel_names: Sequence[str] = (),
        channel: int | None = None,
        interval: float | None = None,
        source: Source | None = None,
    ) -> TimeSeries:
        """Return the recording in numpy, dask or Zarr arrays, which are not copied.

        Args:
            images: one array, or a list of arrays or pyramids whose channels follow each other.
            axes: the axes of all images, such as "TCZYX", or of each. By default time comes first.
            masks: (t, z, y, x) ids of the nuclei, with or without `images`.
            voxel_size: z, y, x in `unit`, which is "µm", or "" for mere proportions.
            channel_names: a name for each channel.
            channel: the channel that shows the nuclei, if that is known.
            interval: the seconds from one volume to the next.
            source: the file that the arrays were read from.
        """
        images = [images] if hasattr(images, "shape") else images
        each = [axes] * len(images) if axes is None or isinstance(axes, str) else axes
        arrays = [_TimedArray(image, own) for image, own in zip(images, each, strict=True)]
        labels = None if masks is None else _TimedArray(masks, None)
        counts = {array.metadata.time_count for array in (*arrays, labels) if array is not None}
        if len(counts) != 1:
            raise InputError("A recording needs images or masks, all with the same time points.")
        size = None if voxel_size is None else as_voxel_size(voxel_size)
        source = (source or Source()).replace(unit="" if size is None else unit)
        blank = Specimen(voxel_size=size, source=source)

        def read(index: int) -> Specimen:
            specimen = blank
            if channels := [each for array in arrays for each in array.stack(index).channels]:
                check_image_size((len(channels), *channels[0].shape), channels[0].dtype)
                for other in channels:
                    check_same_size(channels[0], other, "One channel", "another")
                shape = (len(channels), *channels[0].shape)
                stated = ImageMetadata.checked(
                    shape, "CZYX", channels[0].dtype, channel_names=channel_names
                )
                specimen = with_stack(blank, stated.stack(np.stack(channels)), channel)
            if labels is not None:
                ids = detection.as_masks(labels.stack(index).volume(0))
                check_same_size([*channels, ids][0], ids, "The image", "its masks")
                specimen = specimen.replace(masks=ids)
            return specimen.replace(source=specimen.source.replace(z_reversed=source.z_reversed))

        return cls(read, np.arange(counts.pop()), interval)

    def __len__(self) -> int:
        return len(self.times)

    def specimen(self, index: int) -> Specimen:
        """Read a volume, counted from 0: its channels and masks, or a table's nuclei."""
        index = range(len(self))[index]
        return at_time(self._read(index), self.times[index])

    def index_of(self, time: float) -> int:
        """Return the index, from 0, of the volume that was taken at this time."""
        return index_of_time(self.times, time)

    @cached_property
    def source(self) -> Source:
        """Where the recording came from.

        Its fingerprint covers the times and the first, middle and last volumes.
        """
        digest = xxhash.xxh3_128(self.times.astype(float).tobytes())
        for specimen in readable_samples(self._read, len(self)):
            for voxels in specimen.channels:
                digest.update(np.ascontiguousarray(voxels).data)
            if not specimen.channels:
                digest.update(specimen.fingerprint().encode())
        source = specimen.source
        if (whole := self._source) is not None:
            source = source.replace(path=whole.path, scene=whole.scene, parts=whole.parts)
        return source.replace(time=None, fingerprint=digest.hexdigest())


def readable_samples(read: Callable[[int], Specimen], count: int) -> Iterator[Specimen]:
    """Yield the middle, first and last of `count` volumes. It fails only if none can be read."""
    indices, errors = dict.fromkeys([count // 2, 0, count - 1]), []
    for index in indices:
        try:
            yield read(index)
        except InputError as error:
            errors.append(error)
    if len(errors) == len(indices):
        raise errors[0]


class _TimedArray:
    """An array of any kind that is cut along time before it is loaded."""

    def __init__(self, data: Any, axes: Axes) -> None:
        self._array = array = full_resolution(data)
        labels = [""] * len(array.shape) if axes is None else axes
        self.metadata = ImageMetadata.checked(array.shape, labels, array.dtype).taken_as(timed=True)

    def stack(self, index: int) -> Stack:
        return self.metadata.stack(np.asarray(self._array[self.metadata.time_point(index).slices]))
