import numpy as np
import pandas as pd

from nucleonym.batch.summary.comparison import PRESENCE, compare_groups
from nucleonym.batch.summary.observations import Observations


def cohort(seed, worms=6):
    """80 of 558 cells are on; exposure varies by 20%, and one name in 50 is wrong."""
    rng = np.random.default_rng(seed)
    own = np.r_[rng.uniform(40, 200, 80), np.zeros(478)][:, None]
    shape = (558, 2 * worms)
    levels = own * rng.normal(1, 0.2, shape[1]) * rng.lognormal(0, 0.2, shape)
    wrong = rng.random(shape) < 0.02
    levels = np.where(wrong, rng.permuted(levels, axis=0), levels) + rng.normal(0, 2, shape)
    return levels, np.where(wrong, rng.uniform(0.3, 1, shape), 0.99)


def compared(levels, confidence, rivals=None):
    levels = pd.DataFrame(levels).where(np.isfinite(confidence))
    on = (levels > 10).astype(float).where(levels.notna())
    missing = pd.DataFrame(np.isnan(confidence).astype(float))
    channels = {"GFP": levels}, {"GFP": on}
    observed = Observations(pd.DataFrame(confidence), missing, *channels, rivals or {})
    groups = pd.Series(np.repeat(["wild type", "mutant"], levels.shape[1] // 2))
    return compare_groups(observed, groups, "wild type")


def test_cells_that_are_switched_off_are_found():
    levels, confidence = cohort(0)
    levels[:15, 6:] = np.random.default_rng(0).normal(0, 2, (15, 6))
    found = compared(levels, confidence).query("differs")
    assert found["cell"].tolist() == list(range(15))
    assert set(found["change"]) == {"switched off"}
    assert (found["interval_high"] < 0).all()


def test_equal_groups_seldom_differ():
    assert sum(compared(*cohort(seed))["differs"].any() for seed in range(25)) <= 1


def test_a_change_in_every_cell_is_not_taken_for_exposure():
    levels, confidence = cohort(1)
    levels[:80, 6:] /= 3
    assert compared(levels, confidence)["differs"].sum() >= 70


def test_ablated_cells_are_lost_and_not_switched_off():
    levels, confidence = cohort(2)
    confidence[:3, 6:] = np.nan
    confidence[2, 6], levels[2, 6] = 0.7, 0
    found = compared(levels, confidence).query("differs")
    assert found[["cell", "channel", "change"]].to_numpy().tolist() == [
        [cell, PRESENCE, "lost"] for cell in range(3)
    ]


def test_doubtful_names_make_no_difference():
    levels, confidence = cohort(3)
    levels[[0, 100], 6:], confidence[[0, 100], 6:] = levels[[100, 0], 6:], 0.65
    confidence[[0, 100], :6] = 0.65
    table = compared(levels, confidence, {0: {100}, 100: {0}})
    assert not table["differs"].any()
    assert table["change"][0] == "name too doubtful"


def test_doubt_among_dark_cells_hides_no_difference():
    levels, confidence = cohort(3)
    levels[0, 6:], confidence[[0, 100]] = 0, 0.65
    found = compared(levels, confidence, {0: {100}, 100: {0}}).query("differs")
    assert found["cell"].tolist() == [0]


def test_a_lost_cell_whose_name_goes_to_scraps_is_not_called_off():
    levels, confidence = cohort(5)
    levels[:2, 6:] = 0
    confidence[:2, 6:] = [[np.nan] * 4 + [0.5, 0.7], [np.nan] * 2 + [0.6, 0.7, 0.8, 0.7]]
    found = compared(levels, confidence).query("differs")
    assert found[["cell", "change"]].to_numpy().tolist() == [[0, "lost"]]


def test_cells_that_are_missing_now_and_then_are_not_lost_in_large_groups():
    levels, confidence = cohort(6, worms=200)
    confidence[:2, 200:] *= 0.9
    confidence[0, 200:220] = confidence[1, 200:280] = np.nan
    assert compared(levels, confidence).query("differs")["cell"].tolist() == [1]


def test_one_nucleus_under_two_names_is_neither_lost_nor_gained():
    levels, confidence = cohort(7)
    confidence[100:102] = 0.7
    confidence[100, :6] = confidence[101, 6:] = np.nan
    assert compared(levels, confidence)["differs"].sum() == 2
    assert not compared(levels, confidence, {100: {101}, 101: {100}})["differs"].any()


def test_two_worms_give_a_statement_and_no_p_value():
    table = compared(*cohort(4, worms=2))
    assert set(table["change"]) == {"too few worms"}
    assert table["p_value"].isna().all()
