"""Which file, scene and channel a layer shows."""

import weakref
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from nucleonym.gui.layer_input.placement import to_world
from nucleonym.specimen import Source

SOURCE_KEY = "nucleonym source"
"""The key of the `Source` in the metadata of the layers that we make."""
COMPOSITE_KEY = "nucleonym composite"
"""The metadata key that marks an RGB composite, and holds the `unique_id` of its source layer."""
INTERVAL_KEY = "nucleonym interval"
"""The metadata key of the seconds for a step of 1 in a recording's times, or of None."""
TIMES_KEY = "nucleonym times"
"""The metadata key of a table's (T,) times, in a Points layer that counts its volumes."""
SERIES_KEY = "nucleonym series"
"""The metadata key of what a recording's lazy layers share, as they are no views of one array."""

_files_of_arrays: dict[int, Path] = {}


def source_of(layer: Layer) -> Source:
    """Return where a layer came from. Of other readers' layers, only the path is known."""
    if SOURCE_KEY in layer.metadata:
        return layer.metadata[SOURCE_KEY]
    path = layer.source.path or _files_of_arrays.get(id(_whole_array(layer)))
    return Source(Path(path).absolute() if path else None)


def remember_file(layer: Layer) -> None:
    """Note the file of a layer's array: napari's Split Stack forgets it, but makes views of it."""
    array = _whole_array(layer)
    if layer.source.path and isinstance(array, np.ndarray):
        _files_of_arrays[id(array)] = Path(layer.source.path)
        weakref.finalize(array, _files_of_arrays.pop, id(array), None)


def of_one_specimen(layer: Layer, other: Layer) -> bool:
    """Return whether two layers came from one image and time of one file, or view one array."""
    ours, theirs = source_of(layer), source_of(other)
    if ours.path is None and theirs.path is None:
        wholes = [each.metadata.get(SERIES_KEY, _whole_array(each)) for each in (layer, other)]
        return wholes[0] is wholes[1]
    return (ours.path, ours.scene, ours.time) == (theirs.path, theirs.scene, theirs.time)


def channel_layers(viewer: ViewerModel, layer: Layer) -> list[Layer]:
    """Return the layers of each channel of the same stack, in its order; or only `layer`."""
    if not isinstance(layer, Image) or layer.rgb or layer.ndim < 3:
        return [layer]
    group: list[Layer] = [
        other
        for other in viewer.layers
        if isinstance(other, Image)
        and of_one_specimen(layer, other)
        and (SOURCE_KEY in other.metadata) == (SOURCE_KEY in layer.metadata)
        and other.data.shape == layer.data.shape
        and np.allclose(to_world(other), to_world(layer))
    ]
    if SOURCE_KEY in layer.metadata:
        # Filtered copies inherit the metadata, so layers that were read together come first.
        ranked = sorted(group, key=lambda x: _whole_array(x) is not _whole_array(layer))
        numbered = {source_of(other).channel: other for other in [*reversed(ranked), layer]}
        complete = numbered.keys() == set(range(len(numbered)))
        return [numbered[number] for number in range(len(numbered))] if complete else [layer]
    # napari blends channels additively, unlike separate specimens that were cut from one array.
    if sum(other.blending != "additive" for other in group) > 1:
        return [layer]
    return sorted(group, key=_address)


def _whole_array(layer: Layer) -> Any:
    array = layer.data
    while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _address(layer: Layer) -> int:
    """Return the address of a layer's data, by which views of one array sort into channel order."""
    return layer.data.ctypes.data if isinstance(layer.data, np.ndarray) else 0
