"""How often a comparison of groups finds what is there, and what is not.

Each condition has a pool of worms, which are named and measured from their images. An experiment
draws its two groups from the pools, so experiments share worms.
"""

import argparse
import tempfile
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from benchmarks import cohorts
from benchmarks.cohorts import NEURONS, SCALE, SOURCES, Animal, Optics, chosen, kept
from benchmarks.common import print_table
from nucleonym import Atlas, measurement
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.findings import compare
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.screens.cells import cell_table, write_cells
from nucleonym.batch.screens.evidence import evidence_of
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.gathering import gather
from nucleonym.batch.summary.observing import observe
from nucleonym.progress import ignore
from nucleonym.simulation.worm_optics import photograph, random_field

# The comparison was tuned on other cells, and on the animals with numbers under 50.
EXPRESSING, DOUBLED = chosen(80, 10), chosen(20, 11, NEURONS)
LOST = ("CANL", "CANR", *chosen(8, 12))
LEVELS = pd.Series(np.random.default_rng(3).uniform(30, 160, len(EXPRESSING)), EXPRESSING)
# Quantiles, so that no pool is brighter than another by chance.
GAINS = stats.lognorm(0.2).ppf((np.arange(10) * 3 % 10 + 0.5) / 10)


@dataclass(frozen=True)
class Reporter:
    """A nuclear reporter in 80 cells. Each worm's gain, and each cell's level, vary by 20%."""

    gain: float = 1.0
    off: tuple[str, ...] = ()
    mosaic: tuple[str, ...] = ()
    """Cells that are on in half of the worms, each in its own half."""
    linked: tuple[str, ...] = ()
    """Cells that are on in half of the worms, all in the same half."""
    shift: tuple[float, float, float] = (0, 0, 0)
    """In µm."""
    bleed: float = 0.0
    granules: float = 0.0
    glow: float = 0.0
    fading: float | None = None
    """The share that is left in the last slice, if it is not the stain's."""

    def image(self, body, number, rng):
        dark = [cell for cell in self.mosaic if rng.random() < 0.5] + [*self.linked] * (number % 2)
        levels = LEVELS.drop([*self.off, *dark]) * GAINS[number % len(GAINS)]
        levels = levels.reindex(body.names, fill_value=0) * rng.lognormal(0, 0.2, len(body.names))
        by_id = np.zeros(max(body.names.index.max(), body.masks.max()) + 1, "f4")
        by_id[body.names.index] = self.gain * levels
        light = by_id[body.masks]
        if self.glow or self.granules:
            is_body = ndimage.uniform_filter((body.masks > 0).astype("f4"), (9, 9, 25)) > 0.03
            is_granule = random_field(light.shape, np.full(3, 1.3), rng) > 2.2
            is_gut = np.abs(np.linspace(-1, 1, light.shape[2])) < 0.5
            light += is_body * (self.glow + self.granules * is_granule * is_gut * (body.masks == 0))
        if any(self.shift):
            light = ndimage.shift(light, np.divide(self.shift, cohorts.VOXEL), order=1)
        return photograph(light, SCALE, rng) + np.float32(self.bleed) * body.stain


@dataclass(frozen=True)
class Pool:
    """Worms of one kind. Pools that begin at the same number are of the same animals."""

    optics: Optics = field(default_factory=Optics)
    reporter: Reporter = field(default_factory=Reporter)
    lost: tuple[str, ...] = ()
    doubled: tuple[str, ...] = ()
    numbers: range = range(82, 92)


