"""Groups of made-up levels, whose truth is known. The control's worms come first."""

import numpy as np
import pandas as pd
import pytest

from nucleonym import Atlas
from nucleonym.batch.comparison import wording
from nucleonym.batch.comparison.design import Design
from nucleonym.batch.comparison.findings import compare
from nucleonym.batch.comparison.observations import Observations, Reporter, Stain
from nucleonym.batch.summary.observing import places_in

ALONG, CLEARANCE, NEIGHBOURS = (
    each.sample(frac=1, random_state=0) for each in places_in(Atlas.builtin())
)  # Shuffled, so that the first cells lie all over the body.
CELLS = ALONG.index
SIDES = np.random.default_rng(0).normal(size=(len(CELLS), 1))


class Cohort:
    """The first 80 cells are on. Worms vary by 20%, and one name in 50 is wrong."""

    def __init__(self, seed, controls=6, mutants=6):
        self.rng = rng = np.random.default_rng(seed)
        shape = (len(CELLS), controls + mutants)
        self.mutants = np.s_[controls:]
        own = np.r_[rng.uniform(40, 200, 80), np.zeros(len(CELLS) - 80)][:, None]
        level = own * rng.lognormal(0, 0.2, shape[1]) * rng.lognormal(0, 0.2, shape)
        wrong = rng.random(shape) < 0.02
        self.level = np.where(wrong, rng.permuted(level, axis=0), level)
        self.confidence = np.where(wrong, rng.uniform(0.3, 1, shape), 0.99)
        self.stain = 100 * rng.lognormal(0, 0.1, shape[1]) * rng.lognormal(0, 0.1, shape)
        self.contrast = np.full(shape, 0.6) * rng.lognormal(0, 0.01, shape[1])
        self.depth = SIDES * rng.choice([-1, 1], shape[1])
        self.gain, self.stray = np.ones(shape), np.zeros(shape)
        self.sampling = np.full((2, shape[1]), 0.3)
        self.unnamed = rng.poisson(0.005, shape).astype(float)
        self.in_view, self.ceiling, self.rivals = np.ones(shape, bool), np.inf, {}
        groups = ["wt"] * controls + ["mutant"] * mutants
        self.worms = pd.DataFrame({"group": groups, "day": "", "file": range(shape[1])})

    def compared(self):
        is_named = np.isfinite(self.confidence) & self.in_view

        def table(values, known=is_named):
            return pd.DataFrame(np.where(known, values, np.nan), CELLS)

        level = np.minimum(self.level + self.rng.normal(0, 2, self.level.shape), self.ceiling)
        reporter = Reporter(*map(table, (level, level > 10, level == self.ceiling, self.stray)))
        observed = Observations(
            confidence=table(self.confidence),
            support=table(is_named, self.in_view),
            missing=table(~is_named, self.in_view),
            unnamed=pd.DataFrame(self.unnamed, CELLS),
            depth=table(self.depth),
            stain=Stain(*map(table, (self.stain, self.gain, self.contrast, 0.1))),
            reporters={"GFP": reporter},
            along=ALONG,
            clearance=CLEARANCE,
            neighbours=NEIGHBOURS,
            sampling=pd.DataFrame(self.sampling),
            rivals={CELLS[cell]: {CELLS[rival]} for cell, rival in self.rivals.items()},
        )
        return compare(observed, Design.of("mutant", "wt", self.worms))

    def found(self):
        """What differs, by the number of each cell."""
        rows = self.compared().cells.query("differs")
        return dict(zip(CELLS.get_indexer(rows["cell"]).tolist(), rows["change"], strict=True))


def withheld(cohort):
    """The commonest reason for which expressing cells are withheld, and the report's caveats."""
    comparison = cohort.compared()
    assert not comparison.cells["differs"].any()
    assert not comparison.tissues["differs"].any()
    reasons = comparison.cells["change"][:80]
    return reasons[reasons != "no clear change"].mode()[0], " ".join(wording.caveats(comparison))


