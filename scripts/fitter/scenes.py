"""Simulated stacks that differ far more from each other than real ones do.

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

SCALE = 0.66
"""Voxels of a scene per voxel of a full-sized worm."""

_REACH = 1.25


def scene(worm, rng):
    """An image, its true nuclei and its empty places, laid out like the named centres `worm`."""
    sparse = rng.random() < 0.14
    centres, shapes, stains, holes = (_tissue if sparse else _larva)(worm, rng)
    centres = _packed(centres, shapes, rng.uniform(0.77, 1.0), rng)
    margin = rng.uniform(3, 18, 3) * SCALE
    centres = (centres - centres.min(axis=0)) * SCALE + margin
    size = tuple(np.ceil(centres.max(axis=0) + margin).astype(int))
    if rng.random() < 0.3:
        stains = stains * np.where(rng.random(len(stains)) < 0.04, _between(rng, 2, 14), 1)
    # Cells that were ablated, or never born, leave a gap among their neighbours.
    present = rng.random(len(centres)) > rng.uniform(0.02, 0.08)
    bodies = (values[present] for values in (centres, shapes * SCALE, stains, holes))
    labels, stain = _paint(*bodies, size, rng)
    debris = _granules(size, centres, rng) + _duct(size, centres, rng) + _glow(stain, rng)
    stain += debris * (labels == 0)
    image = _photograph(stain, sparse, rng)
    step = 2 if rng.random() < 0.2 else 1
    truth = measure_masks(labels)[1]
    voxel_size = np.array([step, 1.0, 1.0])
    truth = truth.replace(centres=truth.centres / voxel_size, voxel_size=voxel_size)
    return image[::step], truth, Nuclei.at(centres[~present] / voxel_size, voxel_size=voxel_size)


def _between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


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


def _packed(centres, shapes, closest, rng):
    """Centres pushed apart until no pair is nearer than `closest` of the way to touching."""
    centres = centres + rng.normal(0, 0.7, centres.shape)
    gauges = np.linalg.inv(shapes)
    first, second = KDTree(centres).query_pairs(36, output_type="ndarray").T
    for _ in range(25):
        offsets = centres[first] - centres[second]
        touching = sum(
            1 / np.linalg.norm(np.einsum("pi,pij->pj", offsets, gauges[rows]), axis=1)
            for rows in (first, second)
        )
        pushes = 0.3 * offsets * (closest * touching - 1).clip(0, 1)[:, None]
        np.add.at(centres, first, pushes)
        np.add.at(centres, second, -pushes)
    return centres


def _paint(centres, shapes, stains, holes, size, rng):
    """Masks and stain. Nuclei that press on each other are flattened, with a dark seam between."""
    lumps, fine, coarse = (
        random_field((80,) * 3, np.full(3, grain * SCALE), rng)
        for grain in (4.5, rng.uniform(0.9, 1.6), rng.uniform(1.6, 2.4))
    )

    def piece(field, shape):
        corner = rng.integers(80 - np.array(shape))
        return field[tuple(map(slice, corner, corner + shape))]

    nearest = np.full(size, 2 * _REACH, np.float32)
    runner_up, bodies, lumpiness = nearest.copy(), [], rng.uniform(0.02, 0.08)
    for centre, shape in zip(centres, shapes, strict=True):
        reach = (_REACH * np.linalg.norm(shape, axis=0) + 1).clip(max=36)
        low, high = np.ceil([centre - reach, centre + reach]).clip(0, size).astype(int)
        box = tuple(map(slice, low, high))
        z, y, x = ((grid - at).astype("f4") for grid, at in zip(np.ogrid[box], centre, strict=True))
        u, v, w = (a * z + b * y + c * x for a, b, c in np.linalg.inv(shape).T.astype("f4"))
        bend, taper, boxy = rng.normal([0, 0, 0.1], [0.15, 0.1, 0.15]).tolist()
        u2, across = u * u, (v * v + (w + bend * (u * u - 0.2)) ** 2) * np.exp(2 * taper * u)
        distance = np.sqrt(u2 + across - 2 * boxy * u2 * across / (u2 + across + 0.01))
        distance *= 1 + lumpiness * piece(lumps, distance.shape)
        np.minimum(runner_up[box], np.maximum(nearest[box], distance), out=runner_up[box])
        np.minimum(nearest[box], distance, out=nearest[box])
        bodies.append((box, distance, (u, v, w)))

    labels, stain = np.zeros(size, np.uint16), np.zeros(size, np.float32)
    seam, rim, texture = rng.uniform([0.01, -0.1, 0.08], [0.11, 0.8, 0.4])
    for row, (box, distance, frame) in enumerate(bodies):
        own = (distance == nearest[box]) & (distance < _REACH)
        inside = distance[own]
        gap = (runner_up[box][own] - inside) / 2 - seam * rng.uniform(0.3, 1.3)
        depth = np.minimum(1 - inside, gap)
        density = np.clip(0.5 + 5 * depth, 0, 1) * (1 + rim * (np.exp(-3 * depth.clip(0)) - 0.6))
        if holes[row]:
            offsets = rng.normal(0, 0.3 * (0.8 - holes[row]), 3)
            # A nucleolus is rounder than its nucleus, so it can cut a long one nearly in two.
            radii = np.linalg.norm(shapes[row], axis=1)
            rounding = (radii / np.cbrt(radii.prod())) ** rng.uniform(0.3, 1)
            axes = zip(frame, offsets, rounding, strict=True)
            hole = np.sqrt(sum(((along[own] - at) * by) ** 2 for along, at, by in axes))
            hole *= 1 + 0.08 * piece(lumps, own.shape)[own]
            density *= np.clip(0.5 + 5 * (hole - holes[row]), rng.uniform(0, 0.4), 1)
        # Germ cells, and cells about to divide, hold their chromatin in a few bright clumps.
        large = abs(np.linalg.det(shapes[row])) > (9.5 * SCALE) ** 3 or holes[row] > 0.3
        clumped = rng.random() < (0.4 if large and stains[row] > 0.6 else 0.01)
        grain, contrast = (coarse, rng.uniform(0.3, 1)) if clumped else (fine, texture)
        density *= np.exp(contrast * piece(grain, own.shape)[own].clip(max=2) - contrast**2 / 2)
        stain[box][own] = density * stains[row]
        labels[box][own] = np.where(depth > -seam / 2, row + 1, 0)
    return labels, stain


def _granules(size, centres, rng):
    """Dim granules and streaks, and a few specks that outshine every nucleus."""
    granules = np.zeros(size, np.float32)
    for index in range(rng.integers(8, 150)):
        widths = _between(rng, 0.7, 2.2) * np.array([1, 1, rng.choice([1, 1, 1, 4, 12])])
        level, scatter = _between(rng, 0.04, 0.6 / widths.prod() ** 0.3), 14
        if index < 8:
            widths, level, scatter = np.full(3, rng.uniform(0.6, 1.4)), _between(rng, 2, 30), 25
        centre = rng.choice(centres) + rng.normal(0, scatter, 3)
        corners = np.ceil([centre - 2.5 * widths, centre + 2.5 * widths]).clip(0, size)
        box = tuple(map(slice, *corners.astype(int)))
        axes = zip(np.ogrid[box], centre, widths, strict=True)
        granules[box] += level * np.exp(-sum(((at - c) / w) ** 2 for at, c, w in axes) / 2)
    return granules


def _duct(size, centres, rng):
    """Beaded threads along the middle of the body, like the lining of the pharynx and the gut."""
    duct, x = np.zeros(size, np.float32), np.arange(size[2])
    middle, level = np.median(centres, axis=0), _between(rng, 0.3, 3)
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
    return _enlarged(glow * np.float32(_between(rng, 0.004, 0.07)), stain.shape)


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
    shot = _between(rng, 1, 16) if sparse else _between(rng, 0.15, 3)
    read = _between(rng, 3, 20) if sparse else _between(rng, 0.3, 7)
    noise = random_field(light.shape, rng.uniform(0.3, [0.9, 0.55])[[0, 1, 1]], rng)
    light += noise * np.sqrt(np.float32(shot) * light + np.float32(read**2))
    if rng.random() < 0.2:
        light = blurred(light, np.full(3, rng.uniform(0.5, 0.8)))
    if not sparse and rng.random() < 0.6:
        light = (light - rng.uniform(0, 4)).clip(0, rng.uniform(140, 400))
    return light.astype(np.float32)
