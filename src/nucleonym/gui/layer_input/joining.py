"""Image layers from separate files or arrays that are the channels of one specimen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from napari.components import ViewerModel
from napari.layers import Image, Layer, Points

from nucleonym import io
from nucleonym.errors import InputError
from nucleonym.gui.layer_input.images import LayerStack
from nucleonym.gui.layer_input.origin import COMPOSITE_KEY, channel_layers, source_of
from nucleonym.specimen import Part, Specimen

_ADVICE = "Untick one under Join. If they are one animal after all, tick it again."


class Joining(NamedTuple):
    """The other Image layers that are part of a layer's specimen."""

    layers: Sequence[Layer]
    is_guessed: bool
    """Whether the layers were joined by their names alone."""
    passed_over: Sequence[str]
    """The names of the layers that might be joined too, and of which the user has said nothing."""


@dataclass(frozen=True, eq=False)
class JoinedStacks:
    """Several stacks as one. Like a `LayerStack`, it loads no voxels until `read` is called."""

    stacks: tuple[LayerStack, ...]
    titles: tuple[str, ...]
    """The name of each stack's layer."""
    is_guessed: bool
    """Whether the layers were joined by name alone, so that their contents need a check."""

    @classmethod
    def of(
        cls, viewer: ViewerModel, layers: Sequence[Layer], is_guessed: bool, *, timed: bool = False
    ) -> "JoinedStacks":
        """Join layers in the order that their names give, or else in this one."""
        layers = _in_order_of_names(layers, layers) or layers
        stacks = tuple(LayerStack.of(viewer, layer, timed=timed) for layer in layers)
        return cls(stacks, tuple(layer.name for layer in layers), is_guessed)

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The name of each channel. A stack of one channel is called after its layer."""
        pairs = zip(self.stacks, self._new_names(), strict=True)
        return tuple(new or own for stack, new in pairs for own in stack.channel_names)

    def read(self) -> Specimen:
        """Return the specimen with all channels. The source lists their files, if each has one."""
        if len(self.stacks) == 1:
            return self.stacks[0].read()
        merged = io.merge_channels([stack.read() for stack in self.stacks], self.titles)
        merged = merged.replace(channel_names=self.channel_names)
        if self.is_guessed:
            io.check_same_animal(merged, self.titles, _ADVICE)
        sources = [stack.source for stack in self.stacks]
        parts = tuple(
            Part(source.path, name)
            for source, name in zip(sources, self._new_names(), strict=True)
            if source.path and not source.parts and source.scene == sources[0].scene
        )
        # A project that reopened with only some of its channels would lose the others' levels.
        is_whole = len({part.path for part in parts}) == len(sources)
        files = {"parts": parts} if is_whole else {"path": None, "parts": ()}
        return merged.replace(source=merged.source.replace(**files))

    def _new_names(self) -> list[str]:
        return [
            io.channel_name(title, stack.channel_names) if len(stack.volumes) == 1 else ""
            for stack, title in zip(self.stacks, self.titles, strict=True)
        ]


def joinable_layers(viewer: ViewerModel, layer: Layer) -> list[Layer]:
    """Return a layer of each other image with the z, y, x shape of this image or these masks."""
    if isinstance(layer, Points) or not _is_whole_stack(viewer, layer):
        return []
    shape, seen = volume_shape(viewer, layer), channel_layers(viewer, layer)
    own, found = source_of(layer), []
    for other in viewer.layers:
        if other in seen or not isinstance(other, Image) or is_masks_layer(other):
            continue
        source = source_of(other)
        is_same_image = source.path and (source.path, source.scene) == (own.path, own.scene)
        if COMPOSITE_KEY in other.metadata or (is_same_image and not is_masks_layer(layer)):
            continue
        if volume_shape(viewer, other) != shape or not of_one_time(viewer, layer, other):
            continue
        if _is_whole_stack(viewer, other):
            found.append(other)
            seen += channel_layers(viewer, other)
    # Masks lie on a lone image without being asked.
    return [] if is_masks_layer(layer) and len(found) < 2 else found


def named_together(viewer: ViewerModel, layer: Layer, others: Sequence[Layer]) -> list[Layer]:
    """Return those of `others` whose names say that they are of the same specimen as `layer`."""
    if not is_masks_layer(layer):
        return [other for other in _channels(viewer, layer, others) if other is not layer]
    groups = {frozenset(_channels(viewer, other, others)) for other in others}
    stem = io.folded(io.image_stem(layer.name))
    namesakes = [g for g in groups if any(stem in _stems(each) for each in g)]
    if not namesakes and len(groups) == 1:
        namesakes = list(groups)
    return [other for other in others if len(namesakes) == 1 and other in namesakes[0]]


def is_masks_layer(layer: Layer) -> bool:
    """Return whether a layer is no Image, or is named as masks, which napari may open as images."""
    return not isinstance(layer, Image) or io.image_stem(layer.name) != layer.name


def volume_shape(viewer: ViewerModel, layer: Layer) -> tuple[int, ...]:
    """Return a layer's z, y and x. A hyperstack from ImageJ has its channels between them."""
    shape = tuple(layer.data.shape[: layer.ndim])
    if layer.ndim > 3:
        with suppress(InputError):
            return tuple(shape[axis] for axis in LayerStack.of(viewer, layer).spatial_axes)
    return shape[-3:]


def of_one_time(viewer: ViewerModel, layer: Layer, other: Layer) -> bool:
    """Return whether two layers are both recordings, or both stills, or of the same time point."""

    def time_of(each: Layer) -> tuple[bool, float | None]:
        with suppress(InputError):
            if not isinstance(each, Points) and each.ndim > 3:
                return LayerStack.of(viewer, each).time_axis is not None, source_of(each).time
        return False, source_of(each).time

    return time_of(layer) == time_of(other)


def _channels(viewer: ViewerModel, layer: Layer, others: Sequence[Layer]) -> list[Layer]:
    """Return the layer with those of `others` that are named as its other channels."""
    tag, folder = io.channel_tag(layer.name), _folder(layer)
    group = [
        other
        for other in dict.fromkeys([layer, *others])
        if tag and (own := io.channel_tag(other.name)) and own.key == tag.key
        if _folder(other) == folder
    ]
    if any(len(LayerStack.of(viewer, other).volumes) > 1 for other in group):
        return [layer]
    return _in_order_of_names(group, [layer, *others]) or [layer]


def _in_order_of_names(layers: Sequence[Layer], neighbours: Sequence[Layer]) -> list[Layer] | None:
    tags = list(filter(None, (io.channel_tag(layer.name) for layer in layers)))
    if len(tags) < len(layers) or len({tag.key for tag in tags}) != 1:
        return None
    order = io.channel_order(tags, (layer.name for layer in neighbours))
    return None if order is None else [layers[index] for index in order]


def _stems(layer: Layer) -> set[str]:
    tag = io.channel_tag(layer.name)
    return {io.folded(name) for name in (layer.name.partition(": ")[0], tag and tag.rest) if name}


def _folder(layer: Layer) -> object:
    path = source_of(layer).path
    return path and path.parent


def _is_whole_stack(viewer: ViewerModel, layer: Layer) -> bool:
    try:
        return not LayerStack.of(viewer, layer).is_part
    except InputError:
        return False
