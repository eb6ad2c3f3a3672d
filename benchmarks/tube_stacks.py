"""Linking tasks with known answers, beyond the hair bundle that ships as a sample."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from nucleonym.simulation.bundles import SimulatedStack, complex_normal, draw_discs


def simulate_fibres(
    seed: int = 0,
    *,
    fibres: int = 60,
    slices: int = 30,
    field: float = 200.0,
    radius: float = 3.5,
    speed: float = 2.0,
    bend: float = 0.15,
    wobble: float = 0.3,
    missing: float = 0.0,
) -> SimulatedStack:
    """Slanting fibres that pass through each other, where one hides the other.

    Args:
        seed: Fixes all that is random.
        fibres: How many.
        slices: How many slices they cross.
        field: The side of the square in which they meet the middle slice, in pixels.
        radius: Their mean radius, in pixels.
        speed: Their slant, in pixels a slice (sd per axis).
        bend: How much the slant changes from one slice to the next (sd per axis).
        wobble: How far each segment lies from its fibre's axis, in pixels (sd).
        missing: The share of segments that are left out.
    """
    rng = np.random.default_rng(seed)
    slants = complex_normal(rng, speed, fibres) + complex_normal(
        rng, bend, (slices, fibres)
    ).cumsum(axis=0)
    paths = slants.cumsum(axis=0)
    paths += field * (rng.random(fibres) + 1j * rng.random(fibres)) - paths[slices // 2]
    paths += complex_normal(rng, wobble, paths.shape)
    radii = radius * rng.uniform(0.8, 1.2, fibres)
    shown = [np.flatnonzero(rng.random(fibres) >= missing) for _ in paths]
    planes = [(ids, path[ids], radii[ids]) for ids, path in zip(shown, paths, strict=True)]
    return draw_discs(planes, fibres, seed)


def linking_task(objects, step, jolt):
    """Every `step`th slice, shifted by `jolt` pixels (sd), with each object's largest piece."""
    rng = np.random.default_rng(100)
    planes = []
    for plane in objects[::step]:
        plane = ndimage.shift(plane, np.rint(rng.normal(0, jolt, 2)), order=0)
        pieces = label(plane, connectivity=1)
        sizes = np.bincount(pieces.ravel())
        owners = np.zeros(len(sizes), int)
        owners[pieces] = plane
        order = np.argsort(-sizes, kind="stable")
        largest = order[np.unique(owners[order], return_index=True)[1]]
        planes.append(plane * np.isin(pieces, largest[sizes[largest] >= 10]))
    return SimulatedStack.from_objects(np.array(planes))