def test_cells_that_are_switched_off_are_found():
    cohort = Cohort(0)
    cohort.level[:15, 6:] = 0
    found = cohort.compared().cells.query("differs")
    assert list(found["cell"]) == list(CELLS[:15])
    assert set(found["change"]) == {"switched off"}
    assert (found["interval_high"] < 0).all()


@pytest.mark.parametrize(("sizes", "mosaic"), [((6, 6), 0), ((9, 3), 0), ((3, 3), 8)])
def test_equal_groups_seldom_differ(sizes, mosaic):
    calls = 0
    for seed in range(12):
        cohort = Cohort(seed, *sizes)
        cohort.level[:mosaic] *= cohort.rng.random((mosaic, sum(sizes))) < 0.5
        comparison = cohort.compared()
        calls += comparison.cells["differs"].any() or comparison.tissues["differs"].any()
    assert calls <= 1


def test_a_change_in_every_cell_is_found():
    cohort = Cohort(1)
    cohort.level[:, 6:] /= 3
    assert len(cohort.found()) >= 70


def test_a_change_that_the_stain_shares_is_put_down_to_exposure():
    cohort = Cohort(1)
    cohort.level[:, 6:] /= 2
    cohort.stain[:, 6:] /= 2
    reason, caveats = withheld(cohort)
    assert reason == "exposure"
    assert "The stain differs too" in caveats
    cohort.level[:15, 6:] = 0
    assert cohort.found() == dict.fromkeys(range(15), "switched off")


def test_a_weaker_stain_alone_makes_no_finding():
    cohort = Cohort(2)
    cohort.stain[:, 6:] /= 3
    assert not cohort.found()


@pytest.mark.parametrize("reporter_fading", [0.2, 0.4, 0.6])
def test_groups_that_lie_on_opposite_sides_do_not_differ(reporter_fading):
    """The reporter need not fade as the stain does."""
    cohort = Cohort(3)
    cohort.depth = SIDES * np.repeat([1, -1], 6)
    cohort.gain = np.exp(0.4 * cohort.depth)
    cohort.stain /= cohort.gain
    cohort.level *= np.exp(-reporter_fading * cohort.depth)
    assert withheld(cohort)[0] == "depth"


def test_one_file_for_each_group_cannot_show_a_change_in_every_cell():
    cohort = Cohort(4)
    cohort.worms["file"] = cohort.worms["group"]
    cohort.level[:, 6:] *= 0.4
    reason, caveats = withheld(cohort)
    assert reason == "file"
    assert "is in one file" in caveats
    cohort.level[:5, 6:] = 0
    assert cohort.found() == dict.fromkeys(range(5), "switched off")


def test_days_are_blocks():
    cohort = Cohort(5, 10, 10)
    is_second_day = np.isin(np.arange(20), [8, 9, *range(12, 20)])
    cohort.worms["day"] = np.where(is_second_day, "2", "1")
    cohort.level[:, is_second_day] *= 8
    assert withheld(cohort)[0] == "day"
    cohort.level[:20, 10:] /= 4
    found = cohort.found()
    assert set(found) <= set(range(20))
    assert len(found) >= 17


def test_groups_of_different_days_cannot_be_told_from_the_day():
    cohort = Cohort(5)
    cohort.worms["day"] = cohort.worms["group"]
    cohort.level[:, 6:] *= 3
    reason, caveats = withheld(cohort)
    assert reason == "day"
    assert "Image both groups on each day" in caveats


def test_many_days_that_the_groups_do_not_share_are_replicates():
    cohort = Cohort(5)
    cohort.worms["day"] = np.arange(12) // 2
    cohort.level[:15, 6:] = 0
    assert list(cohort.found().values()) == ["switched off"] * 15

    cohort = Cohort(5, 24, 24)
    cohort.worms["day"] = np.arange(48) // 8
    cohort.level *= np.repeat([0.5, 1, 2, 1, 2, 4], 8)
    assert withheld(cohort)[0] == "day"


