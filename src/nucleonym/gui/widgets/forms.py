"""A magicgui form for any of the pydantic settings models."""

from collections.abc import Collection, Iterator, Mapping
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit, Widget
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from nucleonym.errors import InputError
from nucleonym.settings import option_fields

Settings = TypeVar("Settings", bound=BaseModel)

AUTOMATIC = "automatic"


class SettingsForm(Generic[Settings]):
    """A form with one row per field, and the field's description as the tooltip.

    An empty box means the default.

    Put `form.widget` in a magicgui container or `form.native` in a Qt layout. `form["method"]`
    is the magicgui widget of that field.
    """

    def __init__(self, model: type[Settings], exclude: Collection[str] = ()) -> None:
        self._model = model
        self._fields = {k: v for k, v in option_fields(model).items() if k not in exclude}
        self._rows = {name: _row(name, field) for name, field in self._fields.items()}
        self.widget = Container(widgets=list(self._rows.values()))
        self.widget.margins = (0, 0, 0, 0)
        self.native = self.widget.native

    def __getitem__(self, name: str) -> Any:
        return self._rows[name]

    def __iter__(self) -> Iterator[Widget]:
        return iter(self._rows.values())

    @property
    def value(self) -> Settings:
        """The settings as entered; an InputError names the row that is wrong."""
        return self.value_over({})

    def value_over(self, base: Mapping[str, Any]) -> Settings:
        """Return the settings of `base`, a dump of the model, with the rows that were changed."""
        changed = [name for name in self._fields if not self.is_default(name)]
        entered = {name: _entered(self[name], self._fields[name]) for name in changed}
        try:
            return self._model(**{**base, **entered})
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(
                f"{self._rows[key].label}: " for key in first["loc"] if key in self._rows
            )
            raise InputError(f"{where}{first['msg']}.") from error

    def is_default(self, name: str) -> bool:
        return _entered(self[name], self._fields[name]) in (None, self._fields[name].default)


def _kind(field: FieldInfo) -> Any:
    kind = field.annotation
    if get_origin(kind) in (Union, UnionType):
        return next(option for option in get_args(kind) if option is not NoneType)
    return kind


def _row(name: str, field: FieldInfo) -> Widget:
    kind, default = _kind(field), field.default
    row: Widget
    if get_origin(kind) is Literal or (kind is bool and default is None):
        options = get_args(kind) or (True, False)
        words = {True: "yes", False: "no"}
        choices = [(AUTOMATIC, None)] if default is None else []
        choices += [(words.get(option, str(option)), option) for option in options]
        row = ComboBox(choices=choices, value=default)
    elif kind is bool:
        row = CheckBox(value=default)
    elif get_origin(kind) is tuple:
        extra: Any = field.json_schema_extra or {}
        hints = default or extra.get("metavar", "Z Y X").lower().split()[-len(get_args(kind)) :]
        row = Container(widgets=[_box(hint) for hint in hints], layout="horizontal", labels=False)
        row.margins = (0, 0, 0, 0)
    else:
        row = _box(AUTOMATIC if default is None else default)
    row.name = name
    row.label = field.title or name.replace("_", " ").capitalize()
    row.tooltip = field.description
    return row


def _box(hint: object) -> LineEdit:
    box = LineEdit()
    box.native.setPlaceholderText(str(hint))
    box.min_width = 40
    return box


def _entered(row: Any, field: FieldInfo) -> Any:
    """Return what a row holds, for pydantic to parse, or None if it is empty."""
    if isinstance(row, Container):
        parts = tuple(_entered(box, field) or "" for box in row)
        return parts if any(parts) else None
    if isinstance(row, LineEdit):
        text = row.value.strip()
        return (text if _kind(field) is str else text.replace(",", ".")) or None
    return row.value
