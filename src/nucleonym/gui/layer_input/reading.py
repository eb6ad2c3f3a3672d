"""The one edge between a user's layer and the algorithms: axes, voxel size and placement."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points

from nucleonym import detection, io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.placement import placement, to_world
from nucleonym.nuclei import Nuclei

if TYPE_CHECKING:
    from nucleonym.io import Header

PATH_KEY = "nucleonym path"
"""In a layer's metadata: the file that holds its image, when that is not `layer.source.path`."""
CHANNEL_KEY = "nucleonym channel"
"""In a layer's metadata: which of that file's channels it shows."""
SCENE_KEY = "nucleonym scene"
"""In a layer's metadata: which image it shows, if that file has several."""


@dataclass(frozen=True, eq=False)
class LayerInput:
    """What a worker needs of an Image, Labels or Points layer. It loads no voxels until asked."""

    data: Any
    axes: str
    """One letter for each axis of `data`, such as "CZYX"."""
    channel_names: tuple[str, ...]
    """One for each channel, so at least one."""
    voxel_size: np.ndarray | None
    """From the layer's transform, or else from its file; None if neither states one."""
    unit: str
    """Either "µm", or "" if the voxel size gives only proportions."""
    path: Path | None
    channel: int = 0
    """The one that `volume` gives by default."""
    first_channel: int = 0
    """Which of the file's channels is the layer's first."""
    scene: int | None = None

    @classmethod
    def of(cls, layer: Layer) -> "LayerInput":
        """Look at a layer, on the GUI thread. A 2D layer or a time series is an InputError.

        napari lines layers up by their last axes, so a channel axis that lies among z, y and x,
        as in an ImageJ hyperstack, is moved to the front of the layer.
        """
        path = path_of(layer)
        if isinstance(layer, Points):
            return cls(_centres(layer), "", ("",), *_stated_voxel_size(layer), path)

        header = _header_of(layer, path)
        axes = _axes(layer, header)
        axes = _put_space_last(layer, axes)
        data = layer.data[0] if layer.multiscale else layer.data
        count = data.shape[axes.index("C")] if "C" in axes else 1
        stated = dict(enumerate(header.channel_names if header else ()))
        names = tuple(stated.get(number) or f"channel {number}" for number in range(count))
        voxel_size, unit = _stated_voxel_size(layer)
        if voxel_size is None and header is not None and header.voxel_size is not None:
            voxel_size, unit = np.asarray(header.voxel_size), header.unit
        channels = io.nuclear_channel(names), layer.metadata.get(CHANNEL_KEY, 0)
        return cls(
            data, axes, names, voxel_size, unit, path, *channels, layer.metadata.get(SCENE_KEY)
        )

    @property
    def file_channel(self) -> int:
        return self.first_channel + self.channel

    def volume(self, channel: int | None = None) -> np.ndarray:
        """One channel of an Image or Labels layer at full resolution. Call it in the worker."""
        return io.to_volume(self.data, self.axes, self.channel if channel is None else channel)


def path_of(layer: Layer) -> Path | None:
    """The file that a layer came from."""
    path = layer.metadata.get(PATH_KEY) or layer.source.path
    return Path(path) if path else None


def convert_if_masks(viewer: ViewerModel, layer: Layer) -> Labels | None:
    """Replace an Image layer that holds masks, as napari opens 16-bit ones, with a Labels layer."""
    data = layer.data
    is_plain = isinstance(layer, Image) and isinstance(data, np.ndarray) and data.ndim == 3
    if not (is_plain and layer.ndim == 3 and detection.holds_masks(data)):
        return None
    metadata = {PATH_KEY: path_of(layer)}
    masks = Labels(data, name=layer.name, metadata=metadata, **placement(layer))
    index = viewer.layers.index(layer)
    viewer.layers.remove(layer)
    viewer.layers.insert(index, masks)
    return masks


