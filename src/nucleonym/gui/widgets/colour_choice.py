"""The rows that say which channels of a NeuroPAL image are red, green and blue."""

import hashlib
from contextlib import suppress

from qtpy.QtCore import QObject, QSettings

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.gui.widgets.choosers import AtlasChoice, NarrowComboBox
from nucleonym.gui.widgets.input_form import AUTOMATIC, InputForm
from nucleonym.nuclei import COLOURS


class ColourChoice(QObject):
    """The choice of colour channels, shown if the atlas knows colours and the layer has enough.

    The choice, with the marker's, is remembered for images whose channels have the same names.
    """

    def __init__(self, form: InputForm, atlas: AtlasChoice) -> None:
        super().__init__(form)
        self._form, self._atlas = form, atlas
        self._names: tuple[str, ...] = ()
        self.boxes = [NarrowComboBox() for _ in COLOURS]
        for colour, box in zip(COLOURS, self.boxes, strict=True):
            box.setToolTip(f"The channel that is {colour} in the atlas.")
            form.add_row(colour.capitalize(), box)
        form.described.connect(self._refresh)
        atlas.changed.connect(self._refresh)
        self._refresh()

    @property
    def value(self) -> tuple[int, int, int] | None:
        """The setting `colours`: None if the channels' names say the same, or none is chosen."""
        chosen = tuple(box.currentData() for box in self.boxes)
        if set(chosen) == {None} or chosen == detection.colours_by_name(self._names):
            return None
        if len(set(chosen) - {None}) < len(chosen):
            raise InputError("Choose three different channels for Red, Green and Blue.")
        return chosen

    def remember(self) -> None:
        if self._names:
            rows = (box.currentIndex() for box in (*self.boxes, self._form.channels))
            _preferences().setValue(self._key, " ".join(map(str, rows)))

    @property
    def _key(self) -> str:
        return f"colours/{hashlib.sha256(repr(self._names).encode()).hexdigest()[:16]}"

    def _refresh(self) -> None:
        form, had_colours = self._form, bool(self._names)
        names = form.channel_names
        self._names = names if len(names) >= len(COLOURS) and self._atlas_has_colours() else ()
        by_name = detection.colours_by_name(self._names) if self._names else None
        for number, box in enumerate(self.boxes):
            box.clear()
            box.addItem(AUTOMATIC)
            for channel, name in enumerate(self._names):
                box.addItem(name, channel)
            box.setCurrentIndex(by_name[number] + 1 if by_name else 0)
            form.show_row(box, bool(self._names))
        form.call_channel_marker(bool(self._names))
        if had_colours and not self._names:
            form.channels.setCurrentIndex(0)
        rows = _preferences().value(self._key, "", str).split() if self._names else ()
        for box, row in zip((*self.boxes, form.channels), rows, strict=False):
            box.setCurrentIndex(int(row))

    def _atlas_has_colours(self) -> bool:
        with suppress(InputError):  # the error is shown when the button is pressed
            return not self._atlas.is_default and self._atlas.loader().colours is not None
        return False


def _preferences() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "nucleonym", "docks")
