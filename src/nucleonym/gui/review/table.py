"""The table of nuclei and missing names, with its search, filters and colouring."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.utils.color import ColorValue
from qtpy.QtWidgets import QWidget

from nucleonym.atlas import cells
from nucleonym.gui.review import wording
from nucleonym.gui.review.view_state import EXPECTED, HIGHLIGHT, ViewState
from nucleonym.gui.review.widgets import LineEdit, Menu, menu_button
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.gui.widgets.table_model import Column, Table
from nucleonym.review.colours import Level
from nucleonym.review.listing import Filter, entries
from nucleonym.review.snapshot import State

_SURE = Column("confidence", "Sure", wording.percent, "The probability that the name is right")
_MIDDLE = (
    Column("id", "Id", tooltip="The value of its mask"),
    Column("state", "State"),
    Column("tissue", "Tissue"),
    Column("standard_name", "Standard name", tooltip="As WormAtlas spells it"),
    Column("lineage", "Lineage"),
)
_OF_EMBRYOS = Column(cells.DESCENDANT_TISSUES, "Forms", tooltip="The tissues of its descendants")
_CONFIDENCES = (0.99, 0.9, 0.7, 0.5)
_LEVEL_HELP = "The mean in the mask, less the background and the light of neighbours"
_SEARCH_HELP = (
    "Names, lineages, tissues, saved sets, ids or words of notes, separated by commas:\n"
    "AVA, ABpl, seam, BWM. A whole name also finds its left or right partner."
)


class NucleusTable(QWidget):
    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state = state
        self.search = LineEdit(state.filter.text)
        self.search.setPlaceholderText("Search cells")
        self.search.setToolTip(_SEARCH_HELP)
        self.search.setClearButtonEnabled(True)
        self.filter_button = menu_button("Filter", self._fill_filters)
        self.sets_button = menu_button("Sets", self._fill_sets, "Saved sets of cells.")
        self.colour_button = menu_button("Colour", self._fill_colourings, "Colour the nuclei.")
        self.view = Table(sort_by=1)
        menus = self.filter_button, self.sets_button, self.colour_button
        column(self, row(self.search, *menus, stretching=self.search), self.view)

        self.search.textChanged.connect(self._take_search)
        self.search.returnPressed.connect(self._select_found)
        self.search.escaped.connect(self.search.clear)
        self.search.escaped.connect(self.view.setFocus)
        self.view.picked.connect(self._select)
        state.changed.connect(self._reload)
        state.selected.connect(self._show_selection)
        self._reload()

    def _reload(self) -> None:
        state, now = self._state, self._state.review.now
        rows = entries(now)
        colours = np.tile(ColorValue(EXPECTED)[:3], (len(rows), 1))
        colours[: len(now.nuclei)] = state.colours(now)[:, :3]
        if state.colouring == "measured":  # where pink would read as a colour of NeuroPAL
            colours[len(now.nuclei) :] = 0
        tint = ColorValue(HIGHLIGHT)[:3].tolist()
        backgrounds = [(*tint, 0.4 * (item in now.knock_on)) for item in rows.index]
        listed = rows.assign(colour=colours.tolist(), background=backgrounds)[state.listed(now)]
        levels = [
            Column(key, channel, wording.level_format(rows[key]), _LEVEL_HELP)
            for channel, key in ((channel, f"{channel}_level") for channel in state.channels)
        ]
        count = len(state.reporters)
        notes = [Column("note", "Note")] if rows["note"].any() else []
        middle = [*_MIDDLE, *[_OF_EMBRYOS] * (_OF_EMBRYOS.key in rows)]
        first = Column("name", "Name", now.written), _SURE
        self.view.show_rows(listed, [*first, *levels[:count], *middle, *levels[count:], *notes])
        self.view.mark(state.selection.items, scroll=False)
        filtered = replace(state.filter, text="", sets={}) != Filter()
        self.filter_button.setText(f"{len(listed)} of {len(rows)}" if filtered else "Filter")

    def _fill_filters(self, menu: Menu) -> None:
        state, rows = self._state, entries(self._state.review.now)
        tissues = [tissue for tissue in cells.TISSUES if tissue in set(rows["tissue"])]
        calls = {"on": True, "off": False}
        options: dict[str, dict[str, Any]] = {
            "confidence": {f"At most {limit:.0%} sure": limit for limit in _CONFIDENCES},
            "state": {each.capitalize(): each for each in State},
            "tissue": {tissue.capitalize(): tissue for tissue in tissues},
            "expression": {f"{c} {w}": (c, on) for c in state.channels for w, on in calls.items()},
        }
        for field, values in options.items():
            if values:
                menu.add_menu(field.capitalize()).add_options(
                    {"Any": None} | values,
                    getattr(state.filter, field),
                    lambda value, field=field: self._filter(**{field: value}),
                )
        menu.add("No filter", lambda: self._filter(**dict.fromkeys(options)))
        menu.addSeparator()
        alone = menu.add("Show only the listed nuclei on the canvas", self._toggle_listed_only)
        alone.setCheckable(True)
        alone.setChecked(state.listed_only)
        menu.add("Select all the listed nuclei\tCtrl+A", self.view.selectAll)

    def _fill_sets(self, menu: Menu) -> None:
        titles = list(self._sets())
        for title in titles:
            menu.add(title, lambda title=title: self.search.setText(title))  # type: ignore[misc]
        menu.addSeparator()
        which = "selected" if len(self._state.selection.items) > 1 else "listed"
        menu.add(f"Save the {which} cells as a set…", self._save_set)
        deleting = menu.add_menu("Delete")
        deleting.setEnabled(bool(titles))
        for title in titles:
            deleting.add(title, lambda title=title: self._delete_set(title))  # type: ignore[misc]

    def _fill_colourings(self, menu: Menu) -> None:
        options = {"Confidence: orange is doubtful, blue is sure": "confidence"}
        options |= {"As measured": "measured"} if self._state.has_colours else {}
        options |= {"Tissue": "tissue", "A colour for each name": "name"}
        levels = {f"{c}: yellow is bright, grey is off": Level(c) for c in self._state.channels}
        menu.add_options(options | levels, self._state.colouring, self._colour)

    def _sets(self) -> dict[str, tuple[str, ...]]:
        with self._state.reporting():
            return cells.load_cell_sets()
        return {}

    def _save_set(self) -> None:
        selected, rows = self._state.selection.items, self.view.rows
        if len(selected) > 1:
            rows = entries(self._state.review.now)
            rows = rows[rows.index.isin(selected)]
        names = [name for name in rows["name"] if name]
        if not (
            title := (dialogs.ask_for_text(f"A title for these {len(names)} cells") or "").strip()
        ):
            return
        is_taken = title.casefold() in map(str.casefold, self._sets())
        if not is_taken or dialogs.agrees(f'Replace the set "{title}"?'):
            with self._state.reporting():
                cells.save_cell_set(title, names, replace=True)
                self._state.say(f'Saved {len(names)} cells as "{title}".')

    def _delete_set(self, title: str) -> None:
        if dialogs.agrees(f'Delete the set "{title}"?'):
            with self._state.reporting():
                cells.delete_cell_set(title)

    def _take_search(self) -> None:
        self._filter(text=self.search.text(), sets=self._sets())

    def _filter(self, **fields: Any) -> None:
        self._state.filter = replace(self._state.filter, **fields)
        (self._state.changed.emit if self._state.listed_only else self._reload)()

    def _toggle_listed_only(self) -> None:
        self._state.listed_only = not self._state.listed_only
        self._state.changed.emit()

    def _colour(self, colouring: Any) -> None:
        self._state.colouring = colouring
        self._state.changed.emit()

    def _select_found(self) -> None:
        rows, typed = self.view.rows, self.search.text().strip().casefold()
        exact = [
            item for item, name in rows["name"].items() if typed in (name.casefold(), str(item))
        ]
        self._select((exact or rows.index.tolist())[:1])
        self.view.setFocus()

    def _select(self, items: list) -> None:
        self._state.selection.select_many(items, go=len(items) == 1)

    def _show_selection(self) -> None:
        self.view.mark(self._state.selection.items)
