"""Which voxels are read in and around each nucleus. They are the same in every channel."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.compiled import bare_kernel
from nucleonym.masks import Masks, runs_of
from nucleonym.nuclei import Nuclei

NOWHERE = -1
"""The index of a voxel that is not to be read."""
OCTANTS = 8
GRID_SIDE = 7

_SAMPLED_VOXELS = 128
_ENCLOSING = 40  # the nuclei among which the body's own glow is sampled
_NEIGHBOURS = 10
_DECAY = 0.5  # radii over which a nucleus's light falls to 1/e outside its mask
# The background comes from a grid around each nucleus that reaches 2.5 of its radii each way.
_GRID = 2.5 * (np.argwhere(np.ones((GRID_SIDE,) * 3)) / (GRID_SIDE // 2) - 1)
_SHELL = 1.05, 1.4  # radii
_SECTORS, _SECTOR_VOXELS = 12, 20


class Probes(NamedTuple):
    """The voxels to read for n nuclei, as indices into the flattened stack.

    Those outside a nucleus's mask are `NOWHERE` if they lie in another mask or outside the stack.
    """

    shape: tuple[int, ...]
    nuclei: Nuclei
    radius: float
    """The physical radius of a ball with the median volume."""
    nearest: np.ndarray
    """(n, m) the rows of the nearest nuclei, its own first."""
    volumes: np.ndarray
    """(n,) the number of voxels in each mask."""
    masked: np.ndarray
    """All voxels of the masks, one mask after the other."""
    inside: np.ndarray
    """(n, k) voxels that are spread evenly over the mask, one octant after the other."""
    is_core: np.ndarray
    """(n, k) whether each `inside` voxel is among the quarter that is nearest to the centre."""
    exposures: np.ndarray
    """(n, j, k) how near each of the `inside` voxels is to each of the `neighbours`."""
    shell: np.ndarray
    """(n, sectors, s) voxels just outside the mask, by direction."""
    around: np.ndarray
    """(n, g) a grid of voxels around the nucleus."""
    between: np.ndarray
    """(n, k) voxels among the `nearest`."""

    @property
    def neighbours(self) -> np.ndarray:
        """(n, j) the rows of the nuclei that are near enough to throw light on each."""
        return self.nearest[:, 1 : _NEIGHBOURS + 1]

    @property
    def closeness(self) -> np.ndarray:
        """(n, j) the highest exposure of each nucleus to each neighbour; 1 if they touch."""
        return self.exposures.max(axis=2)


def place_probes(nuclei: Nuclei, masks: Masks) -> Probes:
    """Choose the voxels to read. Each of the nuclei must have a mask."""
    count, shape, size = len(nuclei), np.array(masks.shape), nuclei.voxel_size
    nearest = KDTree(nuclei.physical).query(nuclei.physical, range(1, min(_ENCLOSING, count) + 1))[
        1
    ]
    volumes = masks.volumes(nuclei.ids)
    masked = np.empty(volumes.sum(), np.int64)
    _expand(np.array(runs_of(b"".join(masks.runs[id] for id in nuclei.ids.tolist()))), masked)
    is_taken = np.zeros(shape.prod() // 8 + 1, np.uint8)  # one bit for each voxel
    for voxels in (masked, masks.voxels(*masks.runs.keys() - set(nuclei.ids.tolist()))):
        _set_bits(voxels, is_taken)

    def free(points: np.ndarray, centres: np.ndarray, frames: np.ndarray) -> np.ndarray:
        voxels = np.empty((count, len(points)), np.int64)
        points, centres, frames = (np.array(a, float, order="C") for a in (points, centres, frames))
        _free_voxels(points, centres, frames, shape, is_taken, voxels)
        return voxels

    radii = np.cbrt(volumes * size.prod() * 3 / (4 * np.pi))
    semi_axes = np.where(nuclei.radii.min(axis=1, keepdims=True) > 0, nuclei.radii, 1.0)
    semi_axes *= (radii / np.cbrt(semi_axes.prod(axis=1)))[:, None]
    from_ball = nuclei.axes * semi_axes[:, :, None] / size
    shell = free(_shell_points(), nuclei.centres, from_ball).reshape(count, _SECTORS, -1)
    around = free(_GRID, nuclei.centres, radii[:, None, None] * np.diag(1 / size))
    # Convex combinations of centres lie inside the body, even for a nucleus at its surface.
    between = free(_mixtures(nearest.shape[1]), 0 * nuclei.centres, nuclei.centres[nearest])

    inside, points = _in_octants(masked, volumes, masks.shape)
    neighbours = np.ascontiguousarray(nearest[:, 1 : _NEIGHBOURS + 1])
    to_ball = np.array(nuclei.axes / semi_axes[:, :, None] * size, np.float32, order="C")
    exposures = np.empty((*neighbours.shape, _SAMPLED_VOXELS), np.float32)
    _exponents(
        points, neighbours, np.array(nuclei.centres, np.float32, order="C"), to_ball, exposures
    )
    np.exp(exposures, out=exposures)
    spans = np.square(to_ball @ (points - nuclei.centres[:, :, None].astype(np.float32))).sum(
        axis=1
    )
    is_core = spans <= np.sort(spans, axis=1)[:, _SAMPLED_VOXELS // 4, None]
    radius, outside = float(np.median(radii)), (shell, around, between)
    return Probes(
        masks.shape, nuclei, radius, nearest, volumes, masked, inside, is_core, exposures, *outside
    )


def moved(voxels: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return (..., k) voxels moved by each of (k, 3) steps; `NOWHERE` if they leave the stack."""
    out = np.empty((voxels.size, len(steps)), np.int64)
    _move(voxels.ravel(), np.array(steps, np.int64, order="C"), np.array(shape), out)
    return out.reshape(*voxels.shape, len(steps))