def nuclei_of(layer: Points, voxel_size: np.ndarray | None = None) -> Nuclei:
    """A Points layer's centres, with the ids, names and pins in its features if it has them."""
    if voxel_size is None:
        voxel_size, _ = _stated_voxel_size(layer)
    features = layer.features.rename(columns=lambda column: str(column).strip().lower())
    columns: dict[str, Any] = {}
    if "name" in features:
        columns["names"] = features["name"].astype("string").fillna("").str.strip().to_list()
        if "pinned" in features:
            columns["pinned"] = features["pinned"].eq(True).to_numpy()
    # napari gives a point that the user adds the features of the last one, its id included.
    if "id" in features and features["id"].dtype.kind in "iu" and features["id"].is_unique:
        columns["ids"] = features["id"].to_numpy()
    return Nuclei.at(_centres(layer), voxel_size=voxel_size, **columns)


def pins_of(layer: Labels) -> dict[int, str]:
    """The names that a Labels layer's features pin, by id."""
    features = layer.features
    if not {"index", "name", "pinned"} <= set(features):
        return {}
    pinned = features[features["pinned"].eq(True)]
    return dict(zip(pinned["index"].to_list(), pinned["name"].to_list(), strict=True))


def _centres(layer: Points) -> np.ndarray:
    points = np.array(layer.data, float)
    if not len(points):
        raise InputError("This Points layer is empty.")
    if layer.ndim < 3:
        raise InputError("These points are 2D. Centres need z, y and x.")
    if np.ptp(points[:, :-3], axis=0).any():
        raise InputError("These points span several times or channels. Keep those of one stack.")
    return points[:, -3:]


def _stated_voxel_size(layer: Layer) -> tuple[np.ndarray | None, str]:
    size = np.linalg.norm(to_world(layer)[:3, :3], axis=0)
    units = layer.units[-3:]
    if not all(unit.is_compatible_with("metre") for unit in units):
        return (None if np.allclose(size, 1) else size), ""
    return size * [(1 * unit).m_as("micrometre") for unit in units], "µm"


def _header_of(layer: Layer, path: Path | None) -> "Header | None":
    """What the layer's TIFF says of itself, which napari's own reader throws away."""
    if path is None or path.suffix.lower() not in (".tif", ".tiff"):
        return None
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            shape = tiff.series[0].shape
    except (OSError, ValueError, IndexError):  # moved or replaced since it was opened
        return None
    if sorted(_long_axes(shape)) != sorted(_long_axes(layer.data.shape)):
        return None
    try:
        return io.read_header(path, scene=0)
    except InputError:
        if _has_named_axes(layer):  # the user knows better, as when slices were saved as frames
            return None
        raise


def _axes(layer: Layer, header: "Header | None") -> str:
    shape = layer.data.shape
    labels = [*layer.axis_labels, "C"][: len(shape)]
    if header and not _has_named_axes(layer) and _long_axes(header.shape) == _long_axes(shape):
        stated = iter(header.axes.replace("T", ""))
        labels = [next(stated) if length > 1 else "T" for length in shape]
    # Results must lie on the layer, so its three axes of space are z, y, x in the order they come.
    space = iter("ZYX")
    return "".join(next(space) if a in "ZYX" else a for a in io.resolve_axes(shape, labels))


def _has_named_axes(layer: Layer) -> bool:
    return any(str(label).lower() == "z" for label in layer.axis_labels)


def _long_axes(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]


def _put_space_last(layer: Layer, axes: str) -> str:
    own = axes[: layer.ndim]
    if own.endswith("ZYX"):
        return axes
    order = sorted(range(len(own)), key=lambda axis: "ZYX".find(own[axis]))
    levels = [
        np.transpose(level, order) for level in (layer.data if layer.multiscale else [layer.data])
    ]
    layer.data = levels if layer.multiscale else levels[0]
    layer.units = [layer.units[axis] for axis in order]
    layer.scale, layer.translate = layer.scale[order], layer.translate[order]
    layer.axis_labels = [own[axis].lower() for axis in order]
    return "".join(own[axis] for axis in order)
