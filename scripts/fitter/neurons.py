"""Simulated volumes of a recording: small, crowded neurons of uneven brightness in thick slices.

Lengths are in pixels until the slices are taken.
"""

import numpy as np
from scipy import ndimage

from nucleonym.nuclei import Nuclei
from nucleonym.simulation.worm_optics import blurred, random_field
from scripts.fitter.painting import Picture, between, packed

# Blur of one standard deviation makes a point look as large as a nucleus of this radius.
_BLUR_AS_RADIUS = 1.3


def neurons(rng):
    """Return a picture of ganglia and cords, whose background may have been set to zero."""
    radius = between(rng, 2, 3.6)
    size = tuple((radius * np.array([26, 44, 80])).astype(int))
    centres = _layout(rng) * radius
    count = len(centres)
    radii = radius * rng.lognormal(0, 0.12, (count, 1))
    radii = radii * rng.lognormal(0, rng.uniform(0.08, 0.22), (count, 3))
    shapes = radii[:, :, None] * np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    centres = packed(centres, shapes, rng.uniform(0.9, 1.25), rng)
    seen = ((centres > radius) & (centres < np.array(size) - radius - 1)).all(axis=1)
    centres, shapes = centres[seen], shapes[seen]
    stains = np.exp(rng.uniform(0.3, 0.9) * rng.normal(size=len(centres)).clip(-2, 1.7))
    stain = _stain(centres, shapes, stains, size)
    room = 1 - (20 * blurred(stain, np.full(3, radius))).clip(0, rng.uniform(0.5, 1))
    stain += room * _autofluorescence(size, radius, rng)

    focus = radius * rng.uniform([0.6, 0.25], [1.7, 0.6])[[0, 1, 1]]
    light = blurred(stain, focus)
    light += np.float32(rng.uniform(0, 0.7)) * blurred(light, focus * rng.uniform(1.2, 3))
    step = max(1, round(focus[0] * rng.uniform(0.7, 1.8)))
    light = light[::step] * np.geomspace(1, rng.uniform(0.4, 1), len(light[::step]))[:, None, None]
    tremor = rng.normal(0, radius * rng.uniform(0, 0.45), (len(light), 2))
    light = np.stack([ndimage.shift(*pair, order=1) for pair in zip(light, tremor, strict=True)])

    # The truth is the shape that a nucleus seems to have, since its own cannot be seen.
    squares, axes = np.linalg.eigh(shapes.mT @ shapes + np.diag(_BLUR_AS_RADIUS * focus) ** 2)
    voxel_size = np.array([step, 1.0, 1.0])
    seeming = {"radii": np.sqrt(squares)[:, ::-1], "axes": axes.mT[:, ::-1]}
    # A nucleus has moved as the slices that show it have.
    weights = np.exp(-0.5 * ((np.arange(len(light)) * step - centres[:, :1]) / focus[0]) ** 2)
    centres[:, 1:] += weights @ tremor / weights.sum(axis=1, keepdims=True)
    truth = Nuclei.at(centres / voxel_size, **seeming, voxel_size=voxel_size)
    extents = np.hypot(radius, _BLUR_AS_RADIUS * focus)
    stretch = (extents[0] / extents[1]) ** rng.uniform(0.4, 1.25)
    return Picture(_recorded(light, radius, rng), truth, truth.take([]), stretch=stretch)


def _layout(rng):
    """(n, 3) centres in radii: a few ganglia, a few cords, and cells on their own."""
    low, high = np.array([7, 8, 8]), np.array([19, 36, 72])
    parts = [rng.uniform(low, high, (15, 3))]
    for middle in rng.uniform(low, high, (rng.integers(3, 7), 3)):
        spread = rng.uniform([1.2, 1.2, 2], [3.5, 3.5, 7])
        parts.append(rng.normal(middle, spread, (rng.integers(15, 50), 3)))
    for start in rng.uniform(low, high, (3, 3)):
        heading = rng.normal(size=3) * [0.15, 1, 1]
        along = rng.uniform(1.8, 4.5, (12, 1)).cumsum(axis=0)
        parts.append(rng.normal(start + along * heading / np.linalg.norm(heading), 0.3))
    return np.concatenate(parts)


def _stain(centres, shapes, stains, size):
    stain = np.zeros(size, np.float32)
    for centre, shape, level in zip(centres, shapes, stains, strict=True):
        reach = 1.3 * np.linalg.norm(shape, axis=0)
        box = tuple(
            map(slice, *np.ceil([centre - reach, centre + reach]).clip(0, size).astype(int))
        )
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - centre
        distance = np.linalg.norm(offsets @ np.linalg.inv(shape), axis=-1)
        stain[box] += level * np.clip(0.5 + 3 * (1 - distance), 0, 1)
    return stain


def _autofluorescence(size, radius, rng):
    """Dim, grainy and streaky tissue such as the gut, in patches."""
    patches = random_field(size, radius * np.array([8, 5, 9]), rng)
    patches = (2 * (patches - np.quantile(patches[::4, ::4, ::4], rng.uniform(0.6, 1)))).clip(0, 1)
    grain = radius * between(rng, 0.2, 0.8) * np.array([1, 1, rng.choice([1, 1, 1.5, 3, 6])])
    texture = np.exp(rng.uniform(0.4, 1) * random_field(size, grain, rng).clip(max=3))
    return patches * texture * np.float32(between(rng, 0.02, 0.2))


def _recorded(light, radius, rng):
    """Grey levels with noise, as they come or after a band-pass filter and a threshold."""
    light = light * 150 / np.quantile(light, 0.999)
    variance = between(rng, 0.1, 3) * light + between(rng, 0.5, 7) ** 2
    light = light + rng.normal(size=light.shape) * np.sqrt(variance)
    if rng.random() < 0.65:
        light = ndimage.gaussian_filter(light, rng.uniform(0.3, 0.45 * radius), axes=(1, 2))
        ground = ndimage.gaussian_filter(light, radius * rng.uniform(1.2, 5), axes=(1, 2))
        light -= rng.choice([0, 1, 1]) * ground
        least = between(rng, 1, 12)
        light = np.where(light > least, light - rng.choice([0, least]), 0).round()
    return light.astype(np.float32)