CONTROLS = Pool(numbers=range(50, 82))
UP, DOWN = (Optics(rolled=rolled, fading=0.4) for rolled in (False, True))
FEW, DIM = range(50, 60), Optics(exposure=0.5)
CONFOUNDS = {
    "Opposite sides, and light fades to 40%": (Pool(UP, numbers=FEW), Pool(DOWN)),
    "The same, and the reporter fades to 20%": (
        Pool(UP, Reporter(fading=0.2), numbers=FEW),
        Pool(DOWN, Reporter(fading=0.2)),
    ),
    "Half the exposure": (CONTROLS, Pool(DIM)),
    "8 bits against 12": (CONTROLS, Pool(Optics(exposure=16, ceiling=4095))),
    "A file for each group, one reporter 0.6 times as bright": (
        CONTROLS,
        Pool(reporter=Reporter(0.6)),
    ),
    "A day for each group, likewise": (CONTROLS, Pool(reporter=Reporter(0.6))),
    "Blurred by 0.5 µm along z": (CONTROLS, Pool(Optics(blur=2.0))),
    "Every third slice": (CONTROLS, Pool(Optics(z_step=3))),
    "Pixels binned by 2": (CONTROLS, Pool(Optics(binning=2))),
    "Noise, and an offset": (CONTROLS, Pool(Optics(noise=15))),
    "Light falls to 40% along the field": (CONTROLS, Pool(Optics(shading=0.4))),
    "Front halves": (CONTROLS, Pool(Optics(part=0.5))),
    "Reporter shifted by 0.7 µm in z": (CONTROLS, Pool(reporter=Reporter(shift=(0.7, 0, 0)))),
    "Reporter shifted by 1.4 µm in x": (CONTROLS, Pool(reporter=Reporter(shift=(0, 0, 1.4)))),
    "20% of the stain bleeds through": (CONTROLS, Pool(reporter=Reporter(bleed=0.2))),
    "Gut granules": (CONTROLS, Pool(reporter=Reporter(granules=200))),
    "An even glow": (CONTROLS, Pool(reporter=Reporter(glow=40))),
}
NULLS = {
    "3 against 3, with 8 mosaic cells": (Reporter(mosaic=EXPRESSING[:8]), (3, 3)),
    "The same, with all 8 on or off together": (Reporter(linked=EXPRESSING[:8]), (3, 3)),
    "3 against 9": (Reporter(), (9, 3)),
    "6 against 6": (Reporter(), (6, 6)),
}


@dataclass(frozen=True)
class Bench:
    """Experiments on one source of worms. Names and levels are kept in the folder."""

    source: str
    folder: Path

    def worm(self, pool, number):
        """Return the worm as the summary knows it, or None if it was refused."""
        animal = Animal(self.source, number, pool.optics, pool.lost, pool.doubled)
        name = f"{zlib.crc32(repr((animal, pool.reporter)).encode()):08x}"

        def measured():
            body, result = cohorts.named(animal, self.folder)
            if result is None:
                return None
            image = pool.reporter.image(body, number, np.random.default_rng(int(name, 16)))
            specimen = animal.specimen(body, image, fading=pool.reporter.fading)
            found = measurement.measure_channels(result.nuclei, result.masks, specimen)
            result = replace(result, **found._asdict())
            worm = Worm(name=name, specimen=name, input=Path(name), **evidence_of(result))
            write_cells(cell_table(result), name, self.folder / worm.cells_file)
            return worm

        (self.folder / ".batch").mkdir(parents=True, exist_ok=True)
        return kept(self.folder / ".batch", name, measured)

    @cache  # noqa: B019
    def worms(self, pool):
        return list(filter(None, (self.worm(pool, number) for number in pool.numbers)))

    def draw(self, pool, count, rng):
        return [self.worms(pool)[n] for n in rng.permutation(len(self.worms(pool)))[:count]]

    def compared(self, controls, others, shared=None, without=()):
        """`shared` is "file" or "day" if each group has its own. Some cells may be left out."""
        worms = [*controls, *others]
        gathered = gather(self.folder, worms, CellLabels(), ignore)
        for kind in ("missing", "confidence"):
            gathered.cells[kind].loc[gathered.cells[kind].index.isin(without)] = np.nan
        groups = ["control"] * len(controls) + ["other"] * len(others)
        names = [worm.name for worm in worms]
        about = {"group": groups, "day": "", "file": names} | ({shared: groups} if shared else {})
        design = Design.of("other", "control", pd.DataFrame(about, names))
        return compare(observe(gathered, worms, Atlas.builtin()), design)

    def experiments(self, control, other, count, sizes=(6, 6), **options):
        for rng in map(np.random.default_rng, range(count)):
            if control == other:
                drawn = self.draw(control, sum(sizes), rng)
                yield self.compared(drawn[: sizes[0]], drawn[sizes[0] :])
            else:
                groups = self.draw(control, sizes[0], rng), self.draw(other, sizes[1], rng)
                yield self.compared(*groups, **options)


