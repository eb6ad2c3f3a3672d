"""Simulated larvae that differ far more from each other than real ones do.

Stain, shapes, crowding, optics, noise and sampling are drawn afresh for each, so that the network
cannot rely on any of them. Lengths are in voxels of a full-sized worm (nuclear radius about 7.5).
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym.detection import measure_masks
from nucleonym.nuclei import Nuclei
from nucleonym.simulation.worm_anatomy import ellipsoids, looks_of
from nucleonym.simulation.worm_optics import blurred, random_field
from scripts.fitter.painting import SCALE, Picture, between, granules, packed, paint


def larva(worm, rng, uneven=False):
    """Return a picture that is laid out like the named centres `worm`, or of scattered nuclei.

    In an `uneven` one, many nuclei far outshine the rest.
    """
    sparse = rng.random() < 0.14 and not uneven
    centres, shapes, stains, holes = (_tissue if sparse else _larva)(worm, rng)
    centres = packed(centres, shapes, rng.uniform(0.77, 1.0), rng)
    margin = rng.uniform(3, 18, 3) * SCALE
    centres = (centres - centres.min(axis=0)) * SCALE + margin
    size = tuple(np.ceil(centres.max(axis=0) + margin).astype(int))
    if rng.random() < 0.3:
        stains = stains * np.where(rng.random(len(stains)) < 0.04, between(rng, 2, 14), 1)
    # Cells that were ablated, or never born, leave a gap among their neighbours.
    present = rng.random(len(centres)) > rng.uniform(0.02, 0.08)
    bodies = (values[present] for values in (centres, shapes * SCALE, stains, holes))
    labels, stain = paint(*bodies, size, rng)
    debris = granules(size, centres, rng) + _duct(size, centres, rng) + _glow(stain, rng)
    stain += debris * (labels == 0)
    image, white = _photograph(stain, sparse, rng), None
    if uneven:
        white = np.quantile(image[::3, ::3, ::3], 0.999) * between(rng, 0.9, 1.6)
        image = _partly_brightened(image, labels, rng)
    step = 2 if rng.random() < 0.2 else 1
    truth = measure_masks(labels)[1]
    voxel_size = np.array([step, 1.0, 1.0])
    truth = truth.replace(centres=truth.centres / voxel_size, voxel_size=voxel_size)
    gaps = Nuclei.at(centres[~present] / voxel_size, voxel_size=voxel_size)
    return Picture(image[::step], truth, gaps, white)


def _partly_brightened(image, labels, rng):
    """Up to half of the nuclei many times brighter, with more or less of a halo."""
    count = labels.max() + 1
    gains = between(rng, 4, 16) * rng.lognormal(0, rng.uniform(0, 0.4), count)
    gains *= rng.random(count) < rng.uniform(0.1, 0.5)
    gains[0] = 0
    halo = between(rng, 0.4, 1.3) * np.array([rng.uniform(1, 1.6), 1, 1])
    return image * (1 + blurred(gains.astype(np.float32)[labels], halo))


def _larva(worm, rng):
    """Centres, semi-axes as rows (n, 3, 3), brightness, and the radius of the dark nucleolus."""
    count, looks = len(worm), looks_of(worm)
    radii, axes = ellipsoids(worm, rng)
    radii = radii * rng.uniform(0.88, 1.12) * rng.lognormal(0, 0.04, (count, 1))
    radii *= np.exp(np.outer(rng.normal(0, rng.uniform(0.05, 0.18), count), [1, -0.3, -0.7]))
    # Straightening, and the body's own shape, stretch whole stretches of nuclei along it.
    along = (worm.centres[:, 2] - worm.centres[:, 2].min()) / np.ptp(worm.centres[:, 2])
    stretch = np.interp(along, np.linspace(0, 1, 16), rng.normal(0, 0.14, 16))
    spacing = KDTree(worm.centres * [1, 1, 0.3]).query(worm.centres * [1, 1, 0.3], 9)[0][:, -1]
    nose = np.clip(1 - np.minimum(along, 1 - along) / 0.2, 0, 0.5) * (spacing < 25)
    stretch += nose * rng.uniform(0, 0.8)
    shapes = radii[:, :, None] * axes * np.exp(np.outer(stretch, [-0.5, -0.5, 1]))[:, None]
    stains = np.array([look.stain * rng.lognormal(0, look.spread) for look in looks]) / 188
    stains = np.maximum(stains ** rng.uniform(0.7, 1.5), 0.16)
    holes = np.array([look.nucleolus for look in looks]) * rng.uniform(0.75, 1.2, count)
    holes = np.maximum(holes, rng.uniform(-0.2, rng.uniform(0.1, 0.5), count)).clip(0, 0.75)
    # Some are as large and bright as germ cells, of which a worm has too few to learn from.
    swollen = (spacing > 25) & (rng.random(count) < 0.04)
    shapes[swollen] = (rng.lognormal(np.log(11.5), 0.15, (count, 3, 1)) * axes)[swollen]
    stains[swollen], holes[swollen] = rng.uniform([0.5, 0.1], [1.2, 0.55], (swollen.sum(), 2)).T
    squeeze = np.array([rng.uniform(0.85, 1.1), rng.uniform(0.9, 1.1), rng.uniform(0.85, 1.05)])
    return worm.centres * squeeze, shapes, stains, holes


def _tissue(worm, rng):
    """Scattered nuclei of one kind, round or flat, as in embryos and cultures."""
    count = 300
    centres = rng.uniform(0, [110, 110, rng.uniform(250, 1200)], (count, 3))
    radii = 8 * np.exp(rng.uniform(0, 0.55, (count, 1)) * [1, 0, -1])
    radii *= rng.lognormal(0, 0.15, (count, 1)) * rng.lognormal(0, 0.08, (count, 3))
    axes = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    holes = rng.uniform(-0.3, 0.35, count).clip(0)
    return centres, radii[:, :, None] * axes, rng.lognormal(-0.5, 0.4, count), holes


def _duct(size, centres, rng):
    """Beaded threads along the middle of the body, like the lining of the pharynx and the gut."""
    duct, x = np.zeros(size, np.float32), np.arange(size[2])
    middle, level = np.median(centres, axis=0), between(rng, 0.3, 3)
    for _ in range(4):
        wander, beads, stretches = (
            ndimage.gaussian_filter1d(rng.normal(size=(2, len(x))), grain) * np.sqrt(3.5 * grain)
            for grain in (60, 2.5, 30)
        )
        z, y = np.rint(middle[:2] + rng.normal(0, 2.5, 2) + 1.5 * wander.T).astype(int).T
        light = level * np.exp(0.5 * beads[0]) * stretches[0].clip(0, 1)
        height, width = rng.integers(1, 6, 2)
        for dz, dy in np.ndindex(height, width):
            duct[z + dz, y + dy, x] += light / (height * width) ** 0.7
    return duct


def _glow(stain, rng):
    """Cytoplasm that shines unevenly."""
    coarse = blurred(stain[::3, ::3, ::3].copy(), np.array([3, 3, 6]))
    glow = np.minimum(coarse / 0.02, 1) * np.exp(0.5 * random_field(coarse.shape, np.ones(3), rng))
    return _enlarged(glow * np.float32(between(rng, 0.004, 0.07)), stain.shape)


def _enlarged(coarse, shape):
    return coarse.repeat(3, 0).repeat(3, 1).repeat(3, 2)[tuple(map(slice, shape))]


def _photograph(stain, sparse, rng):
    """Grey levels in which bright nuclei are about 130."""
    lateral, axial = rng.uniform([0.6, 1.6], [1.7, 4.2])
    focus = np.array([max(axial, lateral), lateral, lateral]) * SCALE
    haze = blurred(stain, focus * rng.uniform(1.6, 3, 2)[[0, 1, 1]])
    far = blurred(haze[1::3, 1::3, 1::3].copy(), rng.uniform(1, 2.2) * np.array([1.5, 1, 1]))
    near_share, far_share = rng.uniform([0.1, 0.03], [0.9, 0.5])
    light = blurred(stain, focus) + np.float32(near_share) * haze
    light[:-2, :-2, :-2] += far_share * _enlarged(far, np.array(light.shape) - 2)
    light *= np.geomspace(1, rng.uniform(0.4, 1), len(light), dtype="f4")[:, None, None]
    light *= 150 / np.quantile(light[::3, ::3, ::3], 0.999)
    shot = between(rng, 1, 16) if sparse else between(rng, 0.15, 3)
    read = between(rng, 3, 20) if sparse else between(rng, 0.3, 7)
    noise = random_field(light.shape, rng.uniform(0.3, [0.9, 0.55])[[0, 1, 1]], rng)
    light += noise * np.sqrt(np.float32(shot) * light + np.float32(read**2))
    if rng.random() < 0.2:
        light = blurred(light, np.full(3, rng.uniform(0.5, 0.8)))
    if not sparse and rng.random() < 0.6:
        light = (light - rng.uniform(0, 4)).clip(0, rng.uniform(140, 400))
    return light.astype(np.float32)
