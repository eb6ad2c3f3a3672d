"""Simulated embryos and tissues: large nuclei with clumped chromatin, some of them dividing.

They are seen by a confocal microscope, in a striped light sheet, or through widefield haze.
"""

import numpy as np
from scipy import fft, special
from scipy.spatial import KDTree

from nucleonym.detection import measure_masks
from nucleonym.nuclei import Nuclei
from nucleonym.simulation.worm_optics import blurred, random_field
from scripts.fitter.painting import Picture, between, granules, packed, paint


def embryo(rng, widefield=False):
    """Return a picture of an embryo, which the ends of the stack may cut."""
    radius = between(rng, 5, 9)
    size = tuple(2 * (radius * rng.uniform([4, 7, 8], [7, 9, 12])).astype(int))
    body = np.array(size) / 2 * rng.uniform([0.6, 0.7, 0.7], [0.9 if widefield else 1.3, 1, 1])
    fill = between(rng, 0.02, 0.15) if widefield else between(rng, 0.07, 0.6)
    centres, shapes, stains, holes, clumping = _nuclei(body, radius, fill, rng)
    centres = packed(centres, shapes, rng.uniform(0.9, 1.15 if fill > 0.2 else 1.5), rng)
    centres += np.array(size) / 2
    seen = ((centres > -radius / 3) & (centres < np.array(size) + radius / 3)).all(axis=1)
    bodies = (values[seen] for values in (centres, shapes, stains, holes))
    labels, stain = paint(*bodies, size, rng, clumping[seen])
    glow = between(rng, 0.03, 0.5) if widefield else between(rng, 0.005, 0.25)
    stain += glow * np.median(stains) * _cytoplasm(size, centres, body + radius, rng)
    if rng.random() < 0.5:
        stain += granules(size, centres, rng) * (labels == 0)
    light = _widefield(stain, radius, rng) if widefield else _sectioned(stain, radius, rng)
    light *= 150 / np.quantile(light[::3, ::3, ::3], 0.999)
    shot, read = between(rng, 0.02, 0.5), between(rng, 0.2, 2)
    if not widefield and rng.random() < 0.65:
        shot, read = between(rng, 0.5, 30), between(rng, 1, 18)
    noise = random_field(size, np.array([0.3, *[rng.uniform(0.3, 0.7)] * 2]), rng)
    light += noise * np.sqrt(np.float32(shot) * light.clip(0) + np.float32(read**2))
    if rng.random() < 0.2:
        light = light.clip(rng.uniform(0, 15), rng.uniform(120, 300))
    voxel_size = np.array([rng.integers(1, 3 if widefield else 4), 1.0, 1.0])
    truth = measure_masks(labels)[1]
    truth = truth.take(truth.radii.min(axis=1) > 1)
    truth = truth.replace(centres=truth.centres / voxel_size, voxel_size=voxel_size)
    image = light[:: int(voxel_size[0])].astype(np.float32)
    return Picture(image, truth, Nuclei.at(np.empty((0, 3))), stretch=rng.lognormal(0.05, 0.1))


