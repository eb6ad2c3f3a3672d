"""OME-Zarr in any of its layouts, and plain Zarr arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr

from nucleonym.errors import InputError
from nucleonym.io.stack import ImageMetadata
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds

_Image = tuple[str, zarr.Array, dict[str, Any], dict[str, Any]]
"""A name, the full resolution, and the "multiscales" entry and "omero" that describe it."""


class ZarrImages:
    """The images at any depth in a Zarr, such as the series of bioformats2raw or a plate."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._root = folder, cast(Any, zarr.open(folder, mode="r"))
        self._images = list(_images_in(self._root))
        if not self._images:
            raise InputError("The Zarr holds no array.")
        self.names = tuple(name for name, *_ in self._images)

    def metadata(self, scene: int) -> ImageMetadata:
        _, array, multiscale, omero = self._images[scene]
        if not multiscale:
            stated = getattr(array.metadata, "dimension_names", None)
            labels: Any = stated or array.attrs.get("_ARRAY_DIMENSIONS") or "?" * array.ndim
            return ImageMetadata.checked(array.shape, labels, array.dtype)
        # Before version 0.4 an axis was only a name, and before 0.3 there were always these five.
        axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
        labels = [a["type"] if a.get("type") in ("channel", "time") else a["name"] for a in axes]
        scale = np.ones(len(axes))
        for level in (multiscale, multiscale["datasets"][0]):
            for transformation in level.get("coordinateTransformations", ()):
                scale *= transformation.get("scale", 1)
        steps = {a["name"].lower(): step for a, step in zip(axes, scale, strict=True)}
        units = {a["name"].lower(): a.get("unit") for a in axes}
        time = next((a["name"].lower() for a in axes if a.get("type") == "time"), "t")
        return ImageMetadata.checked(
            array.shape,
            labels,
            array.dtype,
            [steps.get(axis) for axis in "zyx"],
            [units.get(axis) or "" for axis in "zyx"],
            [channel.get("label") or "" for channel in omero.get("channels", ())],
            seconds(steps.get(time), units.get(time) or ""),
        )

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        return np.asarray(self._images[scene][1][time.slices])

    def masks_folder(self, scene: int) -> Path | None:
        """Return the folder of an image's masks: its only labels, or else those of the nuclei."""
        _, array, multiscale, _ = self._images[scene]
        if not multiscale:
            return None
        image = array.path.removesuffix(multiscale["datasets"][0]["path"])
        if (labels := self._root.get(f"{image}labels")) is None:
            return None
        names = labels.attrs.get("ome", labels.attrs).get("labels") or sorted(labels)
        nuclear = [name for name in names if "nuc" in name.lower()]
        if len(names) > 1 and len(nuclear) != 1:
            raise InputError(
                f"It has several sets of labels: {', '.join(names)}. Give the folder of one, such "
                f"as {self._folder.name}/{labels.path}/{names[0]}."
            )
        return self._folder / labels.path / (nuclear or names)[0] if names else None


@contextmanager
def open_images(folder: Path) -> Iterator[ZarrImages]:
    yield ZarrImages(folder)


def _images_in(node: Any) -> Iterator[_Image]:
    if isinstance(node, zarr.Array):
        yield node.path, node, {}, {}
        return
    attributes = node.attrs.get("ome", node.attrs)  # where version 0.5 keeps them
    for multiscale in attributes.get("multiscales", ()):
        array = node[multiscale["datasets"][0]["path"]]
        yield multiscale.get("name") or node.path, array, multiscale, attributes.get("omero", {})
    if "multiscales" not in attributes:
        for key in sorted(node, key=lambda key: (len(key), key)):  # 2 comes before 10
            yield from _images_in(node[key])
