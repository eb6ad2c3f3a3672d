"""Simulated stacks of embryos at any stage, with polar bodies and dividing nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from nucleonym.atlas import Atlas
from nucleonym.nuclei import Nuclei
from nucleonym.simulation.field import slid_against
from nucleonym.simulation.worm import MICROMETRES_PER_VOXEL, SimulatedWorm, render
from nucleonym.simulation.worm_anatomy import USUAL_SPACING, Look, pushed_apart

AGE, TIME_LEFT = "age", "time_left"
"""The features that give the minutes since a cell's birth, and those until it divides."""

_SCALE, _Z_STEP = 0.5, 3  # give voxels of 0.72 × 0.24 × 0.24 µm
_MARGIN = np.array([5.0, 7.0, 7.0])  # µm
_RADIUS, _SHRINKING = 5.8, 0.22  # µm at one cell, and the power of the number of cells
_ROOM = 0.5  # the largest radius, over the distance to the nearest nucleus
_MITOSIS, _GROWTH = 1.5, 8.0  # minutes: of metaphase and of anaphase; until a nucleus is full size
_PLATE, _CHROMATIDS = np.array([0.85, 0.85, 0.35]), np.array([0.6, 0.6, 0.35])  # in radii
# A share of the atlas's variation, which also allows for other labs and errors of stage.
_VARIATION = 0.7
_POLAR_BODY = 0.8  # µm
_SHELL = np.array([15.0, 25.0])  # the least semi-axes of an eggshell on the slide, in µm
_INTERPHASE = Look((1, 1, 1), stain=110, spread=0.15, nucleolus=0.0, disorder=1)
_CONDENSED = _INTERPHASE._replace(stain=260)


@dataclass(frozen=True, eq=False)
class SimulatedEmbryos(SimulatedWorm):
    """A simulated stack and its truth. The polar bodies are its nuclei without names."""

    embryos: tuple[Nuclei, ...] = ()
    """The cells of each embryo."""


def simulate_embryo(
    seed: int = 0, *, cells: int | Sequence[int] = 100, reporter: bool = False
) -> SimulatedEmbryos:
    """Render a random embryo of the built-in atlas with about `cells` cells, or several that touch.

    With `reporter` there is a second channel, in which about half of the nuclei express.
    """
    rng = np.random.default_rng(seed)
    embryos = [sample_embryo(count, rng) for count in np.atleast_1d(cells).tolist()]
    return render_embryos(embryos, seed, reporter=reporter)


def sample_embryo(cells: int, rng: np.random.Generator) -> Nuclei:
    """Return the named centres, in µm, of a random embryo with about `cells` cells."""
    atlas = Atlas.builtin("embryo")
    course = atlas.development
    assert course is not None
    minutes = course.times[np.abs(course.counts - cells).argmin()]
    still = atlas.at(minutes)
    born, ends = course.lives[[atlas.index(name) for name in still.names]].T
    magnification = USUAL_SPACING / still.spacing
    drawn = still.mean + _VARIATION * still.field.sample(rng)
    centres = pushed_apart(magnification * drawn, rng) / magnification
    features = {AGE: minutes - born, TIME_LEFT: ends - minutes}
    return Nuclei.at(centres, names=still.names, features=features)


def render_embryos(
    embryos: Sequence[Nuclei], seed: int = 0, *, gap: float = 0.0, reporter: bool = False
) -> SimulatedEmbryos:
    """Render embryos side by side, with `gap` µm between their eggshells.

    Centres are in µm, and each embryo is flattest along z. Cells are drawn in mitosis where the
    features `AGE` and `TIME_LEFT` say so. With `reporter`, about half of the nuclei express.
    """
    rng = np.random.default_rng(seed)
    laid = [_with_shapes(embryo, rng) for embryo in lay_out(embryos, rng, gap)]
    parts = [*laid, *(_polar_bodies(embryo, rng) for embryo in laid)]
    field = reduce(Nuclei.extended, parts)
    is_condensed = np.fmin(field.features[AGE], field.features[TIME_LEFT]) < _MITOSIS
    looks = [_CONDENSED if condensed else _INTERPHASE for condensed in is_condensed]
    unit = MICROMETRES_PER_VOXEL
    in_voxels = field.replace(centres=field.centres / unit, radii=field.radii / unit)
    stack = render(in_voxels, rng, _SCALE, reporter, looks, _MARGIN / unit)

    step = np.array([_Z_STEP, 1, 1])
    centres, voxel_size = stack.nuclei.centres / step, stack.voxel_size * step
    truth = stack.nuclei.replace(centres=centres, voxel_size=voxel_size)
    rows = np.split(np.arange(len(truth)), np.cumsum([len(embryo) for embryo in laid]))
    return SimulatedEmbryos(
        stack.image[::_Z_STEP].copy(),
        truth,
        stack.labels[::_Z_STEP].copy(),
        None if stack.reporter is None else stack.reporter[::_Z_STEP].copy(),
        stack.levels,
        tuple(map(truth.take, rows[:-1])),
    )


