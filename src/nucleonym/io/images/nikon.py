"""Nikon's ND2 files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nd2
import numpy as np

from nucleonym.io.stack import ImageMetadata, check_stated_axes
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds


class NikonImages:
    """The stage positions in an open ND2 file."""

    def __init__(self, file: nd2.ND2File) -> None:
        self._file = file
        loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
        names = [point.name or "" for loop in loops for point in loop.parameters.points]
        count = file.sizes.get("P", 1)
        self.names = tuple(names if len(names) == count else [""] * count)

    def metadata(self, scene: int) -> ImageMetadata:
        sizes = {axis: length for axis, length in self._file.sizes.items() if axis != "P"}
        check_stated_axes(sizes)
        channels = self._file.metadata.channels or []
        loops = [loop for loop in self._file.experiment if loop.type == "ZStackLoop"]
        steps: list[float | None] = [_z_step(loops[0].parameters) if loops else None, None, None]
        if channels and channels[0].volume.axesCalibrated[0]:  # or else nd2 gives steps of 1
            steps[2], steps[1], _ = self._file.voxel_size()
        names = [channel.channel.name for channel in channels]
        shape, dtype = list(sizes.values()), self._file.dtype
        timed = [loop.parameters for loop in self._file.experiment if loop.type == "TimeLoop"]
        interval = seconds(timed[0].periodDiff.avg or timed[0].periodMs, "ms") if timed else None
        return ImageMetadata.checked(
            shape, list(sizes), dtype, steps, channel_names=names, interval=interval
        )

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        loops = {axis: n for axis, n in self._file.sizes.items() if axis not in "CYXS"}
        frames = np.arange(math.prod(loops.values())).reshape(tuple(loops.values()))
        own = (frames.take(scene, list(loops).index("P")) if "P" in loops else frames).ravel()
        return np.stack([self._file.read_frame(own[piece]) for piece in time.pieces(len(own))])


def _z_step(loop: nd2.structures.ZStackLoopParams) -> float:
    """Return the distance between slices in µm, which is negative for a downward scan."""
    return abs(loop.stepUm) * (1 if loop.bottomToTop else -1)


@contextmanager
def open_images(file: Path) -> Iterator[NikonImages]:
    with nd2.ND2File(file) as opened:
        yield NikonImages(opened)
