"""What is known of one cell in one worm, from its exports or from a review of it."""

import csv
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nucleonym import io
from nucleonym.batch.comparison.changes import OTHER_STAGE
from nucleonym.batch.gallery.storage import Place
from nucleonym.batch.results.worms import Worm
from nucleonym.measurement import intensities_of
from nucleonym.review.snapshot import Item, Snapshot

_SAME_PLACE = 0.5  # radii, by which an exported centre may have been rounded


class Light(NamedTuple):
    """One channel in one cell. The fields are those of `Intensities`, and NaN if unknown."""

    level: float = math.nan
    on: float = math.nan
    marked: float = math.nan
    saturated: float = math.nan


@dataclass(frozen=True, eq=False)
class Tile:
    """One place in a gallery."""

    worm: Worm
    item: Item
    """The name that the tile stands for, or the id of a nucleus that had none."""
    id: int | None = None
    """The id of the nucleus; None if there is none, for the `reason` given."""
    reason: str = ""
    name: str = ""
    centre: Place = ()
    confidence: float = math.nan
    pinned: bool = False
    light: Light = field(default_factory=Light)

    @property
    def key(self) -> tuple[str, Item]:
        """The worm's name and the `item`, which identify the tile through every edit."""
        return self.worm.name, self.item

    def is_true_of(self, now: Snapshot) -> bool:
        """Return whether an edit of this tile would go to the nucleus that it shows."""
        present = reviewed_tile(self.worm, self.item, None, now)
        if self.id is None or present.id != self.id:
            return present.id == self.id
        return bool(
            now.distances(np.array(self.centre))[now.row(self.id)] < _SAME_PLACE * now.radius
        )


def exported_tile(folder: Path, worm: Worm, item: Item, channel: str | None) -> Tile:
    """Return a tile as the summary has it."""
    if isinstance(item, int):
        nucleus = next(each for each in worm.unnamed if each.id == item)
        return Tile(worm, item, item, centre=(nucleus.z, nucleus.y, nucleus.x))
    if not (rows := _rows_of(folder / worm.cells_file, item)):
        unseen = OTHER_STAGE if worm.quality and worm.quality.stage else "out of view"
        return Tile(worm, item, reason="missing" if item in worm.lacking else unseen)
    first = rows[0]
    own = next((row for row in rows if io.unescape(row["channel"]) == channel), {})
    columns = "corrected_mean", *Light._fields[1:]
    return Tile(
        worm,
        item,
        int(first["id"]),
        name=item,
        centre=tuple(float(first[axis]) for axis in "zyx"),
        confidence=float(first["confidence"] or "nan"),
        pinned=first["pinned"].lower() in ("1", "true"),
        light=Light(*(float(own.get(column) or "nan") for column in columns)),
    )


def reviewed_tile(worm: Worm, item: Item, channel: str | None, now: Snapshot) -> Tile:
    """Return a tile as a review has it, with corrections that the summary may lack."""
    annotation = now.annotation
    id = now.owners.get(item) if isinstance(item, str) else item
    if id is None or id not in now.rows:
        lists = {"absent": annotation.absent, "out of view": annotation.beyond_view}
        unseen = OTHER_STAGE if annotation.stage and item not in annotation.missing else "missing"
        reason = next((word for word, names in lists.items() if item in names), unseen)
        return Tile(worm, item, reason=reason)
    row, values = now.row(id), intensities_of(now.nuclei).get(channel or "")
    return Tile(
        worm,
        item,
        id,
        reason="not a nucleus" * (id in now.rejected),
        name=now.names[id],
        centre=tuple(now.position(id).tolist()),
        confidence=float(annotation.confidence[row]),
        pinned=now.pinned(id),
        light=Light(*(float(getattr(values, kind)[row]) for kind in Light._fields if values)),
    )


def _rows_of(path: Path, name: str) -> list[dict[str, str]]:
    """Return a cell's rows of a worm's table. Parsing only its lines is several times as quick."""
    text, cell = path.read_text("utf-8-sig"), io.escape(name)
    header, *lines = (line + "\n" for line in text.split("\n"))
    if '"' not in text:  # Between quotes, a line break would not end its row.
        lines = [line for line in lines if cell in line]
    return [row for row in csv.DictReader([header, *lines]) if row["cell"] == cell]
