"""The rows that say what to work on: layers, channel and voxel size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points
from qtpy.QtCore import QSize, Signal
from qtpy.QtWidgets import QCheckBox, QFormLayout, QLabel, QWidget

from nucleonym.errors import InputError
from nucleonym.gui.layer_input.images import LayerStack
from nucleonym.gui.layer_input.joining import (
    JoinedStacks,
    is_masks_layer,
    joinable_layers,
    named_together,
)
from nucleonym.gui.layer_input.origin import channel_layers, of_one_specimen
from nucleonym.gui.layer_input.placement import (
    LAST_AXES,
    placement,
    slider_position,
    stated_voxel_size,
)
from nucleonym.gui.layer_input.recordings import has_time_axis, series_of, volume_at
from nucleonym.gui.layer_input.specimens import specimen_loader
from nucleonym.gui.specimen_layers import specimen_layers
from nucleonym.gui.time_points import TimePointLayers
from nucleonym.gui.widgets.choosers import LayerChoice, NarrowComboBox
from nucleonym.gui.widgets.forms import AUTOMATIC, SettingsForm
from nucleonym.gui.widgets.join_choice import JoinChoice
from nucleonym.gui.widgets.waiting import wait_for
from nucleonym.settings import ReadingSettings
from nucleonym.specimen import Specimen, time_text


class InputForm(QWidget):
    """A form that starts with the input, and to which a dock adds its own rows."""

    changed = Signal()
    """A signal that another layer is chosen."""
    described = Signal()
    """A signal that the `channel_names` are listed anew."""

    def __init__(
        self, viewer: ViewerModel, accepts: Callable[[Layer], bool], *, joins: bool = True
    ) -> None:
        """Make the form. With `joins`, other image layers are offered as further channels."""
        super().__init__()
        self._viewer, self._accepts, self._joins = viewer, accepts, joins
        self.joined = JoinChoice(viewer)
        self.layers = LayerChoice(viewer, accepts)
        self.layers.setPlaceholderText("Drop a file on the window")
        self.channels = NarrowComboBox()
        self.channel_names: tuple[str, ...] = ()
        self._channel_label = QLabel()
        self.call_channel_marker(False)
        self.sizes = SettingsForm(
            ReadingSettings, exclude=ReadingSettings.model_fields.keys() - {"voxel_size"}
        )
        self.sizes["voxel_size"].tooltip = (
            "z, y, x in µm, if the layer and its file lack it or have it wrong.\n"
            "Only the proportions matter, and an image shows those by itself."
        )
        self._channel_layers: list[Layer] = []
        self.results_on: Callable[[Layer], Sequence[Layer]] = lambda layer: ()
        """A function that gives a layer's result layers, to hide along with a time point."""
        self._time_points: list[TimePointLayers] = []

        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.add_row("Layer", self.layers)
        self.add_row("Join", self.joined)
        self._rows.addRow(self._channel_label, self.channels)
        self.add_settings(self.sizes)

        self._choose_likeliest()
        self._describe()
        self.layers.changed.connect(self._on_layer_changed)
        self.layers.currentIndexChanged.connect(self._choose_channel_of_layer)
        self.layers.activated.connect(self._choose_channel_of_layer)
        self.joined.changed.connect(self._describe_channels)
        viewer.layers.events.renamed.connect(self._follow_channel_layers, position="last")
        viewer.layers.events.inserted.connect(self._on_inserted, position="last")
        viewer.layers.events.removed.connect(self._follow_channel_layers, position="last")

    def sizeHint(self) -> QSize:
        return QSize(310, super().sizeHint().height())

    def add_row(self, label: str, widget: QWidget) -> None:
        self._rows.addRow(label, widget)

    def add_settings(self, form: SettingsForm[Any]) -> None:
        for row in form:
            self.add_row(row.label, row.native)

    def add_more_settings(self, form: SettingsForm[Any]) -> None:
        """Add a form's rows behind a tick box. A row that is not at its default is never hidden."""
        self.more = QCheckBox("More settings")
        self._rows.addRow("", self.more)
        self.add_settings(form)

        def show_rows() -> None:
            for row in form:
                self.show_row(row.native, self.more.isChecked() or not form.is_default(row.name))

        self.more.toggled.connect(show_rows)
        show_rows()

    def call_channel_marker(self, is_marker: bool) -> None:
        """Label the channel's row as NeuroPAL's pan-neuronal marker, or else as the stain."""
        shows = "pan-neuronal marker" if is_marker else "nuclear stain"
        self._channel_label.setText("All neurons" if is_marker else "Channel")
        self.channels.setToolTip(
            f"The channel with the {shows}.\nIt is found from their names and contents."
        )

    def show_row(self, widget: QWidget, shown: bool) -> None:
        widget.setVisible(shown)
        self._rows.labelForField(widget).setVisible(shown)  # type: ignore[union-attr]

    @property
    def reading(self) -> ReadingSettings:
        """The channel and the voxel size as entered."""
        return self.sizes.value.model_copy(update={"channel": self.channels.currentData()})

    def value(self, what: str) -> tuple[Layer, Callable[[], Specimen]]:
        """Return the chosen layer, and a function that loads its specimen.

        Without a layer, the error asks the user for `what`. Of a recording, the layer is a new one
        that holds the time point which the slider shows.
        """
        layer = self._at_slider(self.layers.require(what))
        self._follow_channel_layers()
        stack = None if isinstance(layer, Points) else LayerStack.of(self._viewer, layer)
        if has_time_axis(self._viewer, layer, timed=False):
            layer = self._add_time_point(layer, stack)
        elif stack is not None and stack.spatial_axes != LAST_AXES:
            layer = self._add_channels_as_layers(layer, stack)
        return layer, specimen_loader(self._viewer, layer, self.reading, self.joined.value)

    def _at_slider(self, layer: Layer) -> Layer:
        """Turn from a recording, or a time point of it, to the time that its slider shows."""
        known = [each for each in self._time_points if each.layers[0] in self._viewer.layers]
        own = next((each for each in known if layer in each.layers), None)
        if own is not None and own.is_current:
            return layer
        recording = layer if own is None else own.recording
        cut = (each for each in known if each.recording is recording)
        current = (each.layers[0] for each in cut if each.is_current)
        if (chosen := next(current, recording)) is not layer:
            with self._keeping_entries():
                self._suggest(chosen)
        self._time_points = known
        return chosen

    def _add_time_point(self, layer: Layer, stack: LayerStack | None) -> Layer:
        """Add the volume that the slider shows, with all its channels and any masks."""
        viewer, along = self._viewer, (stack and stack.time_axis) or 0
        series = series_of(viewer, layer, joined=self.joined.layers)
        index = volume_at(layer, slider_position(viewer, layer, along))
        specimen = wait_for(lambda _: series.specimen(index), f"Loading {layer.name}")
        if specimen.channels:
            specimen = specimen.replace(channels=tuple(np.stack(specimen.channels)))
        name = f"{layer.name.partition(': ')[0]}_t{time_text(series.times[index])}"
        with self._keeping_entries():
            added = self._add(specimen, name, layer, stack.spatial_axes if stack else LAST_AXES)
            added.sort(key=_priority, reverse=True)
            self._suggest(added[0])
        self._time_points.append(TimePointLayers(viewer, layer, along, added, self.results_on))
        return added[0]

    def _add_channels_as_layers(self, layer: Layer, stack: LayerStack) -> Layer:
        """Add each channel as a layer of its own, and return the first.

        napari lines layers up by their last axes, so nothing in 3D can lie on a ZCYX layer.
        """
        specimen = wait_for(lambda _: stack.read(), f"Loading {layer.name}")
        if isinstance(layer, Labels):
            masks = specimen.channels[max(self.channels.currentIndex() - 1, 0)]
            specimen = specimen.replace(channels=(), masks=masks)
            self.channels.setCurrentIndex(0)
        else:  # views of one array are known as its channels, even without a file
            specimen = specimen.replace(channels=tuple(np.stack(specimen.channels)))
        joined = self.joined.layers
        with self._keeping_entries():
            added = self._add(specimen, layer.name, layer, stack.spatial_axes)
            self._suggest(added[0])
            for other in joined:
                self.joined.tick(other)
        return added[0]

    def _add(self, specimen: Specimen, name: str, on: Layer, axes: Sequence[int]) -> list[Layer]:
        """Add a specimen's layers where these `axes` of a layer lie."""
        added = [
            self._viewer.add_layer(Layer.create(data, options | placement(on, axes), kind))
            for data, options, kind in specimen_layers(specimen, name)
        ]
        if tuple(axes) != LAST_AXES:
            # The slider that now runs along z was that of the channels, and is still at its start.
            middle = added[0].data_to_world(np.array(added[0].data.shape) // 2)
            self._viewer.dims.set_point(self._viewer.dims.ndim - 3, middle[0])
        return added

    @contextmanager
    def _keeping_entries(self) -> Iterator[None]:
        """Keep the channel and the voxel size, which choosing another layer would clear."""
        channel, boxes = self.channels.currentIndex(), self.sizes["voxel_size"]
        typed = [box.value for box in boxes]
        yield
        self.channels.setCurrentIndex(channel if channel < self.channels.count() else 0)
        for box, text in zip(boxes, typed, strict=True):
            box.value = text

    def _suggest(self, layer: Layer) -> None:
        self.layers.layer = layer
        self._describe()

    def _choose_likeliest(self) -> None:
        active = self._viewer.layers.selection.active
        layers = [layer for layer in reversed(self._viewer.layers) if self._accepts(layer)]
        ranked = sorted(layers, key=lambda x: (not isinstance(x, Image), x is not active))
        if ranked:
            together = [x for x in reversed(layers) if of_one_specimen(x, ranked[0])]
            self.layers.layer = max(together, key=_priority)

    def _on_inserted(self, event: Any) -> None:
        """Turn to a newly opened input, unless it only goes with the image that is chosen."""
        new, chosen = event.value, self.layers.layer
        if self._accepts(new) and (chosen is None or self._supersedes(new, chosen)):
            self._suggest(new)
        self._follow_channel_layers()

    def _supersedes(self, new: Layer, chosen: Layer) -> bool:
        if not of_one_specimen(new, chosen):
            # Results and corrections stay with the chosen layer when another channel joins it.
            others = joinable_layers(self._viewer, chosen) if self._joins else []
            if new in others and new in named_together(self._viewer, chosen, others):
                return False
            return isinstance(new, Image) or not isinstance(chosen, Image)
        is_further_channel = new.blending == "additive"
        return not is_further_channel and _priority(new) >= _priority(chosen)

    def _choose_channel_of_layer(self) -> None:
        """Choose the channel that the chosen layer shows, if it is one of several."""
        if len(self._channel_layers) > 1 and self.layers.layer in self._channel_layers:
            self.channels.setCurrentIndex(self._channel_layers.index(self.layers.layer) + 1)

    def _follow_channel_layers(self) -> None:
        layer = self.layers.layer
        if layer is not None and channel_layers(self._viewer, layer) != self._channel_layers:
            self._describe()
        elif self._offer_layers_to_join():
            self._describe_channels()

    def _offer_layers_to_join(self) -> bool:
        has_changed = self.joined.offer_for(self.layers.layer if self._joins else None)
        self.show_row(self.joined, self.joined.count() > 0)
        return has_changed

    def _on_layer_changed(self) -> None:
        for box in self.sizes["voxel_size"]:
            box.value = ""
        self._describe()
        self.changed.emit()

    def _describe(self) -> None:
        self._offer_layers_to_join()
        self._describe_channels()

    def _describe_channels(self) -> None:
        layer, size = self.layers.layer, None
        names: tuple[str, ...] = ()
        self._channel_layers = [] if layer is None else channel_layers(self._viewer, layer)
        if isinstance(layer, Points):
            size = stated_voxel_size(layer)[0] if layer.ndim >= 3 else None
        elif layer is not None:
            with suppress(InputError):  # the error is shown when the button is pressed
                stack = LayerStack.of(self._viewer, layer)
                names, size = stack.channel_names, stack.voxel_size
                if (others := self.joined.layers) and not is_masks_layer(layer):
                    names = JoinedStacks.of(self._viewer, [layer, *others], False).channel_names
        self.channels.clear()
        self.channels.addItem(AUTOMATIC)
        for number, name in enumerate(names if len(names) > 1 else ()):
            self.channels.addItem(name, number)
        self.show_row(self.channels, len(names) > 1)
        for axis, box in enumerate(self.sizes["voxel_size"]):
            hint = f"{'zyx'[axis]}: auto" if size is None else f"{size[axis]:.3g}"
            box.native.setPlaceholderText(hint)
        self.channel_names = names
        self.described.emit()


def _priority(layer: Layer) -> int:
    """Return a layer's rank as the input.

    A VANO link's masks and table hold pins, unlike its image.
    """
    return 2 if isinstance(layer, Labels) else 0 if isinstance(layer, Image) else 1