def lay_out(embryos: Sequence[Nuclei], rng: np.random.Generator, gap: float = 0.0) -> list[Nuclei]:
    """Return the embryos in µm, each spun on the slide and slid to `gap` µm from the others."""
    laid, shells = list[Nuclei](), np.empty((0, 3))
    for embryo in embryos:
        centres, shift = embryo.physical - embryo.physical.mean(axis=0), None
        while shift is None:
            spin, angle = rng.uniform(0, 2 * np.pi, 2) * bool(laid)
            turned = centres @ Rotation.from_rotvec([spin, 0, 0]).as_matrix()
            shell, direction = _eggshell(turned), np.array([0, np.sin(angle), np.cos(angle)])
            shift = slid_against(shell, shells, direction, gap + 0.5) if laid else np.zeros(3)
        laid.append(embryo.replace(centres=turned + shift, voxel_size=np.ones(3)))
        shells = np.vstack([shells, shell + shift])
    return laid


def _eggshell(centres: np.ndarray) -> np.ndarray:
    """Return points on the outline, in the slide's plane, of centres that lie around the origin."""
    axes = np.linalg.eigh(np.cov(centres[:, 1:].T))[1]
    semi_axes = np.maximum(_SHELL, np.abs(centres[:, 1:] @ axes).max(axis=0) + 2)
    turn = np.linspace(0, 2 * np.pi, 200)
    outline = np.column_stack([np.cos(turn), np.sin(turn)]) * semi_axes @ axes.T
    return np.pad(outline, [(0, 0), (1, 0)])


def _with_shapes(embryo: Nuclei, rng: np.random.Generator) -> Nuclei:
    """Return the nuclei with their ellipsoids. They grow after birth, and are flat in mitosis."""
    count, never = len(embryo), np.full(len(embryo), np.inf)
    age, time_left = (embryo.features.get(title, never) for title in (AGE, TIME_LEFT))
    distances, nearest = (part[:, 1] for part in KDTree(embryo.centres).query(embryo.centres, 2))
    full = _RADIUS * count**-_SHRINKING * rng.lognormal(0, 0.07, count)
    radius = np.minimum(full * np.interp(age, [0, _GROWTH], [0.65, 1]), _ROOM * distances)
    radii = radius[:, None] * rng.lognormal(0, 0.06, (count, 3))
    radii[time_left < _MITOSIS] = np.outer(full, _PLATE)[time_left < _MITOSIS]
    radii[age < _MITOSIS] = np.outer(full, _CHROMATIDS)[age < _MITOSIS]
    # The shortest axis points to the nearest nucleus, which in anaphase is mostly the sister.
    frames = rng.normal(size=(count, 3, 3))
    frames[age < _MITOSIS, :, 0] = (embryo.centres[nearest] - embryo.centres)[age < _MITOSIS]
    axes = np.linalg.qr(frames)[0].mT[:, ::-1]
    features = {AGE: age, TIME_LEFT: time_left}
    return embryo.replace(radii=-np.sort(-radii), axes=axes, features=features)


def _polar_bodies(embryo: Nuclei, rng: np.random.Generator) -> Nuclei:
    """Return two specks of condensed chromatin: one at a pole of the eggshell, and one near it."""
    middle = embryo.centres.mean(axis=0)
    shell = _eggshell(embryo.centres - middle)
    pole = shell[np.linalg.norm(shell, axis=1).argmax()]
    centres = middle + np.outer([0.97, 0.8], pole) + rng.normal(0, [[0.5], [2.5]], (2, 3))
    features = dict.fromkeys((AGE, TIME_LEFT), np.zeros(2))
    radii, axes = np.full((2, 3), _POLAR_BODY), np.tile(np.eye(3), (2, 1, 1))
    return Nuclei.at(centres, radii=radii, axes=axes, features=features)
