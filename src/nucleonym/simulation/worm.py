"""Simulated stacks of L1 larvae, as crowded and as noisy as real ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.nuclei import Nuclei
from nucleonym.simulation.worm_anatomy import Look, ellipsoids, looks_of, pushed_apart
from nucleonym.simulation.worm_optics import photograph, random_field

MICROMETRES_PER_VOXEL = 0.12
_MARGIN = np.array([24, 18, 40])
_LUMPINESS = 0.05
_TEXTURE = 0.3
# Half the dark seam between nuclei that press on each other, as a share of their radius.
_SEAM = 0.05
_REACH = 1.15
_FADING = 0.2

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class SimulatedWorm:
    """A simulated stack and its truth."""

    image: np.ndarray
    """(Z, Y, X) uint8 nuclear stain."""
    nuclei: Nuclei
    """True centres in voxels, names, and ellipsoids in µm."""
    labels: np.ndarray
    """(Z, Y, X) uint16 true masks, numbered by `nuclei.ids`."""
    reporter: np.ndarray | None = None
    """(Z, Y, X) uint8 second channel, if it was asked for."""
    levels: np.ndarray | None = None
    """(n,) true level of the reporter in each nucleus."""

    @property
    def voxel_size(self) -> np.ndarray:
        """(3,) the size of a voxel in µm."""
        return self.nuclei.voxel_size


def simulate_worm(
    seed: int = 0,
    *,
    nuclei: Nuclei | None = None,
    atlas: Atlas | None = None,
    scale: float = 1.0,
    reporter: bool = False,
) -> SimulatedWorm:
    """Render `nuclei`, or else a random specimen of `atlas` (by default the built-in one).

    Centres are taken to be in voxels of 0.12 µm, and keep their order and pose. The stack has
    `scale` times as many voxels per axis; 0.4 is small and quick. With `reporter` there is a
    second channel, in which about half of the nuclei express.
    """
    rng = np.random.default_rng(seed)
    if nuclei is None:
        atlas = atlas or Atlas.builtin()
        nuclei = Nuclei.at(pushed_apart(atlas.sample(rng), rng), names=atlas.names)
    radii, axes = ellipsoids(nuclei, rng)
    return render(nuclei.replace(radii=radii, axes=axes), rng, scale, reporter)


def render(
    nuclei: Nuclei,
    rng: np.random.Generator,
    scale: float,
    reporter: bool,
    looks: Sequence[Look] = (),
    margin: np.ndarray = _MARGIN,
) -> SimulatedWorm:
    """Render nuclei that have their ellipsoids. Without `looks`, they look as in a larva."""
    truth = Nuclei.at(
        (nuclei.physical - nuclei.physical.min(axis=0) + margin) * scale,
        names=nuclei.names,
        radii=nuclei.radii * MICROMETRES_PER_VOXEL,
        axes=nuclei.axes,
        voxel_size=MICROMETRES_PER_VOXEL / scale,
    )
    shape = tuple(np.ceil(truth.centres.max(axis=0) + margin * scale).astype(int))
    labels, stain = _paint(truth, looks or looks_of(truth), shape, scale, rng)
    stain *= np.linspace(1 - _FADING / 2, 1 + _FADING / 2, shape[0], dtype="f4")[:, None, None]
    image = photograph(stain, scale, rng)
    if not reporter:
        return SimulatedWorm(image, truth, labels)
    levels = rng.uniform(20, 220, len(truth)) * rng.integers(2, size=len(truth))
    expression = np.r_[0, levels].astype(np.float32)[labels]
    return SimulatedWorm(image, truth, labels, photograph(expression, scale, rng), levels)


def _paint(
    truth: Nuclei,
    looks: Sequence[Look],
    shape: tuple[int, ...],
    scale: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks and the stain of the nuclei.

    Where two ellipsoids overlap, each keeps the side that is deeper in it.
    """
    bodies = list(_bodies(truth, shape, scale, rng))
    nearest = np.full(shape, 2 * _REACH, np.float32)
    runner_up = nearest.copy()
    for box, distance in bodies:
        np.minimum(runner_up[box], np.maximum(nearest[box], distance), out=runner_up[box])
        np.minimum(nearest[box], distance, out=nearest[box])

    labels, stain = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
    chromatin = _Patches(1.4, scale, rng)
    for label, look, (box, distance) in zip(truth.ids, looks, bodies, strict=True):
        own = (distance == nearest[box]) & (distance < _REACH)
        inside = distance[own]
        edge = np.minimum(1 - inside, (runner_up[box][own] - inside) / 2 - _SEAM)
        density = np.clip(0.5 + 7 * scale * edge, 0, 1)
        density *= np.clip(0.5 + 6 * (inside - look.nucleolus * rng.uniform(0.7, 1.15)), 0.1, 1)
        density *= np.maximum(1 + _TEXTURE * chromatin.draw(own.shape)[own], 0)
        stain[box][own] = density * look.stain * rng.lognormal(0, look.spread)
        labels[box][own & (distance <= 1)] = label
    return labels, stain


def _bodies(
    truth: Nuclei, shape: tuple[int, ...], scale: float, rng: np.random.Generator
) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield each nucleus's box, and a distance in it that is 1 on the nucleus's surface."""
    lumps = _Patches(4.0, scale, rng)
    semi_axes = truth.radii / truth.voxel_size
    for centre, radii, axes in zip(truth.centres, semi_axes, truth.axes, strict=True):
        reach = _REACH * np.linalg.norm(radii[:, None] * axes, axis=0) + 1
        low = np.ceil(centre - reach).clip(0).astype(int)
        high = np.minimum(np.ceil(centre + reach), shape).astype(int)
        box = tuple(map(slice, low, high))
        z, y, x = ((grid - at).astype("f4") for grid, at in zip(np.ogrid[box], centre, strict=True))
        unit = (axes / radii[:, None]).astype(np.float32)
        distance = np.sqrt(sum((a * z + b * y + c * x) ** 2 for a, b, c in unit))
        distance *= 1 + _LUMPINESS * lumps.draw(distance.shape)
        yield box, distance


class _Patches:
    """Random pieces of one smooth noise volume, which is quicker than noise for each nucleus."""

    def __init__(self, grain: float, scale: float, rng: np.random.Generator) -> None:
        self._field = random_field((round(96 * scale) + 8,) * 3, np.full(3, grain * scale), rng)
        self._rng = rng

    def draw(self, shape: tuple[int, ...]) -> np.ndarray:
        corner = self._rng.integers(np.subtract(self._field.shape, shape))
        return self._field[tuple(map(slice, corner, corner + shape))]
