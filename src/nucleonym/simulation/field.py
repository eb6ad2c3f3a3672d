"""A field of view with several bent worms, eggs and debris. Lengths are in voxels of 0.12 µm."""

import itertools
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nucleonym.atlas import Atlas
from nucleonym.nuclei import Nuclei
from nucleonym.simulation.bending import BODY_RADIUS, Bend, random_headings
from nucleonym.simulation.worm import SimulatedWorm, render
from nucleonym.simulation.worm_anatomy import ellipsoids, pushed_apart

APART, TOUCHING = 110.0, 22.0
"""Distances between the nearest nuclei of two bodies."""
_EGG = np.array([45, 115, 195])  # semi-axes, under a cover slip
_EGG_NUCLEI, _DEBRIS_SPECKS = 190, 5
_PLACEMENTS = 12


@dataclass(frozen=True, eq=False)
class SimulatedField(SimulatedWorm):
    """A simulated stack and its truth. `nuclei` also has the unnamed ones of eggs and debris."""

    worms: tuple[Nuclei, ...] = ()
    """The nuclei of each worm, with their ids in `labels`."""


def simulate_field(
    worms: int = 3,
    *,
    seed: int = 0,
    scale: float = 0.4,
    eggs: int = 1,
    debris: int = 2,
    gap: float = APART,
    atlas: Atlas | None = None,
    reporter: bool = False,
) -> SimulatedField:
    """Render random specimens of `atlas`, bent, rolled and packed `gap` apart.

    See `simulate_worm`.
    """
    rng, atlas = np.random.default_rng(seed), atlas or Atlas.builtin()
    bodies = [_bent_worm(atlas, rng) for _ in range(worms)]
    clumps = [egg_centres(rng) for _ in range(eggs)]
    clumps += [rng.normal(0, 12, (_DEBRIS_SPECKS, 3)) for _ in range(debris)]
    bodies += [_with_ellipsoids(Nuclei.at(clump), rng) for clump in clumps]
    field = reduce(lambda laid, body: laid.extended(_packed(body, laid, gap, rng)), bodies)
    stack = render(field, rng, scale, reporter)
    rows = np.arange(worms * len(atlas.names)).reshape(worms, len(atlas.names))
    return SimulatedField(**vars(stack), worms=tuple(map(stack.nuclei.take, rows)))


def sample_field(reporter: bool = False) -> SimulatedField:
    """Return the field of view of the demo.

    It is a draw whose worms are named about as well as real ones.
    """
    return simulate_field(seed=2, reporter=reporter)


def egg_centres(rng: np.random.Generator, count: int = _EGG_NUCLEI) -> np.ndarray:
    """Return (count, 3) centres for the nuclei of an egg, spread evenly around the origin."""
    ball = rng.normal(size=(20 * count, 3))
    ball *= np.cbrt(rng.random((len(ball), 1))) / np.linalg.norm(ball, axis=1, keepdims=True)
    candidates, room, chosen = ball * _EGG, np.full(len(ball), np.inf), []
    for _ in range(count):
        chosen.append(candidates[room.argmax()])
        room = np.minimum(room, np.linalg.norm(candidates - chosen[-1], axis=1))
    return np.array(chosen)


def slid_against(
    points: np.ndarray, fixed: np.ndarray, direction: np.ndarray, gap: float
) -> np.ndarray | None:
    """Return the (3,) shift that slides points along a unit vector until `gap` from `fixed`.

    The points come from far away. The result is None if they pass without coming that near.
    """
    tree, far = KDTree(fixed), 2 * float(np.ptp(np.vstack([points, fixed]), axis=0).sum())
    travel = far
    while travel > -far:
        room = tree.query(points + travel * direction)[0].min() - gap
        if room < 0.5:
            return travel * direction
        travel -= room
    return None


def _bent_worm(atlas: Atlas, rng: np.random.Generator) -> Nuclei:
    worm = Nuclei.at(pushed_apart(atlas.sample(rng), rng), names=atlas.names)
    worm = _with_ellipsoids(worm, rng)
    effects = {"roll": rng.uniform(0, 2 * np.pi), "twist": rng.normal(0, 0.5), "flattening": 0.1}
    bends = (Bend.of(worm.centres, random_headings(rng), **effects) for _ in itertools.count())
    bend = next(bend for bend in bends if bend.clearance > 3 * BODY_RADIUS)
    centres = bend.apply(worm.centres)
    axes = np.stack([bend.apply(worm.centres + worm.axes[:, k]) - centres for k in range(3)], 1)
    return worm.replace(centres=centres, axes=np.linalg.qr(axes.mT)[0].mT)


def _with_ellipsoids(nuclei: Nuclei, rng: np.random.Generator) -> Nuclei:
    radii, axes = ellipsoids(nuclei, rng)
    return nuclei.replace(radii=radii, axes=axes)


def _packed(body: Nuclei, laid: Nuclei, gap: float, rng: np.random.Generator) -> Nuclei:
    """Return a body turned and pushed up to the others, in the most compact of a few tries."""
    options: list[Nuclei] = []
    while len(options) < _PLACEMENTS:
        spin, angle = rng.uniform(0, 2 * np.pi, 2)
        turn = Rotation.from_rotvec([spin, 0, 0]).as_matrix()
        centres = (body.centres - body.centres.mean(axis=0)) @ turn + laid.centres.mean(axis=0)
        direction = np.array([0, np.sin(angle), np.cos(angle)])
        if (shift := slid_against(centres, laid.centres, direction, gap)) is not None:
            options.append(body.replace(centres=centres + shift, axes=body.axes @ turn))
    return min(options, key=lambda moved: np.ptp(laid.extended(moved).centres, axis=0).sum())
