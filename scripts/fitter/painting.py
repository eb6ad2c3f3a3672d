"""What all simulated stacks are made of: packed nuclei, their chromatin, and debris."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.nuclei import Nuclei
from nucleonym.simulation.worm_optics import random_field

SCALE = 0.66
"""Voxels of a scene per voxel of a full-sized worm."""

_REACH = 1.25


class Picture(NamedTuple):
    """A simulated stack, and what is true of it."""

    image: np.ndarray
    truth: Nuclei
    gaps: Nuclei
    """The places of cells that were lost."""
    white: float | None = None
    """The level of ordinary bright nuclei, if many others far outshine them."""
    stretch: float = 1
    """How many times longer along z the working grid takes nuclei to be."""


def between(rng, low, high):
    """Return a number whose logarithm is uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def packed(centres, shapes, closest, rng):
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


def paint(centres, shapes, stains, holes, size, rng, clumping=None):
    """Masks and stain. Nuclei that press on each other are flattened, with a dark seam between.

    `clumping` is how unevenly each holds its chromatin. By default only a few large ones do.
    """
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
        if clumping is not None:
            grain, contrast = coarse, clumping[row]
            density *= np.exp(texture * piece(fine, own.shape)[own])
        density *= np.exp(contrast * piece(grain, own.shape)[own].clip(max=2) - contrast**2 / 2)
        stain[box][own] = density * stains[row]
        labels[box][own] = np.where(depth > -seam / 2, row + 1, 0)
    return labels, stain


def granules(size, centres, rng):
    """Dim granules and streaks, and a few specks that outshine every nucleus."""
    light = np.zeros(size, np.float32)
    for index in range(rng.integers(8, 150)):
        widths = between(rng, 0.7, 2.2) * np.array([1, 1, rng.choice([1, 1, 1, 4, 12])])
        level, scatter = between(rng, 0.04, 0.6 / widths.prod() ** 0.3), 14
        if index < 8:
            widths, level, scatter = np.full(3, rng.uniform(0.6, 1.4)), between(rng, 2, 30), 25
        centre = rng.choice(centres) + rng.normal(0, scatter, 3)
        corners = np.ceil([centre - 2.5 * widths, centre + 2.5 * widths]).clip(0, size)
        box = tuple(map(slice, *corners.astype(int)))
        axes = zip(np.ogrid[box], centre, widths, strict=True)
        light[box] += level * np.exp(-sum(((at - c) / w) ** 2 for at, c, w in axes) / 2)
    return light
