"""Levels and calls beside a shift, granules, glow and bleed-through, and in the cytoplasm."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import block_reduce

import nucleonym as nn
from benchmarks.common import print_table, run_parts, sample, worms
from benchmarks.images import WITHIN, ada, aha
from benchmarks.reporters import Stage
from nucleonym import measurement
from nucleonym.simulation import simulate_worm


class Case(NamedTuple):
    """A reporter's (n,) true levels, and its light without and with a confound."""

    levels: np.ndarray
    clean: np.ndarray
    confounded: np.ndarray
    bleed: float = 0.0
    """The share of the stain's image that is added."""


def shifted(micrometres, count=40, median=150):
    def draw(stage, rng):
        levels = stage.levels(count, rng, median)
        light = stage.nuclear(levels) + stage.autofluorescence()
        return Case(levels, light, stage.shifted(light, micrometres))

    return draw


def beside(stray, count=40, bleed=0.0, median=150):
    def draw(stage, rng):
        levels = stage.levels(count, rng, median)
        light = stage.nuclear(levels)
        return Case(levels, light, light + stray(stage, rng), bleed)

    return draw


def cytoplasmic(paint, count=30):
    def draw(stage, rng):
        levels = stage.levels(count, rng, spread=0.3)
        light = paint(stage, levels)
        return Case(levels, light, light + stage.autofluorescence())

    return draw


def granules(count, radius, level):
    return lambda stage, rng: stage.granules(count, radius, level, rng) + stage.autofluorescence()


def usual_glow(stage, _):
    return stage.autofluorescence()


def ubiquitous(spread):
    def draw(stage, rng):
        levels = stage.levels(len(stage.centres), rng, 100, spread)
        return Case(levels, light := stage.nuclear(levels), light + stage.autofluorescence())

    return draw


def histone(stage, rng):
    levels = stage.levels(len(stage.centres), rng, 80, 0.3)
    return Case(levels, light := stage.chromatin(levels), light + stage.autofluorescence())


CASES = {
    "40 cells": beside(usual_glow),
    "40 dim cells": beside(usual_glow, median=35),
    "280 cells": beside(usual_glow, 280),
    "All cells, as a histone": histone,
    "All cells": ubiquitous(0.4),
    "All cells, equally": ubiquitous(0.0),
    "Shifted 0.7 µm in z": shifted((0.7, 0, 0)),
    "Shifted 1.4 µm in x": shifted((0, 0, 1.4)),
    "Shifted a radius aslant": shifted((-0.5, 0.55, -0.5)),
    "8 cells, shifted a radius": shifted((0, -0.9, 0), 8),
    "280 cells, shifted a radius": shifted((0.6, 0, 0.7), 280),
    "Small granules": beside(granules(400, 3, 400)),
    "Large granules": beside(granules(150, 5, 250)),
    "Granules at nuclei": beside(lambda stage, rng: stage.granules_at_nuclei(100, 4, 400, rng)),
    "Granules alone": beside(granules(300, 4, 300), 0),
    "Even glow": beside(lambda stage, _: 80 * stage.body),
    "Even glow alone": beside(lambda stage, _: 80 * stage.body, 0),
    "Tight glow": beside(lambda stage, _: stage.tight_glow(60, 1)),
    "Tight glow alone": beside(lambda stage, _: stage.tight_glow(60, 1), 0),
    "Glow that follows the nuclei, alone": beside(lambda stage, _: stage.stain_haze(100, 2), 0),
    "Patchy glow alone": beside(lambda stage, rng: stage.patchy_glow(60, rng), 0),
    "20% bleed-through": beside(usual_glow, bleed=0.2),
    "5% bleed-through alone": beside(usual_glow, 0, 0.05),
    "20% bleed-through, 280 cells": beside(usual_glow, 280, 0.2),
    "Cytoplasm, as shells": cytoplasmic(lambda stage, levels: stage.shells(levels, 1.8, 0.0)),
    "Cytoplasm, as territories": cytoplasmic(lambda stage, levels: stage.territories(levels, 0.2)),
    "Whole cells": cytoplasmic(lambda stage, levels: stage.territories(levels, 1.0)),
}


def stages(scale):
    """Yield a title, a stage and its result: both real stacks, and a real table as an image."""
    step, real = round(1 / scale), aha()
    for title, stain, centres in ("aha-1", real.image, real.truth.centres), ("ada-2a", ada(), None):
        stain = block_reduce(stain, step, np.mean).round().astype(np.uint8)
        result = nn.annotate_image(stain)
        centres = result.nuclei.centres if centres is None else (centres + 0.5) * scale - 0.5
        yield title, Stage(stain, centres, scale), result
    worm = simulate_worm(5, nuclei=worms("dev")[5], scale=scale)
    yield "table", Stage(worm.image, worm.nuclei.centres, scale), nn.annotate_image(worm.image)


def images(title, stage, camera, seed=0):
    """Return the true levels of a case, and its images without and with the confound."""
    rng = np.random.default_rng([seed, zlib.crc32(title.encode())])
    case = CASES[title](stage, rng)
    bleed = np.float32(case.bleed) * stage.stain
    return case.levels, camera(case.clean, rng), camera(case.confounded, rng, bleed)


def measured(stage, result, image):
    """Return a reporter's intensities and what was found out about its channel."""
    specimen = nn.Specimen((stage.stain, image), ("DAPI", "GFP"), source=nn.Source(channel=0))
    nuclei, channels = measurement.measure_channels(result.nuclei, result.masks, specimen)
    return measurement.intensities_of(nuclei)["GFP"], channels["GFP"]


def true_levels(stage, result, levels):
    distances, rows = KDTree(stage.centres).query(result.nuclei.centres)
    return levels[rows] * (distances < WITHIN * stage.scale)


def score(stage, result, levels, clean, confounded):
    """Return F1 and the median level against that without the confound, or else the false cells."""
    (found, _), (plain, _) = (measured(stage, result, image) for image in (confounded, clean))
    is_on, called = true_levels(stage, result, levels) > 0, found.on == 1
    if not levels.any():
        return f"{called.sum()} false"
    hits = np.unique(KDTree(stage.centres).query(result.nuclei.centres[called & is_on])[1])
    f1 = 2 * len(hits) / (called.sum() + np.count_nonzero(levels))
    is_on &= plain.level > 0
    return f"{f1:.2f}, {np.nanmedian(found.level[is_on] / plain.level[is_on]):.0%}"


def table(scale, camera):
    scenes = list(stages(scale))

    def row(title):
        for _, stage, result in scenes:
            yield score(stage, result, *images(title, stage, getattr(stage, camera)))

    rows = ((title, *row(title)) for title in sample(list(CASES)))
    print_table(["F1, level", *(scene[0] for scene in scenes)], rows)


def sharp():
    table(1.0, "photographed")


def hazy():
    table(0.5, "hazy")


if __name__ == "__main__":
    run_parts(sharp, hazy)
