"""Opening our files in napari, by drag and drop or through `nucleonym view`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from napari.layers import Image

from nucleonym import atlas as atlases
from nucleonym import io
from nucleonym import review as reviews
from nucleonym.atlas.info import ATLAS_SUFFIX
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.gui import review as review_views
from nucleonym.gui.atlas_layers import LayerData, atlas_layers, beside_the_data
from nucleonym.gui.layer_input.origin import SOURCE_KEY
from nucleonym.gui.layer_input.placement import placement
from nucleonym.gui.recording_layers import open_recording
from nucleonym.gui.specimen_layers import (
    annotation_layers,
    calibrated,
    image_layer,
    specimen_layers,
)
from nucleonym.gui.viewer_hooks import watch
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.progress import Listener
from nucleonym.recordings.files.suffixes import RECORDING_SUFFIX
from nucleonym.review.files.suffixes import NAMES_SUFFIX, PROJECT_SUFFIX
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import Source, Specimen

if TYPE_CHECKING:
    from nucleonym.review import Review

_NO_LAYERS: list[Any] = [(None,)]


def get_reader(path: PathLike | list[PathLike]) -> Callable[[PathLike], list[LayerData]] | None:
    """Return a reader for napari if `path` is one file that nucleonym reads; otherwise None."""
    if isinstance(path, list):
        return None
    file = Path(path)
    # Cameras and scanners write .raw files too, so those are known by their content.
    is_image = io.input_kind(file) == "image" and file.suffix.lower() != ".raw"
    is_image = is_image or io.has_time_tags(file)
    is_stored = file.suffix.lower() in (ATLAS_SUFFIX, PROJECT_SUFFIX, RECORDING_SUFFIX)
    if is_image or is_stored or io.is_ours(file):
        return lambda path: read(path, napari.current_viewer()) or _NO_LAYERS
    return None


def read(path: PathLike, viewer: napari.Viewer | None = None) -> list[LayerData]:
    """Return the layers for any file that nucleonym reads.

    With a viewer, a project or result opens in it for review instead, and gives no layers.
    """
    watch(viewer)
    file = Path(path).absolute()
    name, stage = file.name.lower(), f"Opening {file.name}"
    if name.endswith(ATLAS_SUFFIX):
        layers = wait_for(lambda _: read_atlas(file), stage)
        if viewer is not None and not viewer.layers:
            viewer.dims.ndisplay = 3
        elif viewer is not None:
            from napari.utils.notifications import show_info

            show_info(f"{file.name} is open. The Atlas browser shows it.")
            return [
                (data, options | beside_the_data(viewer, layers[-1][0]) | {"visible": False}, kind)
                for data, options, kind in layers
            ]
        return layers
    if name.endswith((PROJECT_SUFFIX, NAMES_SUFFIX)):
        return _open_review(file, viewer, stage)
    if name.endswith(RECORDING_SUFFIX):
        from nucleonym.gui.recordings.showing import open_saved

        return open_saved(file, viewer)
    return read_specimens(file, viewer)


def read_specimens(file: Path, viewer: napari.Viewer | None, columns: str = "") -> list[LayerData]:
    """Return the layers of an image or a table. `columns` says which of a table's hold what."""
    layers, notes = wait_for(lambda _: _read_scenes(file, columns), f"Opening {file.name}")
    if notes:
        from napari.utils.notifications import show_warning

        show_warning(f"{file.name}: {' '.join(notes)}")
    if viewer is not None and [kind for *_, kind in layers] == ["points"]:
        _put_on_image(viewer, *layers[0][:2])
        if layers[0][0].shape[1] > 3 and not viewer.layers:
            viewer.dims.ndisplay = 3  # A moving animal leaves any one slice.
    return layers


def read_atlas(file: Path) -> list[LayerData]:
    layers = atlas_layers(atlases.Atlas.load(file), name=file.stem)
    layers[-1][1]["metadata"][SOURCE_KEY] = Source(file)
    return layers


def _read_scenes(file: Path, columns: str) -> tuple[list[LayerData], list[str]]:
    """Return the layers of each 3D scene, and notes.

    A scene that cannot be read leaves a note, if others can.
    """
    from nucleonym import pipeline

    if io.is_plain_folder(file):
        return open_recording(file, file.name, ReadingSettings()), []
    stem, scenes = io.input_stem(file), _scenes(file)
    labels = io.is_mask_file(file)
    titles = io.scene_names(file) if scenes != [None] else ()
    layers: list[LayerData] = []
    notes: list[str] = []
    for scene in scenes:
        name = stem if scene is None else f"{stem} {titles[scene] or scene}"
        reading = ReadingSettings(labels=labels, scene=scene, columns=columns, separate=True)
        try:
            if (specimen := _still(file, reading)) is None:
                layers += open_recording(file, name, reading)
                continue
        except InputError as error:
            if not layers and scene == scenes[-1]:
                raise
            notes.append(f"{name} is not shown. {error}")
            continue
        notes += specimen.notes
        with suppress(InputError):  # an image that cannot be named can still be looked at
            specimen = pipeline.load(specimen)
        layers += specimen_layers(specimen, name)
    return layers, notes


def _scenes(file: Path) -> list[int | None]:
    """Return the scenes that are recordings, and then those that are one 3D stack."""
    scenes = io.stack_scenes(file, timed=True)
    with suppress(InputError):
        scenes += [scene for scene in io.stack_scenes(file) if scene not in scenes]
    return scenes


def _still(file: Path, reading: ReadingSettings) -> "Specimen | None":
    """Return the specimen that a file holds, or None if it holds a recording."""
    try:
        return io.read_specimen(file, **reading.model_dump())
    except InputError as error:
        is_said = isinstance(error.__cause__, io.RecordingError)
        if is_said or io.holds_recording(file, reading.scene):  # A long table is past the limit.
            return None
        raise


def _put_on_image(viewer: napari.Viewer, centres: np.ndarray, options: dict[str, Any]) -> None:
    """Lay a table that counts voxels on the topmost image that holds all its centres."""
    if "units" in options or centres.shape[1] > 3:
        return
    for layer in reversed(viewer.layers):
        if isinstance(layer, Image) and layer.ndim >= 3 and not layer.source.sample:
            shape = layer.data.shape[: layer.ndim][-3:]
            if ((centres > -1) & (centres < shape)).all():
                options |= placement(layer)
                return


def _open_review(file: Path, viewer: napari.Viewer | None, stage: str) -> list[LayerData]:
    shown = [] if viewer is None else review_views.ViewerReviews.of(viewer).controllers
    others = [each.review for each in shown]

    def work(_: Listener) -> "Review":
        review = review_views.with_image(reviews.open_results(file, image=False), others)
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
