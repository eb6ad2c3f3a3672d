"""The menu that corrects the names of the selected tiles."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QToolButton, QWidget, QWidgetAction

from nucleonym.batch.gallery import Gallery, Tile
from nucleonym.batch.gallery.scoring import Edit
from nucleonym.gui.gallery.grid import PICTURE_SIZE, as_image
from nucleonym.gui.review.widgets import Menu, as_caption
from nucleonym.gui.widgets import dialogs
from nucleonym.gui.widgets.layouts import column, row
from nucleonym.review import Review, Snapshot
from nucleonym.review.queue import choices

Apply = Callable[[Edit], object]


def confirm(review: Review, tile: Tile) -> None:
    """Say that a tile is right: its nucleus has that name, or the worm does lack the cell."""
    if tile.id is not None:
        review.confirm(tile.id)
    elif tile.reason == "missing":
        _mark_absent(review, tile)


def mark(channel: str, on: bool | None, review: Review, tile: Tile) -> None:
    if tile.id is not None:
        review.mark_expression(tile.id, channel, on)


def add_other_nuclei(menu: Menu, gallery: Gallery, tile: Tile, now: Snapshot, apply: Apply) -> None:
    """Offer pictures of the nuclei that are likeliest to be the tile's cell instead."""
    if not isinstance(cell := tile.item, str) or cell not in now.annotation.atlas.names:
        return

    def take(id: int, *_: object) -> None:
        menu.close()
        apply(lambda review, _: review.rename(id, cell, force=True))

    buttons = []
    for choice in (each for each in choices(now, cell) if each.id != tile.id):
        buttons.append(button := QToolButton())
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setText(as_caption(f"now {now.written(now.names[choice.id]) or 'unnamed'}"))
        button.setToolTip(f"The chance that this is the cell: {choice.probability:.0%}")
        centre = tuple(now.position(choice.id).tolist())
        if picture := gallery.picture_at(tile.worm, centre, PICTURE_SIZE):
            button.setIcon(QIcon(QPixmap.fromImage(as_image(picture))))
            button.setIconSize(QSize(PICTURE_SIZE, PICTURE_SIZE))
        button.clicked.connect(partial(take, choice.id))
    if buttons:
        menu.add(f"{now.written(cell)} is this nucleus instead:", lambda: None, enabled=False)
        action, holder = QWidgetAction(menu), QWidget()
        column(holder, row(*buttons))
        action.setDefaultWidget(holder)
        menu.addAction(action)
        menu.addSeparator()


def add_name_edits(menu: Menu, cell: str, tiles: list[Tile], apply: Apply) -> None:
    """Offer the edits that need no picture."""
    nuclei = [tile for tile in tiles if tile.id is not None]
    is_one = len(nuclei) == len(tiles) == 1
    menu.add("Rename this nucleus…", lambda: _ask_for_name(tiles[0], apply), is_one)
    menu.add(f"The worm lacks {cell}", partial(apply, _mark_absent))
    menu.add("Not a nucleus", partial(apply, _reject), bool(nuclei))
    is_settled = any(tile.pinned or tile.reason == "absent" for tile in tiles)
    menu.add("Leave the name to the solver", partial(apply, _release), is_settled)


def _ask_for_name(tile: Tile, apply: Apply) -> None:
    name = dialogs.ask_for_text("Which cell is this nucleus?", tile.name)
    if name is not None and (id := tile.id) is not None:
        apply(lambda review, _: review.rename(id, name))


def _mark_absent(review: Review, tile: Tile) -> None:
    if isinstance(tile.item, str) and tile.reason != "absent":
        review.mark_absent(tile.item)


def _reject(review: Review, tile: Tile) -> None:
    if tile.id is not None:
        review.reject(tile.id)


def _release(review: Review, tile: Tile) -> None:
    if tile.id is not None and tile.pinned:
        review.unpin(tile.id)
    elif isinstance(tile.item, str) and tile.reason == "absent":
        review.mark_absent(tile.item, absent=False)