def _in_octants(
    masked: np.ndarray, volumes: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Sample each mask evenly. Returns (n, k) voxels and their (n, 3, k) z, y, x."""
    shares = (np.arange(_SAMPLED_VOXELS) + 0.5) / _SAMPLED_VOXELS
    voxels = masked[(volumes.cumsum() - volumes)[:, None] + (volumes[:, None] * shares).astype(int)]
    # The voxels are in the order of z. Each half is put in the order of y, and each quarter of x.
    for parts, stride in (2, shape[1] * shape[2]), (4, shape[2]):
        voxels = voxels.reshape(len(volumes) * parts, -1)
        voxels = np.take_along_axis(voxels, (voxels % stride).argsort(axis=1), axis=1)
    voxels = voxels.reshape(len(volumes), -1)
    return voxels, np.stack(np.unravel_index(voxels, shape), axis=1).astype(np.float32)


@cache
def _shell_points() -> np.ndarray:
    """Return points around a unit ball, grouped by their nearest corner of an icosahedron."""
    golden, rng = (1 + np.sqrt(5)) / 2, np.random.default_rng(0)
    signs = 2 * np.argwhere(np.ones((2, 2))) - 1
    corners = [np.roll([0, a, b * golden], turn) for a, b in signs for turn in range(3)]
    directions = rng.normal(size=(4 * _SECTORS * _SECTOR_VOXELS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    sectors = (directions @ np.transpose(corners)).argmax(axis=1)
    radii = np.linspace(*_SHELL, _SECTOR_VOXELS)[:, None]
    return np.vstack([directions[sectors == s][:_SECTOR_VOXELS] * radii for s in range(_SECTORS)])


@cache
def _mixtures(count: int) -> np.ndarray:
    """Return (k, count) random weights whose rows sum to 1, and have a few large entries."""
    return np.random.default_rng(0).dirichlet(np.full(count, 2 / count), _SAMPLED_VOXELS)


@bare_kernel
def _expand(runs: np.ndarray, voxels: np.ndarray) -> None:
    done = 0
    for run in range(len(runs)):
        for step in range(runs[run, 1]):
            voxels[done + step] = runs[run, 0] + step
        done += runs[run, 1]


@bare_kernel
def _set_bits(voxels: np.ndarray, bits: np.ndarray) -> None:
    for voxel in voxels:
        bits[voxel >> 3] |= 1 << (voxel & 7)


@bare_kernel
def _free_voxels(
    points: np.ndarray,
    centres: np.ndarray,
    frames: np.ndarray,
    shape: np.ndarray,
    is_taken: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the voxel at `centres[n] + points[k] @ frames[n]`, or with `NOWHERE`.

    A voxel is `NOWHERE` if it lies outside the stack or in a mask.
    """
    for n in range(len(out)):
        for k in range(len(points)):
            z, y, x = centres[n, 0] + 0.5, centres[n, 1] + 0.5, centres[n, 2] + 0.5
            for axis in range(points.shape[1]):
                z += points[k, axis] * frames[n, axis, 0]
                y += points[k, axis] * frames[n, axis, 1]
                x += points[k, axis] * frames[n, axis, 2]
            out[n, k] = NOWHERE
            if 0 <= z < shape[0] and 0 <= y < shape[1] and 0 <= x < shape[2]:
                voxel = (int(z) * shape[1] + int(y)) * shape[2] + int(x)
                out[n, k] = NOWHERE if is_taken[voxel >> 3] >> (voxel & 7) & 1 else voxel


@bare_kernel
def _exponents(
    points: np.ndarray,
    neighbours: np.ndarray,
    centres: np.ndarray,
    to_ball: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the log of each neighbour's light at each point: 0 within its ellipsoid."""
    one, rate = np.float32(1), np.float32(1 / _DECAY)
    for n in range(len(out)):
        for j in range(out.shape[1]):
            centre, m = centres[neighbours[n, j]], to_ball[neighbours[n, j]]
            for k in range(out.shape[2]):
                z, y = points[n, 0, k] - centre[0], points[n, 1, k] - centre[1]
                x, squared = points[n, 2, k] - centre[2], np.float32(0)
                for axis in range(3):
                    along = m[axis, 0] * z + m[axis, 1] * y + m[axis, 2] * x
                    squared += along * along
                out[n, j, k] = (one - np.sqrt(max(squared, one))) * rate


@bare_kernel
def _move(voxels: np.ndarray, steps: np.ndarray, shape: np.ndarray, out: np.ndarray) -> None:
    depth, height, width = shape[0], shape[1], shape[2]
    for n in range(len(voxels)):
        row = voxels[n] // width
        z = row // height
        y, x = row - z * height, voxels[n] - row * width
        for k in range(len(steps)):
            a, b, c = z + steps[k, 0], y + steps[k, 1], x + steps[k, 2]
            is_in = voxels[n] >= 0 and 0 <= a < depth and 0 <= b < height and 0 <= c < width
            out[n, k] = (a * height + b) * width + c if is_in else NOWHERE
