"""A layer of any kind as a `Specimen`."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points

from nucleonym.errors import InputError, listed
from nucleonym.gui.layer_input.images import LayerStack
from nucleonym.gui.layer_input.joining import (
    JoinedStacks,
    Joining,
    is_masks_layer,
    of_one_time,
    volume_shape,
)
from nucleonym.gui.layer_input.origin import (
    COMPOSITE_KEY,
    channel_layers,
    of_one_specimen,
    source_of,
)
from nucleonym.gui.layer_input.placement import stated_voxel_size
from nucleonym.gui.layer_input.tables import TABLE_KEY, nuclei_of, table_of
from nucleonym.nuclei import Nuclei
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import Source, Specimen


def specimen_loader(
    viewer: ViewerModel, layer: Layer, reading: ReadingSettings, joining: Joining
) -> Callable[[], Specimen]:
    """Return a function that loads a layer's specimen in a worker, as `pipeline.load` does.

    Call this on the GUI thread. The specimen is all channels of an image, masks with the image
    under them, or centres.
    """
    joined, is_guessed, passed_over = joining
    stack = None if isinstance(layer, Points) else LayerStack.of(viewer, layer)
    table = None if isinstance(layer, Image) else _table(layer, stack)
    under = JoinedStacks.of(viewer, joined, is_guessed) if joined else image_under(viewer, layer)
    is_channel = joined and not is_masks_layer(layer)
    channels = JoinedStacks.of(viewer, [layer, *joined], is_guessed) if is_channel else None
    unused = () if joined else passed_over

    def load() -> Specimen:
        from nucleonym import pipeline

        own, any_stain = table, reading.model_copy(update={"channel": None})
        if own is None:
            assert stack is not None
            if channels is not None and len(stack.volumes) > 1:
                return pipeline.load(channels.read(), reading)
            own = pipeline.load(stack.read(), reading if channels is None else any_stain)
            if own.masks is None and channels is not None:
                return pipeline.load(channels.read(), reading)
            if own.masks is None:
                return _noting_unused(own, unused)
        elif stack is not None:
            if reading.channel is None and len(stack.volumes) > 1:
                raise InputError("These masks have several channels. Choose one under Channel.")
            own = own.replace(masks=stack.volumes[reading.channel or 0]())
        whole = _noting_unused(own, unused) if under is None else _on_image(own, under.read())
        return pipeline.load(whole, any_stain)

    return load


def _noting_unused(specimen: Specimen, layers: Sequence[str]) -> Specimen:
    note = f"Not measured: {listed(layers, 3)}. If a layer shows this specimen, tick it under Join."
    return specimen.replace(notes=(*specimen.notes, note)) if layers else specimen


def _table(layer: Layer, stack: LayerStack | None) -> Specimen:
    """Return a specimen with all that a Points or Labels layer holds, except for its voxels."""
    nuclei: Nuclei | None
    if stack is None:
        nuclei, (size, unit) = nuclei_of(layer), stated_voxel_size(layer)
        source = Source(source_of(layer).path, unit=unit, time=source_of(layer).time)
    else:
        nuclei, size, source = table_of(layer), stack.voxel_size, stack.source
    if TABLE_KEY in layer.metadata:
        # The file's fingerprint stays through edits, so that exports keep its other rows.
        source = source_of(layer).replace(unit=source.unit)
    return Specimen(nuclei=nuclei, voxel_size=size, source=source)


def _on_image(own: Specimen, image: Specimen) -> Specimen:
    """Return masks or centres together with the channels and the source of their image."""
    size, unit = own.voxel_size, own.source.unit
    if size is None or (image.voxel_size is not None and np.allclose(size, image.voxel_size)):
        size, unit = image.voxel_size, unit or image.source.unit
    source = image.source.replace(unit=unit)
    return image.replace(masks=own.masks, nuclei=own.nuclei, voxel_size=size, source=source)


def image_under(viewer: ViewerModel, layer: Layer, *, timed: bool = False) -> LayerStack | None:
    """Return the image that masks or a table were made from, if there is no doubt which it is."""
    linked = TABLE_KEY in layer.metadata
    if isinstance(layer, Points) and not linked:
        return None
    own = channel_layers(viewer, layer)
    images = [
        other
        for other in viewer.layers
        if isinstance(other, Image)
        and other not in own
        and COMPOSITE_KEY not in other.metadata
        and (timed or of_one_time(viewer, layer, other))
        and (
            of_one_specimen(layer, other)
            if linked
            else volume_shape(viewer, other) == volume_shape(viewer, layer)
        )
    ]
    if images and all(of_one_specimen(images[0], other) for other in images):
        with suppress(InputError):
            return LayerStack.of(viewer, images[-1], timed=timed)
    return None