def test_a_saturated_level_has_no_interval_and_shows_only_a_rise():
    cohort = Cohort(6)
    cohort.level[0], cohort.level[1], cohort.ceiling = 240, 40, 255
    cohort.level[:2, 6:] *= 10
    rows = cohort.compared().cells[:2]
    assert list(rows["change"]) == ["saturated", "higher"]
    assert rows[["interval_low", "interval_high"]].isna().all(axis=None)


def test_light_that_may_be_left_of_stray_light_is_no_finding():
    cohort = Cohort(7)
    cohort.stray[:, 6:] = 60
    cohort.level[:, 6:] += 15
    comparison = cohort.compared()
    assert not comparison.cells["differs"].any()
    assert (comparison.cells["change"] == "stray light").sum() > 400


def test_a_level_that_may_all_be_stray_light_cannot_be_switched_off():
    cohort = Cohort(7)
    cohort.level[100, :6] = 30
    assert cohort.found() == {100: "switched off"}
    cohort.stray[100] = 40
    assert cohort.found() == {}


def test_only_cells_in_view_in_both_groups_are_pooled():
    cohort = Cohort(8)
    cohort.level[ALONG > 0.5] *= 10
    cohort.in_view[ALONG > 0.5, 6:] = False
    assert withheld(cohort)[0] == "out of view"


@pytest.mark.parametrize(("worms", "lost_in"), [(5, 5), (20, 8), (21, 8)])
def test_a_lost_cell_is_found_and_is_not_switched_off(worms, lost_in):
    cohort = Cohort(2, worms, worms)
    cohort.confidence[:2, -lost_in:] = np.nan
    assert cohort.found() == {0: "lost", 1: "lost"}


def test_crowded_cells_that_blurrier_images_lack_are_not_lost():
    cohort = Cohort(9)
    crowded, roomy = np.argsort(CLEARANCE.to_numpy())[:30], CLEARANCE.argmax()
    cohort.contrast[:, 6:] *= 0.8
    cohort.confidence[[*crowded, roomy], 6:] = np.nan
    assert cohort.found() == {roomy: "lost"}
    assert "mutant are blurrier" in " ".join(wording.caveats(cohort.compared()))


@pytest.mark.parametrize(("table", "rows"), [("sampling", 0), ("sampling", 1), ("stain", np.s_[:])])
def test_a_crowded_cell_is_not_lost_if_voxels_or_exposure_differ(table, rows):
    cohort, crowded = Cohort(9), CLEARANCE.argmin()
    cohort.confidence[crowded, 6:] = np.nan
    assert cohort.found() == {crowded: "lost"}
    getattr(cohort, table)[rows, 6:] *= 2
    assert cohort.found() == {}


def test_cells_that_blur_explains_do_not_help_a_weak_loss_to_pass():
    cohort = Cohort(9)
    crowded, roomy = np.argsort(CLEARANCE.to_numpy())[:30], CLEARANCE.argmax()
    cohort.contrast[:, 6:] *= 0.8
    cohort.contrast[roomy] *= 1.2
    cohort.confidence[crowded, 6:] = cohort.confidence[roomy, 9:] = np.nan
    assert cohort.found() == {}


def test_a_faint_cell_that_blurrier_images_lack_is_not_lost():
    cohort, roomy = Cohort(9), CLEARANCE.argmax()
    cohort.contrast[roomy] /= 2
    cohort.confidence[roomy, 6:] = np.nan
    assert cohort.found() == {roomy: "lost"}
    cohort.contrast[:, 6:] *= 0.8
    assert cohort.found() == {}


def test_light_that_blur_brings_from_a_neighbour_switches_nothing_on():
    cohort = Cohort(9)
    beside = CELLS.get_loc(NEIGHBOURS.iloc[100, 0])
    cohort.level[beside], cohort.level[100, 6:] = 200, 25
    assert cohort.found() == {100: "switched on"}
    cohort.contrast[:, 6:] *= 0.8
    assert cohort.found() == {}


