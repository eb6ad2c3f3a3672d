"""One cell across all the worms of a results folder."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image

from nucleonym import io, review
from nucleonym.batch.gallery.pictures import Scale
from nucleonym.batch.gallery.storage import Crop, Place, read_crop
from nucleonym.batch.gallery.tiles import Tile, exported_tile, reviewed_tile
from nucleonym.batch.results.outline import Outline, Subject
from nucleonym.batch.results.worms import Worm
from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.review.snapshot import Item, Snapshot

Key = tuple[str, Item]
Order = Literal["name", "level", "confidence"]

_NO_CELLS: dict[str, list] = {"ids": [], "names": []}


class Section(NamedTuple):
    """The tiles of one group, in order. The title is "" where no group is shown."""

    title: str
    keys: list[Key]


class Gallery:
    """The tiles and crops of one subject, with every correction that has been saved.

    `opened` has the present state of the worms that are being reviewed, by name.
    """

    def __init__(
        self,
        folder: Path,
        worms: Sequence[Worm],
        outline: Outline,
        subject: Subject,
        opened: Mapping[str, Snapshot] | None = None,
        on_progress: Listener = ignore,
    ) -> None:
        self.folder, self.subject, self._outline = folder, subject, outline
        self.worms = {
            worm.name: worm
            for worm in sorted(worms, key=lambda worm: io.natural_order(worm.name))
            if not worm.failure and outline.name_in(worm, subject.cell)
        }
        self.tiles: dict[Key, Tile] = {}
        self._crops: dict[Key, Crop | None] = {}
        called_off = outline.called_off.get(subject.channel or "", {})
        self._called_off = set(called_off.get(subject.cell, ()))
        for done, worm in enumerate(self.worms.values()):
            on_progress(Progress("Gathering the pictures", done / len(self.worms)))
            self.refresh(worm, (opened or {}).get(worm.name))
        self.scale = Scale.of(list(self._crops.values()), subject.channel)
        shuffled = random.sample(list(self.worms), len(self.worms))
        self.numbers = {name: number for number, name in enumerate(shuffled, 1)}
        """A random number for each worm, which hides its identity and is new in each gallery."""

    @property
    def has_reporter(self) -> bool:
        """Whether any picture shows the subject's channel."""
        return any(crop and self.subject.channel in crop.channels for crop in self._crops.values())

    def refresh(self, worm: Worm, now: Snapshot | None = None) -> None:
        """Show a worm as it is `now`, or else as its files have it."""
        name, channel = self._outline.name_in(worm, self.subject.cell), self.subject.channel
        if name is None:
            return
        beside = (each.id for each in worm.unnamed if each.beside == name)
        items: list[Item] = [name, *(beside if self.subject.with_unnamed else ())]
        try:
            now = now or _corrected_since_export(self.folder, worm)
            tiles = [
                reviewed_tile(worm, item, channel, now)
                if now
                else exported_tile(self.folder, worm, item, channel)
                for item in items
            ]
        except (InputError, OSError, KeyError, ValueError):  # One worm must not spoil the rest.
            tiles = [Tile(worm, item, reason="unreadable") for item in items]
        for tile in tiles:
            has_own_call = channel in now.given_thresholds if now else False
            if worm.name in self._called_off and math.isnan(tile.light.marked) and not has_own_call:
                tile = replace(tile, light=tile.light._replace(on=0 * tile.light.on))
            self.tiles[tile.key], self._crops[tile.key] = tile, self._crop(tile)

    def sections(self, order: Order | None) -> list[Section]:
        """Arrange the tiles by group; or with None, shuffled and all together for blind scoring."""
        if order is None:
            return [Section("", sorted(self.tiles, key=lambda key: self.numbers[key[0]]))]
        ranks = {
            "name": lambda tile: 0,
            "level": lambda tile: _or_last(-tile.light.level),
            "confidence": lambda tile: _or_last(tile.confidence if tile.id else -1),
        }
        groups = self._outline.groups
        group_of = {worm: group for group, worms in groups.items() for worm in worms}
        first = [*list(groups)[:1], self.subject.group]
        members: dict[str, list[Key]] = {group: [] for group in [*first, *groups] if group}
        for tile in sorted(self.tiles.values(), key=ranks[order]):
            members.setdefault(group_of.get(tile.worm.name, ""), []).append(tile.key)
        others = "No group" if groups else ""
        return [Section(group or others, keys) for group, keys in members.items() if keys]

    def picture(self, key: Key, size: int) -> Image.Image | None:
        return self.scale.picture(self._crops[key], size)

    def picture_at(self, worm: Worm, centre: Place, size: int) -> Image.Image | None:
        """Draw any other nucleus of a worm, on the same scale as the tiles."""
        return self.scale.picture(self._read(worm, centre), size)

    def _crop(self, tile: Tile) -> Crop | None:
        """Return a tile's crop, found by place since a project may have moved or renumbered nuclei.

        A cell that has only just become absent has no crop but that of its former nucleus.
        """
        crop = self._read(tile.worm, tile.centre or tile.item)
        return crop and crop._replace(has_nucleus=tile.id is not None)

    def _read(self, worm: Worm, item: Item | Place) -> Crop | None:
        crop = read_crop(self.folder / worm.crops_file, item) if worm.has_crops else None
        # The lists of cells would take ten times the memory of the pictures.
        return crop and crop._replace(header=crop.header.model_copy(update=_NO_CELLS))


def _corrected_since_export(folder: Path, worm: Worm) -> Snapshot | None:
    project = folder / (worm.name + review.PROJECT_SUFFIX)
    exported = (folder / worm.cells_file).stat().st_mtime_ns
    if project.exists() and project.stat().st_mtime_ns >= exported:
        return review.open_results(project, image=False).now
    return None


def _or_last(value: float) -> float:
    return math.inf if math.isnan(value) else value