def _nuclei(body, radius, fill, rng):
    """Centres, semi-axes as rows, brightness, nucleoli and clumping, in a body around 0."""
    count = int(np.clip(fill * body.prod() / radius**3, 10, 300))
    outward = rng.normal(size=(count, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    # In a blastocyst or an epithelium, many nuclei lie flat in the wall.
    in_wall = rng.random(count) < rng.choice([0, 0, 0.7])
    centres = outward * body * np.where(in_wall, 0.9, np.cbrt(rng.random(count)))[:, None]
    frames = rng.normal(size=(count, 3, 3))
    frames[in_wall, :, 0] = outward[in_wall]
    axes = np.linalg.qr(frames)[0].mT
    flatness = np.where(in_wall, 0.5, rng.uniform(0.05, 0.4)) * rng.uniform(0.2, 1.3, count)
    radii = radius * np.exp(np.outer(flatness, [-1, 0.3, 0.7]) + rng.normal(0, 0.06, (count, 3)))
    radii *= rng.lognormal(0, rng.uniform(0.05, 0.2), (count, 1))
    stains = rng.lognormal(-0.5, rng.uniform(0.1, 0.5), count)
    holes = (rng.choice([-0.3, 0, 0.4]) + rng.normal(0, 0.12, count)).clip(0, 0.6)
    clumping = between(rng, 0.1, 1.1) * rng.uniform(0.6, 1.3, count)

    phase = rng.random(count) / between(rng, 0.02, 0.4)
    prophase, metaphase, anaphase = (np.floor(3 * phase) == step for step in range(3))
    clumping[prophase] = rng.uniform(0.7, 1.3, prophase.sum())
    radii[metaphase] *= [0.5, 0.9, 0.9]
    radii[anaphase] *= [0.5, 0.7, 0.7]
    stains[metaphase | anaphase] *= rng.uniform(1.3, 3, (metaphase | anaphase).sum())
    holes[phase < 1] = 0
    apart = axes[anaphase, 0] * radius * rng.uniform(1.3, 3, (anaphase.sum(), 1))
    centres = np.concatenate([centres, centres[anaphase] + apart])
    rows = np.append(np.arange(count), np.flatnonzero(anaphase))
    shapes = radii.clip(1.8, 20)[:, :, None] * axes
    return centres, shapes[rows], stains[rows], holes[rows], clumping[rows]


def _cytoplasm(size, centres, body, rng):
    """A body with a sharp edge, in which each cell has a mottled glow of its own."""
    places = np.moveaxis(np.indices(np.array(size) // 2), 0, -1) * 2
    cells = KDTree(centres).query(places)[1]
    glow = rng.lognormal(0, rng.uniform(0, 0.3), len(centres))[cells]
    glow *= np.linalg.norm((places - np.array(size) / 2) / body, axis=-1) < 1
    mottle = random_field(glow.shape, np.full(3, between(rng, 0.6, 3)), rng)
    glow *= np.exp(rng.uniform(0, 0.35) * mottle)
    return glow.astype(np.float32).repeat(2, 0).repeat(2, 1).repeat(2, 2)


def _sectioned(stain, radius, rng):
    """Light from a confocal or light-sheet microscope, more scattered and dimmer with depth."""
    focus = radius * between(rng, 0.06, 0.2) * np.array([rng.uniform(1.2, 3.5), 1, 1])
    if rng.random() < 0.35:
        shadows = random_field(stain.shape, np.array([*rng.uniform(0.7, 2.5, 2), 25]), rng)
        stain = stain * np.exp(np.float32(rng.uniform(0.1, 0.45)) * shadows)
    depth = np.linspace(0, 1, len(stain), dtype=np.float32)[:, None, None]
    scattered = rng.uniform(0.05, 0.4) + rng.uniform(0, 0.55) * depth
    haze = blurred(stain, radius * rng.uniform(0.3, 0.9) * np.array([1.6, 1, 1]))
    light = (1 - scattered) * blurred(stain, focus) + scattered * haze
    return light * rng.uniform(0.25, 1) ** depth


def _widefield(stain, radius, rng):
    """Light of which none is lost out of focus: each point spreads into a double cone."""
    depth, height, width = stain.shape
    shape = 2 * depth, height + 32, width + 32
    defocus = fft.fftfreq(shape[0], 1 / shape[0])[:, None, None]
    waves = 2 * np.pi * np.hypot(fft.fftfreq(shape[1])[:, None], fft.rfftfreq(shape[2]))
    # Spherical aberration makes one cone wider than the other.
    slope = rng.uniform(0.5, 1.6) * np.where(defocus > 0, 1, rng.uniform(0.5, 1))
    spread = slope * (np.abs(defocus) - radius * rng.uniform(0.05, 0.3)).clip(0) * waves + 1e-6
    rim = rng.random()
    discs = rim * 2 * special.j1(spread) / spread + (1 - rim) * np.exp(-(spread**2) / 8)
    transfer = discs * np.exp(-((radius * between(rng, 0.06, 0.18) * waves) ** 2) / 2)
    transfer = fft.fft(transfer.astype(np.float32), axis=0)
    return fft.irfftn(fft.rfftn(stain, shape) * transfer, shape)[:depth, :height, :width]