def test_extra_nuclei_are_a_finding_with_their_places():
    cohort = Cohort(10)
    beside = np.flatnonzero(ALONG.between(0.51, 0.59))[:4]
    cohort.unnamed[beside, 6:] += 5
    comparison = cohort.compared()
    rows = comparison.cells.query("differs")
    assert list(rows["cell"]) == ["whole body", "50 to 60% of the length"]
    assert set(rows["change"]) == {"extra nuclei"}
    assert set(rows["near"].iloc[1].split(", ")) >= set(CELLS[beside])
    assert "extra nuclei in each worm" in wording.headline(comparison)


def test_doubtful_names_make_no_difference():
    cohort = Cohort(3)
    cohort.level[[0, 100], 6:] = cohort.level[[100, 0], 6:]
    cohort.confidence[[0, 100]], cohort.rivals = 0.65, {0: 100, 100: 0}
    table = cohort.compared().cells
    assert not table["differs"].any()
    assert table["change"][0] == "name too doubtful"


def test_doubt_among_dark_cells_hides_no_difference():
    cohort = Cohort(3)
    cohort.level[0, 6:], cohort.confidence[[0, 100]], cohort.rivals = 0, 0.65, {0: 100, 100: 0}
    assert cohort.found() == {0: "switched off"}


def test_a_lost_cell_whose_name_goes_to_scraps_is_not_called_off():
    cohort = Cohort(5)
    cohort.level[:2, 6:] = 0
    cohort.confidence[:2, 6:] = [[np.nan] * 5 + [0.7], [np.nan] * 2 + [0.6, 0.7, 0.8, 0.7]]
    assert cohort.found() == {0: "lost"}


def test_cells_that_are_missing_now_and_then_are_not_lost_in_large_groups():
    cohort = Cohort(6, 200, 200)
    cohort.confidence[0, 200:220] = cohort.confidence[1, 200:280] = np.nan
    assert cohort.found() == {1: "lost"}


def test_one_nucleus_under_two_names_is_neither_lost_nor_gained():
    cohort = Cohort(7)
    cohort.confidence[100:102] = 0.7
    cohort.confidence[100, :6] = cohort.confidence[101, 6:] = np.nan
    assert cohort.found() == {100: "gained", 101: "lost"}
    cohort.rivals = {100: 101, 101: 100}
    assert not cohort.found()


def test_two_worms_give_a_statement_and_no_p_value():
    comparison = Cohort(4, 2, 2).compared()
    assert set(comparison.cells["change"]) == {"too few worms"}
    assert comparison.cells["p_value"].isna().all()
    assert "too few worms to test" in wording.headline(comparison)


def embryos(seed, later, spread=30):
    """Ten and ten embryos, in which every level doubles in 20 minutes."""
    cohort = Cohort(seed, 10, 10)
    minutes = 100 + cohort.rng.uniform(0, spread, 20) + np.repeat([0, later], 10)
    cohort.level *= 2 ** ((minutes - 100) / 20)
    cohort.worms["minutes"] = minutes + cohort.rng.normal(0, 1.5, 20)
    return cohort


@pytest.mark.parametrize(("later", "spread"), [(22, 30), (25, 2)])
def test_levels_that_follow_the_stage_are_no_finding(later, spread):
    reason, caveats = withheld(embryos(0, later, spread))
    assert reason == "stage"
    assert "a difference of stage could explain" in caveats


def test_cells_that_only_older_embryos_miss_or_have_are_no_finding():
    cohort = embryos(0, 25, 2)
    cohort.confidence[np.argsort(-CLEARANCE.to_numpy())[:5], 10:] = np.nan
    cohort.in_view[400:, :10] = False
    cohort.unnamed[100:110, 10:] += 1
    rows = cohort.compared().cells
    assert not rows["differs"].any()
    assert set(rows["change"][rows["cell"].isin(CELLS[400:])]) == {"not at this stage"}


def test_a_change_among_embryos_of_the_same_stages_is_found():
    cohort = embryos(0, 8)
    cohort.level[:15, 10:] = 0
    assert cohort.found() == dict.fromkeys(range(15), "switched off")
