"""Opening our files in napari, by drag and drop or through `nucleonym view`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from napari.layers import Image

from nucleonym import atlas as atlases
from nucleonym import io
from nucleonym import review as reviews
from nucleonym.atlas.info import ATLAS_SUFFIX
from nucleonym.files import PathLike
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import LayerData, atlas_layers
from nucleonym.gui.layer_input.placement import placement
from nucleonym.gui.layer_input.reading import PATH_KEY, SCENE_KEY
from nucleonym.gui.specimen_layers import (
    annotation_layers,
    calibrated,
    image_layer,
    specimen_layers,
)
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Listener
from nucleonym.review.files.suffixes import NAMES_SUFFIX, PROJECT_SUFFIX

if TYPE_CHECKING:
    from nucleonym.review import Review

_NO_LAYERS: list[Any] = [(None,)]
_CLAIMED_BY_NAME = (ATLAS_SUFFIX, PROJECT_SUFFIX, ".czi", ".lif", ".nd2")
_MASKS_STEM = re.compile(r"(^|[._ -])(labels|masks?)$", re.IGNORECASE)


def get_reader(path: PathLike | list[PathLike]) -> Callable[[PathLike], list[LayerData]] | None:
    """napari's hook: a reader if this is one file, and really one of ours."""
    if isinstance(path, list):
        return None
    file = Path(path)
    if file.name.lower().endswith(_CLAIMED_BY_NAME) or io.is_ours(file):
        return lambda path: read(path, napari.current_viewer()) or _NO_LAYERS
    return None


def read(path: PathLike, viewer: napari.Viewer | None = None) -> list[LayerData]:
    """The layers for any file that nucleonym reads.

    With a viewer, a project or result opens in it for review instead, and gives no layers.
    """
    file = Path(path).absolute()
    name, stage = file.name.lower(), f"Opening {file.name}"
    if name.endswith(ATLAS_SUFFIX):
        layers = wait_for(lambda _: read_atlas(file), stage)
        if viewer is not None and not viewer.layers:
            viewer.dims.ndisplay = 3
        return layers
    if name.endswith((PROJECT_SUFFIX, NAMES_SUFFIX)):
        return _open_review(file, viewer, stage)
    layers, missing = wait_for(lambda _: _read_specimens(file), stage)
    if missing:
        from napari.utils.notifications import show_warning

        show_warning(f"{file.name}: {' '.join(missing)}")
    if viewer is not None and [kind for *_, kind in layers] == ["points"]:
        _put_on_image(viewer, *layers[0][:2])
    return layers


def read_atlas(file: Path) -> list[LayerData]:
    layers = atlas_layers(atlases.Atlas.load(file), name=file.stem)
    layers[-1][1]["metadata"][PATH_KEY] = file
    return layers


def _read_specimens(file: Path) -> tuple[list[LayerData], list[str]]:
    stem = file.name.removesuffix(".ano.txt") if file.suffix == ".txt" else file.stem
    is_image = file.suffix.lower() in io.IMAGE_SUFFIXES
    scenes = io.scene_names(file) if is_image else ("",)
    layers = []
    missing: list[str] = []
    for number, scene in enumerate(scenes):
        several = len(scenes) > 1
        specimen = io.read_specimen(
            file,
            labels=is_image and bool(_MASKS_STEM.search(stem)),
            scene=number if several else None,
        )
        name = f"{stem} {scene or number}" if several else stem
        for data, options, kind in specimen_layers(specimen, name, file):
            options.setdefault("metadata", {})[SCENE_KEY] = number if several else None
            layers.append((data, options, kind))
        missing += specimen.notes
    return layers, missing


def _put_on_image(viewer: napari.Viewer, centres: np.ndarray, options: dict[str, Any]) -> None:
    """A table counts voxels, so it lies on the topmost image that holds all its centres."""
    for layer in reversed(viewer.layers):
        if isinstance(layer, Image) and layer.ndim >= 3:
            shape = layer.data.shape[: layer.ndim][-3:]
            if ((centres > -1) & (centres < shape)).all():
                options |= placement(layer)
                return


def _open_review(file: Path, viewer: napari.Viewer | None, stage: str) -> list[LayerData]:
    def work(_: Listener) -> "Review":
        review = reviews.open_results(file)
        if viewer is not None:
            review_views.warm_up(review)
        return review

    review = wait_for(work, stage)
    if viewer is not None:
        review_views.show_review(viewer, review)
        return []
    result, layers = review.annotation, []
    place = calibrated(result.nuclei.voxel_size, review.source.unit)
    if review.image is not None:
        layers.append(image_layer(review.image, review.title, **place))
    return layers + annotation_layers(result, review.title, **place)
