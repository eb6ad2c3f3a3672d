"""The words on a gallery's tiles."""

import math

import numpy as np

from nucleonym.batch.comparison.changes import OTHER_STAGE
from nucleonym.batch.gallery import Gallery, Tile
from nucleonym.batch.gallery.collection import Section
from nucleonym.measurement.notes import SATURATED_SHARE

_UNSEEN = "out of view", OTHER_STAGE, "unreadable"


def title(gallery: Gallery, tile: Tile, is_blind: bool) -> str:
    return f"Worm {gallery.numbers[tile.worm.name]}" if is_blind else tile.worm.name


def call(tile: Tile) -> str:
    """Return a tile's level and call, as in "142 on", or why it has none."""
    level, on, marked, saturated = tile.light
    if tile.reason:
        return tile.reason
    if math.isnan(on):
        return tile.name or "unnamed"
    amount = "" if math.isnan(level) else "≥" * (saturated > SATURATED_SHARE) + _rounded(level)
    return f"{amount} {'on' if on else 'off'}{' ✓' * (not math.isnan(marked))}".strip()


def sureness(tile: Tile) -> str:
    """Return how sure the name is: a tick if a user gave it, or else its confidence."""
    if tile.pinned and tile.name:
        return "✓"
    return f"{tile.confidence:.0%}" if tile.name and not math.isnan(tile.confidence) else ""


def heading(gallery: Gallery, section: Section) -> str:
    """Return a group's name with its counts, as in "mutant: on in 1 of 6"."""
    tiles = [gallery.tiles[key] for key in section.keys]
    cells = [tile for tile in tiles if isinstance(tile.item, str)]
    calls = [tile.light.on for tile in cells if not math.isnan(tile.light.on)]
    in_view = [tile for tile in cells if tile.reason not in _UNSEEN]
    counts = f"found in {sum(tile.id is not None for tile in in_view)} of {len(in_view)}"
    if calls:
        counts = f"on in {sum(calls):.0f} of {len(calls)}"
    if unnamed := sum(not (tile.name or tile.reason) for tile in tiles):
        counts += f", {unnamed} extra"
    return f"{section.title}: {counts}" if section.title else counts.capitalize()


def legend(gallery: Gallery) -> str:
    """Return the scale that all the pictures share."""
    scale, parts = gallery.scale, ["Anterior left, dorsal up"]
    parts += [f"{scale.width:.2g} µm wide"] if scale.width else []
    if gallery.has_reporter:
        parts.append(f"green from {_rounded(scale.black)} to {_rounded(scale.white)}")
    return " · ".join(parts)


def _rounded(level: float) -> str:
    digits = max(len(str(int(abs(level)))), 2)
    return np.format_float_positional(level, digits, fractional=False, trim="-")
