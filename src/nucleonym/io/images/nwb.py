"""The stack and the recordings in an NWB file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nucleonym.io.nwb.contents import Contents, open_contents, plane_of, spacing_of, text, texts
from nucleonym.io.nwb.names import channel_key, slice_key
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds
from nucleonym.nuclei import COLOURS

_RGBW = (*COLOURS, "white")
_COLOUR_WORD = re.compile("neptune|[bor]fp|red|green|blue|white", re.IGNORECASE)


class NwbImages:
    """The one stack of an open NWB file: a NeuroPAL volume, or the slices that we exported."""

    names = ("",)

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def metadata(self, scene: int) -> ImageMetadata:
        contents = self._contents
        if channels := contents.sliced_channels:
            first = channels[0][slice_key(0)]
            depth = len(channels[0]["order_of_images"])
            shape, axes, dtype = (len(channels), depth, *first.shape), "CZXY", first.dtype
            keys = map(channel_key, range(len(channels)))
            names = [text(contents.root["acquisition"][key].attrs["description"]) for key in keys]
        elif contents.volume is not None:
            data = contents.volume["data"]
            shape, axes, dtype = (
                data.shape,
                "TXYZC"[-data.ndim :] if data.ndim > 3 else "XYZ",
                data.dtype,
            )
            names = self._channel_names(shape[-1] if data.ndim > 3 else 1)
        else:
            raise contents.lack("single 3D stack")
        return ImageMetadata.checked(shape, axes, dtype, *contents.spacing, channel_names=names)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        if self._contents.volume is not None:
            return self._contents.volume["data"][time.slices]
        channels = self._contents.sliced_channels
        keys = list(map(slice_key, range(len(channels[0]["order_of_images"]))))
        return np.array([[channel[key][()] for key in keys] for channel in channels])

    def _channel_names(self, count: int) -> list[str]:
        """Return red, green, blue and white where the file says so, and else its own names."""
        plane, volume = self._contents.plane, self._contents.volume
        assert volume is not None
        order = None if plane is None else plane.get("order_optical_channels/channels")
        names = texts(order[()]) if order is not None and order.shape == (count,) else [""] * count
        stated = volume["RGBW_channels"][:4].astype(int) if "RGBW_channels" in volume else []
        if len(stated) and min(stated) > 0 and max(stated) == count:  # counted from 1, by MATLAB
            stated = np.subtract(stated, 1)
        # The list is read from its end, since a file without a marker may give one of the colours
        # as its white.
        colours = {int(n): colour for n, colour in reversed([*zip(stated, _RGBW, strict=False)])}
        if not set(COLOURS) <= {colours.get(number) for number in range(count)}:
            return names
        # A further channel of a colour's protein must not be taken for that colour.
        others = ["" if _COLOUR_WORD.search(name) else name for name in names]
        return [colours.get(number, name) for number, name in enumerate(others)]


class NwbRecordings:
    """The series of volumes in an open NWB file, whose data run along t, x, y, z and channels."""

    def __init__(self, contents: Contents) -> None:
        self.names = tuple(contents.recordings)
        self._series = list(contents.recordings.values())

    def metadata(self, scene: int) -> ImageMetadata:
        series = self._series[scene]
        data, plane = series["data"], plane_of(series)
        order = None if plane is None else plane.get("order_optical_channels/channels")
        interval = None
        if "timestamps" in series and len(series["timestamps"]) > 1:
            interval = seconds(float(np.median(np.diff(series["timestamps"][()]))))
        elif "starting_time" in series and (rate := series["starting_time"].attrs.get("rate")):
            interval = seconds(1 / rate)
        names = [] if order is None else texts(order[()])
        axes = "TXYZC"[: data.ndim]
        return ImageMetadata.checked(
            data.shape, axes, data.dtype, *spacing_of(plane), names, interval
        )

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        return self._series[scene]["data"][time.slices]


@contextmanager
def open_images(file: Path, *, timed: bool = False) -> Iterator[NwbImages | NwbRecordings]:
    with open_contents(file) as contents:
        yield NwbRecordings(contents) if timed and contents.recordings else NwbImages(contents)
