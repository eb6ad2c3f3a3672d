"""Linking tasks with known answers, beyond the hair bundle that ships as a sample."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from nucleonym.simulation.bundles import SimulatedStack, complex_normal, draw_discs

# Images and their true masks, in the folder of real data.
RAW_NUCLEI = {
    "plant-nuclei": ("tube-stacks/plant-nuclei.tif", "tube-stacks/plant-nuclei_truth.tif"),
    **{
        name: (f"nuclei-images/{name}_t501.tif", f"nuclei-images/{name}_t501_masks.tif")
        for name in ("Emb04", "Emb07", "Emb08")
    },
}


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


def simulate_lattice(
    seed=0,
    *,
    shape="round",
    square=False,
    tubes=60,
    slices=6,
    spacing=14.0,
    radius=4.0,
    disorder=0.2,
    wobble=0.3,
    shortest=1.0,
    shrink=0.04,
    shift=6.0,
    jolt=3.0,
    missing=0.1,
    clutter=0.1,
):
    """Equal discs on a near-perfect lattice, which fits itself at many shifts.

    The bundle's `shape` is "round", or a "block" whose tubes get shorter from row to row.
    `shortest` is the share of the slices that the shortest tubes cross. `disorder` and `wobble` are
    in pixels (sd), for each tube and for each segment. The rest is as for `simulate_bundle`.
    """
    rng = np.random.default_rng(seed)
    row, column = np.mgrid[-20:21, -20:21].reshape(2, -1)
    sites = row + 1j * column if square else row * 3**0.5 / 2 + 1j * (column + row % 2 / 2)
    sites = sites - rng.random() - 1j * rng.random()
    extent = np.maximum(1.5 * abs(sites.real), abs(sites.imag)) if shape == "block" else abs(sites)
    sites = sites[np.argsort(extent)[:tubes]]
    rank = sites.real if shape == "block" else abs(sites)
    heights = np.rint(slices * np.interp(rank, [rank.min(), rank.max()], [1.1, shortest]))
    turn, heading = np.exp(2j * np.pi * rng.random(2))
    sites = spacing * turn * sites + complex_normal(rng, disorder, tubes)
    planes = []
    for index in range(slices):
        scale = (1 - shrink) ** index
        ids = np.flatnonzero((index < heights) & (rng.random(tubes) >= missing))
        false = np.full(rng.binomial(len(ids), clutter), -1)
        scattered = rng.choice(sites, len(false)) + complex_normal(rng, spacing, len(false))
        centres = np.concatenate([scattered, sites[ids] + complex_normal(rng, wobble, len(ids))])
        centres = scale * centres + shift * heading * index + complex_normal(rng, jolt, 1)
        planes.append(
            (np.concatenate([false, ids]), centres, np.full(len(centres), scale * radius))
        )
    return draw_discs(planes, tubes, seed)


def simulate_staircase(seed=0):
    """A hair bundle whose rows end one by one, with every setting drawn at random.

    The lattice is square or hexagonal, and straight or bent into a V. Slices drift, jolt, wander,
    turn and shrink, and a third of the stacks have one jump of up to 1.5 lattice steps. Rows end
    from one side, from both or in any order, and half of the stacks run from the tips to the base.
    """
    rng = np.random.default_rng(seed)
    rows, columns, slices = rng.integers([3, 7, 5], [10, 21, 15])
    spacing, square, bend = rng.uniform(10, 24), rng.random() < 0.4, rng.choice([0, 0, 0.5])
    row, column = np.mgrid[:rows, :columns].reshape(2, -1)
    sites = row + 1j * column if square else row * 3**0.5 / 2 + 1j * (column + row % 2 / 2)
    sites = sites + bend * np.abs(sites.imag - columns // 2)
    sites = sites - sites.mean() + complex_normal(rng, rng.choice([0, 0.015, 0.04]), len(sites))
    sites *= spacing * np.exp(2j * np.pi * rng.random())
    each = np.arange(rows)
    rank = [each, each, np.abs(each - rows // 2), rng.permutation(rows)][rng.integers(4)][row]
    heights = np.interp(rank, [0, rank.max()], [slices, max(2, slices * rng.uniform(0.1, 0.5))])
    heights = np.rint(heights + rng.normal(0, rng.choice([0, 0, 0.4]), len(sites)))
    radii = spacing * rng.uniform(0.2, 0.33) * rng.normal(1, rng.choice([0, 0, 0.05]), len(sites))

    drift = rng.uniform(0, 0.7) * np.exp(2j * np.pi * rng.random())
    steps = drift + complex_normal(rng, rng.choice([0, 0, 0.15]), slices)
    jump = (rng.random() < 1 / 3) * rng.uniform(0.5, 1.5) * np.exp(2j * np.pi * rng.random())
    steps[rng.integers(1, slices)] += jump
    offsets = spacing * (steps.cumsum() + complex_normal(rng, rng.uniform(0, 0.25), slices))
    turns = rng.normal(0, rng.choice([0, 0.02]), slices).cumsum()
    warps = (1 - rng.uniform(0, 0.03)) ** np.arange(slices) * np.exp(1j * turns)
    wobble, (missing, clutter) = spacing * rng.uniform(0.01, 0.05), rng.uniform(0, 0.12, 2)
    planes = []
    for index, (offset, warp) in enumerate(zip(offsets, warps, strict=True)):
        ids = np.flatnonzero((index < heights) & (rng.random(len(sites)) >= missing))
        like = rng.choice(len(sites), rng.binomial(len(ids), clutter))
        false = sites[like] + complex_normal(rng, spacing, len(like))
        centres = np.concatenate([false, sites[ids] + complex_normal(rng, wobble, len(ids))])
        sizes = abs(warp) * radii[np.concatenate([like, ids])]
        planes.append(
            (np.concatenate([np.full(len(like), -1), ids]), warp * centres + offset, sizes)
        )
    return draw_discs(planes[:: rng.choice([1, -1])], len(sites), seed)


def simulate_nuclei(seed=0, *, nuclei=60, radius=8.0, step=2, closest=0.85, roughness=0.04):
    """Ellipsoids that press on each other, in slices `step` pixels apart.

    Centres lie at least `closest` times their radii apart. Outlines vary by `roughness` (sd).
    """
    rng = np.random.default_rng(seed)
    side = 2.4 * radius * np.cbrt(nuclei)
    centres, radii = np.empty((0, 3)), np.empty(0)
    while len(radii) < nuclei:
        centre, size = side * rng.random(3) + 2 * radius, radius * rng.uniform(0.75, 1.25)
        if (np.linalg.norm(centres - centre, axis=1) > closest * (radii + size)).all():
            centres, radii = np.vstack([centres, centre]), np.append(radii, size)
    end = int(side + 4 * radius)
    voxels = np.moveaxis(np.mgrid[:end:step, :end, :end], 0, -1)
    noise = ndimage.gaussian_filter(rng.normal(size=voxels.shape[:3]), (0.5, 3, 3))
    nearest, objects = 1 + roughness * noise / noise.std(), np.zeros(noise.shape, int)
    for number, (centre, size) in enumerate(zip(centres, radii, strict=True), 1):
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] / (size * rng.uniform(0.8, 1.25, 3))
        corners = (centre + 2 * radius * np.array([[-1], [1]])) / [step, 1, 1]
        box = tuple(map(slice, *corners.astype(int)))
        distances = np.linalg.norm((voxels[box] - centre) @ axes, axis=-1)
        objects[box][distances < nearest[box]] = number
        nearest[box] = np.minimum(nearest[box], distances)
    return linking_task(objects, 1, 0)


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
