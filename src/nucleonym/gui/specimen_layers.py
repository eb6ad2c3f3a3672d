"""Images, masks and tables of nuclei as layers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nucleonym import detection
from nucleonym.gui.atlas_layers import LayerData
from nucleonym.gui.layer_input.origin import SOURCE_KEY
from nucleonym.gui.layer_input.tables import TABLE_KEY
from nucleonym.nuclei import COLOURS, Nuclei

if TYPE_CHECKING:
    from nucleonym.naming import Annotation
    from nucleonym.specimen import Specimen

_OTHER_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_SATURATED = 1e-4
_SAMPLED_VOXELS = 1_000_000


def calibrated(voxel_size: np.ndarray | None, unit: str) -> dict[str, Any]:
    """Return the keywords that give a layer this voxel size."""
    if voxel_size is None:
        return {}
    return {"scale": tuple(voxel_size)} | ({"units": (unit,) * 3} if unit else {})


def contrast_limits(
    volume: np.ndarray, black: float = 0.0, saturated: float = _SATURATED
) -> tuple[float, float] | None:
    """Return the levels beyond which these shares of the voxels lie; None for a blank image."""
    some = volume.ravel()[:: volume.size // _SAMPLED_VOXELS | 1].astype(float)
    some = some[np.isfinite(some)]
    low, high = np.quantile(some, [black, 1 - saturated]).tolist() if len(some) else (0, 0)
    return (low, high) if high > low else None


def image_layer(volume: np.ndarray, name: str, **options: Any) -> LayerData:
    """Return an image layer whose contrast suits the whole stack, and not only its first slice."""
    options["contrast_limits"] = options.get("contrast_limits") or contrast_limits(volume)
    return volume, {"name": name, "rgb": False, **options}, "image"


def masks_layer(masks: np.ndarray, name: str, **options: Any) -> LayerData:
    return masks, {"name": name, **options}, "labels"


def points_layer(nuclei: Nuclei, name: str, **options: Any) -> LayerData:
    """Return a layer of centres, with their names as text on the slice of each and on hover."""
    extents = np.ptp(nuclei.centres, axis=0)
    spacing = (extents.prod() / len(nuclei)) ** (1 / 3) or 1.0
    style = {
        "name": name,
        "features": {"id": nuclei.ids, "name": nuclei.names, "pinned": nuclei.pinned},
        "feature_defaults": {"id": -1, "name": "", "pinned": False},
        "text": {"string": "{name}", "size": 8, "color": "orange", "anchor": "upper_left"},
        "size": spacing / 5,
        "face_color": "orange",
        "border_width": 0,
    }
    return nuclei.centres, style | options, "points"


def annotation_layers(result: "Annotation", name: str, **options: Any) -> list[LayerData]:
    """Return the layers of a result: its masks, if it has any, and its named centres."""
    names = points_layer(result.nuclei, f"{name}: names", **options)
    if result.labels is None:
        return [names]
    return [masks_layer(result.labels, f"{name}: masks", **options), names]


def specimen_layers(specimen: "Specimen", name: str) -> list[LayerData]:
    """Return a layer for each channel, then one for the masks and one for the table."""
    place, nuclei = calibrated(specimen.voxel_size, specimen.source.unit), specimen.nuclei
    layers = _channel_layers(specimen, name, place)
    place["metadata"] = {SOURCE_KEY: specimen.source} | ({TABLE_KEY: nuclei} if nuclei else {})
    if specimen.masks is not None:
        names = nuclei and {"index": nuclei.ids, "name": nuclei.names, "pinned": nuclei.pinned}
        title = f"{name}: masks" if layers or nuclei else name
        layers.append(masks_layer(specimen.masks, title, features=names or None, **place))
    if nuclei:
        layers.append(points_layer(nuclei, f"{name}: table" if layers else name, **place))
    return layers


def _channel_layers(specimen: "Specimen", name: str, place: dict[str, Any]) -> list[LayerData]:
    """Return a layer for each channel, with the nuclear channel first and in grey.

    Channels that are named after NeuroPAL's colours get those colours.
    """
    named = dict(
        zip(detection.colours_by_name(specimen.channel_names) or (), COLOURS, strict=False)
    )
    numbers = sorted(range(len(specimen.channels)), key=lambda n: n != specimen.source.channel)
    layers = []
    for rank, number in enumerate(numbers):
        source = specimen.with_channel(number).source
        title = f"{name}: {source.channel_name}" if len(numbers) > 1 else name
        style: dict[str, Any] = {"metadata": {SOURCE_KEY: source}}
        if rank:
            colour = named.get(number) or _OTHER_COLOURS[(rank - 1) % len(_OTHER_COLOURS)]
            style |= {"colormap": colour, "blending": "additive"}
            # Black is at the median, or the background would tint cells that do not express.
            style["contrast_limits"] = contrast_limits(specimen.channels[number], black=0.5)
        layers.append(image_layer(specimen.channels[number], title, **style, **place))
    return layers
