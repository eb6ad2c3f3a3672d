"""The crops of one cell from many worms, as pictures that can be compared by eye."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from nucleonym.batch.gallery.sampling import SIDE
from nucleonym.batch.gallery.storage import Crop, read_crop
from nucleonym.batch.results.worms import WormResult
from nucleonym.review.snapshot import Item

_MIDDLE = slice(SIDE // 4, -SIDE // 4)  # the nucleus and the cytoplasm next to it
# Thresholds from black to full green, so that noise never looks like expression.
_LEAST_THRESHOLDS = 6
_NARROWEST = 0.8  # a share of the typical crop's width, so one wrong voxel size spoils one picture
_STAIN_ALONE, _STAIN_BEHIND = 255, 120  # the grey of a bright nucleus
_ON_NUCLEUS, _EXPECTED_HERE = (255, 255, 255), (255, 79, 216)


def cell_pictures(
    folder: Path,
    worms: Sequence[WormResult],
    cell: str | Sequence[Item],
    channel: str | None = None,
    size: int = 96,
) -> list[Image.Image | None]:
    """Return an RGB picture of one cell for each worm of a results folder, `size` pixels square.

    `cell` is a name as the worms' own atlas spells it. It may instead be a list with a name or a
    nucleus's id for each worm, which is how unnamed nuclei are shown; a worm may be listed twice.
    `channel` is the title of the reporter, or None for the stain alone.

    Each picture is a section through the nucleus, with anterior to the left and dorsal up. White
    ticks point at the nucleus, and magenta ones at the place of a missing or absent cell. The stain
    is grey, on each worm's own scale. The reporter is green, on one scale for the whole call, so
    ask for all groups at once. A worm gets None if it has no image, or lacks the channel, or if the
    cell is out of view. `read_crops` and `Scale` do the same in steps, and give the scale's values.
    """
    crops = read_crops(folder, worms, cell)
    scale = Scale.of(crops, channel)
    return [scale.picture(crop, size) for crop in crops]


def read_crops(
    folder: Path, worms: Sequence[WormResult], cell: str | Sequence[Item]
) -> list[Crop | None]:
    """Return each worm's crop of a cell, or None. The arguments are those of `cell_pictures`."""
    cells = [cell] * len(worms) if isinstance(cell, str) else cell
    return [
        read_crop(folder / worm.crops_file, own) if worm.has_crops else None
        for worm, own in zip(worms, cells, strict=True)
    ]


@dataclass(frozen=True)
class Scale:
    """What all pictures of one gallery share: the reporter's grey scale, and their width."""

    channel: str | None = None
    black: float = 0.0
    """The reporter's grey level that is shown as no green."""
    white: float = 1.0
    """The reporter's grey level that is shown as full green."""
    width: float | None = None
    """The side of a picture in µm; None if no worm's voxel size is known."""

    @classmethod
    def of(cls, crops: Sequence[Crop | None], channel: str | None = None) -> "Scale":
        """Choose the scale that suits these crops of one cell."""
        widths = [crop.header.width for crop in crops if crop and crop.header.unit]
        width = max(min(widths), _NARROWEST * float(np.median(widths))) if widths else None
        own = [crop for crop in crops if crop and channel in crop.channels]
        if channel is None or not own:
            return cls(channel, width=width)
        lights = np.array([crop.channels[channel] for crop in own])
        black = float(np.quantile(np.quantile(lights, 0.25, axis=(1, 2)), 0.25))
        brightest = np.quantile(lights[:, _MIDDLE, _MIDDLE].max(axis=(1, 2)), 0.95)
        noise = np.median([c.header.thresholds[c.header.channels.index(channel)] for c in own])
        span = float(max(brightest - black, _LEAST_THRESHOLDS * noise)) or 1.0
        return cls(channel, black, black + span, width)

    def picture(self, crop: Crop | None, size: int = 96) -> Image.Image | None:
        """Draw a crop as `cell_pictures` describes; None if there is none of this channel."""
        if crop is None or (self.channel is not None and self.channel not in crop.channels):
            return None
        stain = _share(crop.stain, *crop.header.stain_range)
        if self.channel is None or crop.channels[self.channel] is crop.stain:
            grey = green = _STAIN_ALONE * stain
        else:
            light = _share(crop.channels[self.channel], self.black, self.white)
            grey = _STAIN_BEHIND * stain * (1 - light)
            green = grey + 255 * light
        whole = Image.fromarray(np.dstack([grey, green, grey]).astype(np.uint8))
        shown = self.width / crop.header.width if self.width and crop.header.unit else 1.0
        low, high = SIDE * (1 - shown) / 2, SIDE * (1 + shown) / 2
        picture = whole.transform(
            (size, size), Image.Transform.EXTENT, (low, low, high, high), Image.Resampling.BILINEAR
        )
        _point_at_centre(picture, _ON_NUCLEUS if crop.has_nucleus else _EXPECTED_HERE)
        return picture


def _share(levels: np.ndarray, black: float, white: float) -> np.ndarray:
    return ((levels - black) / (white - black or 1.0)).clip(0, 1)


def _point_at_centre(picture: Image.Image, colour: tuple[int, int, int]) -> None:
    draw, size = ImageDraw.Draw(picture), picture.width
    for direction in np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]):
        ends = size / 2 + size * np.outer([0.26, 0.36], direction)
        draw.line(ends.ravel().tolist(), colour, max(size // 64, 1))
