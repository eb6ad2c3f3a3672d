"""Simulated stacks of tubes with known identities: hair bundles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_MARGIN = 12


@dataclass(frozen=True, eq=False)
class SimulatedStack:
    """A linking task and its answer."""

    segments: np.ndarray
    """(slices, y, x) masks whose ids are shuffled in each slice."""
    truth: np.ndarray
    """The same masks numbered by tube. An object absent for two slices returns as a new tube."""

    @classmethod
    def from_objects(cls, objects: np.ndarray, seed: int = 0) -> SimulatedStack:
        """Make a linking task from 3D masks, by shuffling their ids in each slice."""
        rng = np.random.default_rng(seed)
        segments, truth = np.zeros(objects.shape, np.uint16), np.zeros(objects.shape, np.uint32)
        count = int(objects.max()) + 1
        tubes, last_seen = np.zeros(count, np.uint32), np.full(count, -3)
        for index, plane in enumerate(objects):
            inside = plane > 0
            present, pixels = np.unique(plane[inside], return_inverse=True)
            new = present[index - last_seen[present] > 2]
            tubes[new] = tubes.max() + 1 + np.arange(len(new))
            last_seen[present] = index
            truth[index][inside] = tubes[present][pixels]
            segments[index][inside] = rng.permutation(len(present))[pixels] + 1
        return cls(segments, truth)

    def image(self, seed: int = 0, *, dark: bool = False, noise: float = 0.12) -> np.ndarray:
        """Render a blurred, unevenly lit uint8 image. `noise` is a share of a dot's contrast."""
        rng = np.random.default_rng(seed)
        brightness = rng.uniform(0.7, 1.3, int(self.truth.max()) + 1).astype(np.float32)
        brightness[0] = 0
        dots = ndimage.gaussian_filter(brightness[self.truth], (0, 1, 1))
        haze = ndimage.gaussian_filter(dots, (0.7, 12, 12))
        light = np.linspace(0, 0.25, dots.shape[2])
        signal = dots + 0.4 * haze + light + rng.normal(0, noise, dots.shape)
        return np.clip(220 - 100 * signal if dark else 35 + 100 * signal, 0, 255).astype(np.uint8)


def simulate_bundle(
    seed: int = 0,
    *,
    tubes: int = 60,
    slices: int = 6,
    spacing: float = 14.0,
    radius: float = 4.0,
    disorder: float = 0.1,
    wobble: float = 0.6,
    shrink: float = 0.0,
    shift: float = 0.0,
    jolt: float = 0.0,
    missing: float = 0.0,
    clutter: float = 0.0,
) -> SimulatedStack:
    """Simulate stereocilia on a hexagonal lattice, tallest in the middle like organ pipes.

    Args:
        seed: Fixes all that is random.
        tubes: How many stereocilia.
        slices: How many slices the tallest cross.
        spacing: Pixels between neighbours in the first slice.
        radius: Their mean radius in the first slice, in pixels.
        disorder: How far they stand from the lattice, as a share of the spacing (sd).
        wobble: How far each segment lies from its tube's axis, in pixels (sd).
        shrink: The share by which the bundle and its tubes narrow from one slice to the next.
        shift: Pixels by which the bundle moves from one slice to the next.
        jolt: Each slice's own random offset, in pixels (sd per axis).
        missing: The share of segments that are left out.
        clutter: False segments, as a share of the true ones.
    """
    rng = np.random.default_rng(seed)
    side = np.arange(-(half := int(np.sqrt(tubes)) + 1), half + 1)
    sites = (side[:, None] + side * np.exp(1j * np.pi / 3)).ravel()
    sites = (sites + complex_normal(rng, disorder, len(sites))) * _random_direction(rng)
    sites = spacing * sites[np.argsort(np.abs(sites))[:tubes]]
    rank = np.arange(tubes) / tubes + rng.normal(0, 0.08, tubes)
    heights = np.clip(np.rint(slices * (1.2 - 0.85 * rank)), 2, slices)
    radii = radius * rng.uniform(0.8, 1.2, tubes)
    offsets = shift * _random_direction(rng) * np.arange(slices) + complex_normal(rng, jolt, slices)

    planes = []
    for index, offset in enumerate(offsets):
        scale = (1 - shrink) ** index
        ids = np.flatnonzero((index < heights) & (rng.random(tubes) >= missing))
        places = scale * sites[ids] + complex_normal(rng, wobble, len(ids))
        tips = np.where((index == heights[ids] - 1) & (heights[ids] < slices), 0.85, 1)
        sizes = scale * radii[ids] * tips * rng.normal(1, 0.04, len(ids))
        strays = rng.binomial(len(ids), clutter)
        field = scale * (np.abs(sites).max() + spacing)
        stray_places = field * np.sqrt(rng.random(strays)) * _random_direction(rng, strays)
        stray_sizes = scale * radius * rng.uniform(0.5, 1.1, strays)
        # Clutter is drawn first, so that it lies under the tubes.
        planes.append(
            (
                np.concatenate([np.full(strays, -1), ids]),
                np.concatenate([stray_places, places]) + offset,
                np.concatenate([stray_sizes, sizes]),
            )
        )
    return draw_discs(planes, tubes, seed)


def complex_normal(rng: np.random.Generator, sd: float, shape: int | tuple[int, ...]) -> np.ndarray:
    """Draw random offsets y + ix with this standard deviation along each axis."""
    return rng.normal(0, sd, shape) + 1j * rng.normal(0, sd, shape)


def _random_direction(rng: np.random.Generator, count: int = 1) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random(count))


def draw_discs(planes: Sequence[tuple[np.ndarray, ...]], tubes: int, seed: int) -> SimulatedStack:
    """Paint each slice's discs (ids, places y + ix, radii) in order. An id of -1 is clutter."""
    everywhere = np.concatenate([places for _, places, _ in planes])
    half = int(max(radii.max(initial=0) for *_, radii in planes)) + 2
    margin = _MARGIN + half
    corner = everywhere.real.min() + 1j * everywhere.imag.min() - margin * (1 + 1j)
    shape = [int(np.ptp(part)) + 2 * margin for part in (everywhere.real, everywhere.imag)]
    objects = np.zeros((len(planes), *shape), np.uint32)
    side = np.arange(-half, half + 1)
    stamp = (side[:, None] + 1j * side).ravel()
    for plane, (ids, places, radii) in zip(objects, planes, strict=True):
        strays = ids < 0
        ids = np.where(strays, tubes + strays.cumsum(), ids + 1)
        tubes += int(strays.sum())
        centres = places[:, None] - corner
        pixels = np.round(centres) + stamp
        disc, pixel = np.nonzero(np.abs(pixels - centres) <= radii[:, None])
        y, x = pixels[disc, pixel].real.astype(int), pixels[disc, pixel].imag.astype(int)
        plane[y, x] = ids[disc]
        # No segmenter would report the sliver that is left of a hidden disc.
        left = np.bincount(disc, plane[y, x] == ids[disc], len(ids))
        slivers = (left < 0.25 * np.pi * radii**2)[disc] & (plane[y, x] == ids[disc])
        plane[y[slivers], x[slivers]] = 0
    return SimulatedStack.from_objects(objects, seed)
