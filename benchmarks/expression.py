"""On and off calls and known markers, on made-up reporters: `python -m benchmarks.expression`."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks.common import print_table, worm_tables
from benchmarks.images import WITHIN, ada, aha
from nucleonym import detection
from nucleonym.simulation import simulate_worm

# The share of cells that express, their median photons per voxel, and the spread of its logarithm.
REPORTERS = {
    "15% of cells, bright": (0.15, 200, 0.5),
    "50% of cells, bright": (0.5, 200, 0.5),
    "15% of cells, dim": (0.15, 30, 0.5),
    "30% of cells, over a hundredfold range": (0.3, 100, 1.15),
}
BLUR = (2.5, 1.3, 1.3)  # voxels of 0.12 µm


def nuclear_regions(stain, centres):
    """The stained voxels around each centre, numbered from 1. They owe nothing to our masks."""
    smooth = ndimage.gaussian_filter(stain, 1.5, output=np.float32)
    voxels = np.argwhere(smooth > 12)
    distances, rows = KDTree(centres).query(voxels, distance_upper_bound=11)
    voxels, rows = voxels[np.isfinite(distances)], rows[np.isfinite(distances)]
    values = smooth[tuple(voxels.T)]
    peaks = ndimage.maximum(values, rows, np.arange(len(centres)))
    regions = np.zeros(stain.shape, np.uint16)
    regions[tuple(voxels.T)] = np.where(values > 0.55 * peaks[rows], rows + 1, 0)
    return regions


def autofluorescence(shape, centres):
    """Of 20 to 40 photons within a tube around a straight worm's nuclei, and none outside."""
    along = np.arange(shape[2])
    weights = np.exp(-0.5 * ((along[:, None] - centres[:, 2]) / 50) ** 2) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    middle = weights @ centres[:, :2]
    radii = 9 + 1.6 * np.sqrt(weights @ centres[:, :2] ** 2 - middle**2)
    z, y = ((np.arange(shape[a])[:, None] - middle[:, a]) / radii[:, a] for a in (0, 1))
    depth = 1.1 - np.hypot(z[:, None], y[None], dtype=np.float32)
    return (8 * depth).clip(0, 1) * (30 + 10 * np.sin(along / 200, dtype=np.float32))


def photographed(regions, glow, levels, rng):
    """Blurred, over the body's autofluorescence and a camera's offset, with shot and read noise."""
    light = np.append(0, levels).astype(np.float32)[regions]
    light = ndimage.gaussian_filter(light, BLUR) + glow
    noise = rng.standard_normal(light.shape, np.float32)
    return (100 + light + noise * np.sqrt(light + 9)).round().astype(np.uint16)


def stacks():
    """A title, the stain, and the true centres if there are any."""
    real = aha()
    yield "aha-1", real.image, real.truth.centres
    yield "ada-2a", ada(), None
    worm = simulate_worm(seed=71)
    yield "simulated", worm.image, worm.nuclei.centres


def rows():
    rng = np.random.default_rng(13)
    for title, stain, centres in stacks():
        result = nn.annotate_image(stain)
        nuclei = result.nuclei
        centres = nuclei.centres if centres is None else centres
        regions, glow = nuclear_regions(stain, centres), autofluorescence(stain.shape, centres)
        distances, true_rows = KDTree(centres).query(nuclei.centres)
        for reporter, (share, median, spread) in REPORTERS.items():
            levels = rng.lognormal(np.log(median), spread, len(centres))
            levels *= rng.random(len(centres)) < share
            channel = photographed(regions, glow, levels, rng)
            [measured] = detection.measure_intensities(nuclei, result.masks, [channel])
            is_on = (levels[true_rows] > 0) & (distances < WITHIN)
            called = measured.on == 1
            found, expressing = (called & is_on).sum(), np.count_nonzero(levels)
            f1 = 2 * found / (called.sum() + expressing)
            bright = measured.level[~is_on] > 0.1 * np.median(measured.level[is_on])
            yield (
                title,
                reporter,
                f"{f1:.3f}",
                called.sum() - found,
                expressing - found,
                bright.sum(),
            )


def marker_rows():
    """Errors among 30 random cells of each real table, without a marker on them and with one."""
    atlas = nn.Atlas.train([nn.read_nuclei(path) for path in worm_tables("train")])
    rng, kinds = np.random.default_rng(0), ("none", "clean", "10% dark, 10 others lit", "wrong")
    among, overall, cells = Counter(), Counter(), 0
    for truth in map(nn.read_nuclei, worm_tables("dev")):
        known = np.flatnonzero(np.isin(truth.names, atlas.names))
        own, others = np.split(rng.permutation(known)[:60], 2)
        plain, cells = nn.annotate_points(truth.centres, atlas), cells + len(own)
        for kind, lit in zip(kinds, ([], own, [*own[3:], *others[:10]], others), strict=True):
            levels = np.isin(np.arange(len(truth)), lit).astype(float)
            result = replace(plain, nuclei=plain.nuclei.replace(features={"GFP": levels}))
            text = "" if kind == "none" else "GFP: " + ", ".join(truth.names[own])
            wrong = (
                nn.naming.use_markers(result, nn.Settings(marker=text)).nuclei.names != truth.names
            )
            among[kind] += wrong[own].sum()
            overall[kind] += wrong[known].sum()
    return [(kind, f"{among[kind]} of {cells}", overall[kind]) for kind in kinds]


if __name__ == "__main__":
    header = ["Stack", "Reporter", "F1", "False on", "False off", "Negatives over 10% of positive"]
    print_table(header, rows())
    print_table(["Marker", "Errors among its cells", "Errors in all"], marker_rows())
