"""Reading the working grid a tile at a time, so that a large image is never resampled whole."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from nucleonym.compiled import in_parts, in_threads
from nucleonym.detection.grid import RADIUS, resample
from nucleonym.detection.levels import Levels, smoothed_levels, symmetric_sample
from nucleonym.detection.tiles import CELL, MARGIN, Tile, cover
from nucleonym.errors import InputError
from nucleonym.progress import Listener, ignore

Result = TypeVar("Result")

NO_NUCLEI = "No nuclei were found in the image. Choose the channel with the nuclear stain."

# Smoothing, in radii: of the working grid, and of the survey that tells which cells are empty.
_BLUR, _SURVEY_BLUR = 0.16, 0.5
# A cell is empty unless it is this many standard deviations above the background, a threshold
# that is kept between these shares of the contrast.
_NOISE_MULTIPLE, _THRESHOLDS = 4, (0.03, 0.1)
# This many voxels stay in memory, which is room for one larva. A grid that fits is one tile.
_KEPT_VOXELS = 16_000_000


class Window(NamedTuple):
    """The voxels of a tile and of the margin around it."""

    tile: Tile
    low: np.ndarray
    """(3,) where on the working grid the first voxel of `volume` lies."""
    volume: np.ndarray
    """The float32 voxels."""

    def inward(self, ellipsoids: np.ndarray) -> np.ndarray:
        """Return (n, 4, 3) ellipsoids of the working grid in the coordinates of `volume`."""
        return _moved(ellipsoids, -self.low)

    def outward(self, ellipsoids: np.ndarray) -> np.ndarray:
        """Return (n, 4, 3) ellipsoids of `volume` in the coordinates of the working grid."""
        return _moved(ellipsoids, self.low)


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    """An image whose voxels on the working grid are computed where they are asked for."""

    image: np.ndarray
    """The input, in the orientation of the grid."""
    steps: np.ndarray
    """(3,) the voxels of `image` to one of the grid."""
    levels: Levels
    """The grey levels of `image`."""
    smoothed: Levels | None = None
    """The grey levels after smoothing, which become 0 and 1; None until they are measured."""
    tiles: tuple[Tile, ...] = ()
    """The boxes that may hold nuclei, from the most crowded to the sparsest."""
    kept: tuple[Window, ...] = ()
    """The windows of those tiles that stay in memory."""

    @property
    def shape(self) -> np.ndarray:
        """(3,) the number of voxels of the grid along each axis."""
        return np.floor((np.array(self.image.shape) - 1) / self.steps).astype(int) + 1

    @property
    def whole(self) -> Tile:
        """The tile that is all of the grid."""
        return Tile(np.zeros(3, int), self.shape)

    @property
    def all_kept(self) -> bool:
        """Whether every tile is in memory."""
        return len(self.kept) == len(self.tiles)

    def tiled(self, wanted: Callable[[np.ndarray], np.ndarray]) -> WorkingGrid:
        """Return the grid with tiles over its bright places, of the (n, 3) that are `wanted`."""
        if self.whole.size <= _KEPT_VOXELS:
            return replace(self, tiles=(self.whole,))
        cells, brightness = self._bright_cells()
        if not (own := wanted(np.minimum((cells + 0.5) * CELL, self.shape - 1))).any():
            raise InputError(NO_NUCLEI)
        tiles, brightness = cover(cells[own], self.shape), brightness[own]
        tiles.sort(key=lambda each: -brightness[each[1]].mean())
        return replace(self, tiles=tuple(tile for tile, _ in tiles))

    def normalised(self, on_progress: Listener = ignore) -> tuple[WorkingGrid, float]:
        """Return the grid with the background at 0 and bright nuclei at 1, and its noise.

        Both are measured on a sample of crowded and sparse tiles alike, which are then `kept`.
        """
        total = sum(tile.padded(MARGIN, self.shape).size for tile in self.tiles)
        step = min(-(-total // _KEPT_VOXELS), len(self.tiles))
        sample = replace(self, tiles=self.tiles[step // 2 :: step])
        kept = sample.in_tiles(lambda window, _: window, "Measuring the image", on_progress)
        volumes, imaged = [window.volume for window in kept], list(map(self._imaged, kept))
        smoothed, noise = smoothed_levels(volumes, self.levels, imaged)
        in_threads(lambda volume: _rescale(volume, smoothed), volumes)
        return replace(self, smoothed=smoothed, kept=tuple(kept)), noise

    def emptied(self) -> WorkingGrid:
        """Return a copy of the grid with no voxels in memory."""
        return replace(self, kept=())

    def window(self, tile: Tile) -> Window:
        """Return the voxels in and around a tile."""
        for window in self.kept:
            if window.tile is tile or window.tile.size == tile.size == self.whole.size:
                return window
        box = tile.padded(MARGIN, self.shape)
        blur = _BLUR * RADIUS * self.steps
        volume = resample(self.image, self._positions(box), blur, self.levels.clipped)
        if self.smoothed is not None:
            _rescale(volume, self.smoothed)
        return Window(tile, box.low, volume)

    def in_tiles(
        self, work: Callable[[Window, Listener], Result], stage: str, on_progress: Listener
    ) -> list[Result]:
        """Call `work` on the window of each tile, in parallel. A lone tile reports its progress."""
        results, listener = {}, on_progress if len(self.tiles) == 1 else ignore

        def run(part: slice) -> None:
            results[part.start] = work(self.window(self.tiles[part.start]), listener)

        in_parts(run, len(self.tiles), 1, stage, on_progress)
        return [results[number] for number in range(len(self.tiles))]

    def around(
        self,
        places: np.ndarray,
        work: Callable[[Window, np.ndarray], None],
        stage: str = "",
        on_progress: Listener = ignore,
    ) -> None:
        """Call `work` in parallel on windows that show (n, 3) places, and on their rows."""
        places, groups = places.clip(0, self.shape - 1), []
        rest = np.arange(len(places))
        for window in self.kept:
            if (held := window.tile.holds(places[rest])).any():
                groups.append((window.tile, rest[held]))
                rest = rest[~held]
        cells = (places[rest] // CELL).astype(int)
        groups += [(tile, rest[rows]) for tile, rows in cover(cells, self.shape)]

        def run(part: slice) -> None:
            tile, rows = groups[part.start]
            work(self.window(tile), rows)

        in_parts(run, len(groups), 1, stage, on_progress)

    def _positions(self, box: Tile) -> list[np.ndarray]:
        """Return where a box's voxels lie in `image`, along each axis."""
        return [np.arange(*ends) * step for *ends, step in zip(*box, self.steps, strict=True)]

    def _imaged(self, window: Window) -> np.ndarray | None:
        """Return whether each voxel of a window was imaged; None if all of the image was."""
        if self.levels.all_imaged:
            return None
        positions = self._positions(window.tile.padded(MARGIN, self.shape))
        return self.levels.imaged(self.image[np.ix_(*(at.astype(int) for at in positions))])

    def _bright_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, 3) the cells that stand out from the background, and (n,) their brightness.

        A cell is as bright as the brightest of eight points in it.
        """
        # Two voxels to a radius are enough to see a nucleus.
        strides = np.rint(RADIUS * self.steps / 2).astype(int).clip(1)
        image = self.image[tuple(slice(None, None, stride) for stride in strides)]
        steps, counts = self.steps / strides, -(-self.shape // CELL)
        positions = [
            (np.arange(2 * count) + 0.5) * CELL / 2 * step
            for count, step in zip(counts, steps, strict=True)
        ]
        survey = resample(image, positions, _SURVEY_BLUR * RADIUS * steps, self.levels.clipped)
        # These quantiles of a normal distribution are one standard deviation apart.
        dark, black = np.quantile(symmetric_sample(survey), [0.1, 0.4])
        limits = np.multiply(_THRESHOLDS, self.levels.contrast)
        black = min(black, self.levels.black + limits[1])  # tissue may fill the image
        for _ in range(3):
            survey = np.moveaxis(np.maximum(survey[::2], survey[1::2]), 0, -1)
        bright = survey > black + np.clip(_NOISE_MULTIPLE * (black - dark), *limits)
        return np.argwhere(bright), survey[bright]


def _rescale(volume: np.ndarray, levels: Levels) -> None:
    volume -= levels.black
    volume /= levels.contrast


def _moved(ellipsoids: np.ndarray, offset: np.ndarray) -> np.ndarray:
    moved = ellipsoids.copy()
    moved[:, 0] += offset
    return moved