def findings(comparison):
    return pd.concat([comparison.cells, comparison.tissues]).query("differs")


def with_a_finding(comparisons):
    return sum(len(findings(each)) > 0 for each in comparisons)


def confounds(bench):
    for title, pools in CONFOUNDS.items():
        shared = next((kind for kind in ("file", "day") if title.startswith(f"A {kind}")), None)
        yield title, with_a_finding(bench.experiments(*pools, 20, shared=shared))


def nulls(bench):
    for title, (reporter, sizes) in NULLS.items():
        pool = replace(CONTROLS, reporter=reporter)
        yield title, f"{with_a_finding(bench.experiments(pool, pool, 200, sizes)) / 200:.1%}"


def levels(bench):
    off = EXPRESSING[:15]
    for title, pool, cells, changes in (
        ("All 80 cells halved", Pool(reporter=Reporter(0.5)), EXPRESSING, ["lower"]),
        ("15 off, in stacks half as bright", Pool(DIM, Reporter(off=off)), off, ["switched off"]),
        (
            "A threefold rise, which saturates",
            Pool(reporter=Reporter(3)),
            EXPRESSING,
            ["higher", "saturated"],
        ),
    ):
        rows = [each.cells for each in bench.experiments(CONTROLS, pool, 10)]
        found = [(own["cell"].isin(cells) & own["change"].isin(changes)).sum() for own in rows]
        false = [(~own["cell"].isin(cells) & own["differs"]).sum() for own in rows]
        yield title, f"{np.mean(found):.1f} ({np.mean(false):.1f})"


def cells(bench):
    """Ten cells are lost from each mutant. Each draw looks for one, and leaves out the others."""
    mutants = Pool(lost=LOST)
    for lacking, size in ((5, 5), (8, 20)):
        found = 0
        for number, cell in enumerate(LOST):
            rng = np.random.default_rng(number)
            whole = bench.draw(CONTROLS, 2 * size - lacking, rng)
            others = bench.draw(mutants, lacking, rng) + whole[size:]
            rows = findings(bench.compared(whole[:size], others, without=set(LOST) - {cell}))
            found += (rows["cell"].eq(cell) & rows["change"].eq("lost")).any()
        yield f"A cell lost in {lacking} of {size}", found
    extra = bench.experiments(CONTROLS, Pool(doubled=DOUBLED), 10)
    yield "20 extra nuclei", sum(findings(c)["change"].eq("extra nuclei").any() for c in extra)


SECTIONS = {
    confounds: "Of 20 experiments, with a false finding",
    nulls: "Of 200 experiments with equal groups, with a finding",
    levels: "Cells found (and false ones), in the mean of 10 experiments",
    cells: "Of 10 experiments, with the finding",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[each.__name__ for each in SECTIONS])
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep names and levels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        benches = [Bench(source, options.keep or Path(temporary)) for source in options.sources]
        for section, title in SECTIONS.items():
            if section.__name__ in options.sections:
                rows = zip(*map(section, benches), strict=True)
                table = ([row[0][0], *(value for _, value in row)] for row in rows)
                print_table([title, *options.sources], table)


if __name__ == "__main__":
    main()
