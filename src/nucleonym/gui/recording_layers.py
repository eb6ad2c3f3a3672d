"""A recording as layers with a time axis, whose volumes are read when the slider comes to them."""

import uuid
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

import numpy as np

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.layer_input.origin import INTERVAL_KEY, SERIES_KEY, SOURCE_KEY, TIMES_KEY
from nucleonym.gui.specimen_layers import specimen_layers
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import Specimen

_KEPT_VOLUMES = 3


def open_recording(files: "io.Files", name: str, reading: ReadingSettings) -> list[LayerData]:
    """Return the layers of a recording on disk, whose files stay open while any of them lives."""
    with ExitStack() as opening:
        series = opening.enter_context(io.open_series(files, reading))
        # The series itself is held by what closes it, so a second one tells when the layers go.
        shown = io.TimeSeries(series.specimen, series.times, series.interval, series.source)
        layers = recording_layers(shown, name)
        weakref.finalize(shown, opening.pop_all().close)
    return layers


def recording_layers(series: "io.TimeSeries", name: str) -> list[LayerData]:
    """Return a (t, z, y, x) layer for each channel and for the masks, or one for a table.

    The coordinate along time counts the volumes from 0.
    """
    from nucleonym import detection

    read = lru_cache(_KEPT_VOLUMES)(series.specimen)
    sample = read(len(series) // 2)
    is_masks = len(sample.channels) == 1 and sample.masks is None
    is_masks = is_masks and detection.holds_masks(sample.channels[0])
    if is_masks:
        sample = sample.replace(channels=(), masks=sample.channels[0])
    layers: list[LayerData] = []
    shared = {INTERVAL_KEY: series.interval, SERIES_KEY: object()}
    for data, options, kind in specimen_layers(sample, name):
        channel = options["metadata"][SOURCE_KEY].channel
        source = options["metadata"][SOURCE_KEY].replace(time=None)
        whole = {key: getattr(series.source, key) for key in ("path", "scene", "parts")}
        metadata = {SOURCE_KEY: source.replace(**whole)} | shared
        options |= {"metadata": metadata, "axis_labels": tuple("tzyx")}
        for key, along_time in (("scale", 1), ("units", "pixel")):
            options |= {key: (along_time, *options[key])} if key in options else {}
        if kind == "points":
            metadata[TIMES_KEY] = series.times
            layers.append((*_points(series, options), kind))
        else:
            take = partial(_voxels, channel=channel if kind == "image" or is_masks else None)
            layers.append((_lazy(read, take, len(series), data), options, kind))
    return layers


def _voxels(specimen: Specimen, channel: int | None) -> np.ndarray:
    voxels = specimen.masks if channel is None else specimen.channels[channel]
    assert voxels is not None
    return voxels


def _lazy(
    read: Callable[[int], Specimen],
    take: Callable[[Specimen], np.ndarray],
    count: int,
    like: np.ndarray,
) -> Any:
    """Return a (t, z, y, x) dask array of `count` volumes with the shape and type of `like`."""
    import dask.array as da

    shape, dtype = like.shape, like.dtype

    def volume(block_id: tuple[int, ...]) -> np.ndarray:
        voxels = take(read(block_id[0]))
        if voxels.shape != shape:
            raise InputError(f"Volume {block_id[0]} differs in size, so it cannot be shown.")
        return voxels[None].astype(dtype, copy=False)

    chunks = ((1,) * count, *shape)
    meta, name = np.empty((0,) * 4, dtype), f"volume-{uuid.uuid4().hex}"
    return da.map_blocks(volume, chunks=chunks, dtype=dtype, meta=meta, name=name)


def _points(series: "io.TimeSeries", options: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
    each = [nuclei for index in range(len(series)) if (nuclei := series.specimen(index).nuclei)]
    nuclei = each[0].extended(*each[1:])
    volumes = np.repeat(np.arange(len(each)), list(map(len, each)))
    features = {"id": nuclei.ids, "name": nuclei.names, "pinned": nuclei.pinned, **nuclei.features}
    options = {key: value for key, value in options.items() if key != "feature_defaults"}
    return np.column_stack([volumes, nuclei.centres]), options | {"features": features}
