"""The tests of a comparison, each against scipy's own or against a textbook's formula."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nucleonym.batch.comparison import statistics
from nucleonym.batch.comparison.design import Design


def design(groups, days=""):
    worms = pd.DataFrame(
        {"group": list(groups), "day": list(days) or "", "file": range(len(groups))}
    )
    return Design.of("m", "c", worms)


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(30, 12)) * rng.uniform(0.5, 3, 12) + np.arange(12) / 4)


def test_one_block_gives_welchs_test(values):
    values.iloc[::3, 1] = np.nan
    result = statistics.contrast(values, design("cccccccccmmm"))
    welch = stats.ttest_ind(
        values.iloc[:, 9:], values.iloc[:, :9], axis=1, equal_var=False, nan_policy="omit"
    )
    assert result.p_values() == pytest.approx(welch.pvalue)
    assert np.array(result.interval()) == pytest.approx(np.array(welch.confidence_interval()))


def test_a_tolerance_gives_the_chance_of_so_large_a_difference_at_its_edge(values):
    result = statistics.contrast(values, design("ccccccmmmmmm"))
    at_edge = stats.t(result.freedom, loc=0.5, scale=result.error)
    size = np.abs(result.difference)
    assert result.p_values(0.5) == pytest.approx(at_edge.sf(size) + at_edge.cdf(-size))


def test_blocks_give_the_difference_of_least_squares(values):
    groups, days = "ccccmmcmmmcm", "111111222233"
    columns = pd.get_dummies(list(days)).assign(mutant=np.array(list(groups)) == "m")
    slopes = np.linalg.lstsq(columns.to_numpy(float), values.T)[0]
    assert statistics.contrast(values, design(groups, days)).difference == pytest.approx(slopes[-1])


def test_pairs_give_the_paired_test(values):
    result = statistics.contrast(values, design("cm" * 6, "112233445566"))
    paired = stats.ttest_rel(values.iloc[:, 1::2], values.iloc[:, ::2], axis=1)
    assert result.p_values() == pytest.approx(paired.pvalue)


@pytest.mark.filterwarnings("ignore:Precision loss")  # scipy's, on a group of equal values
@pytest.mark.parametrize("groups", ["ccccmmmm", "cccccmmm"])
def test_relabelling_is_the_exact_permutation_test_even_with_ties(values, groups):
    values, layout = values.iloc[:5, :8].round(), design(groups)
    contrasts = statistics.relabelled_contrasts(values, layout, statistics.Prior())
    exact = stats.permutation_test(
        [values[worms].to_numpy() for worms in layout.pair],
        lambda *pair, axis: -stats.ttest_ind(*pair, axis=axis, equal_var=False).pvalue.round(9),
        alternative="greater",
        axis=1,
    )
    assert statistics.relabelling_p_values(contrasts.p_values()) == pytest.approx(exact.pvalue)


def test_worms_are_relabelled_only_within_their_day():
    labellings = design("cccmmmccmm", "1111112222").labellings
    assert len(labellings) == 20 * 6 / 2
    assert set(labellings[:, :6].sum(axis=1)) == {3}


def test_the_rate_is_benjamini_and_hochbergs_unless_relabelling_gives_more():
    p_values = np.random.default_rng(0).uniform(size=40) ** 4
    quiet, noisy = (np.vstack([p_values, *[other] * 99]) for other in (np.ones(40), p_values))
    expected = stats.false_discovery_control(p_values)
    rates = statistics.false_discovery_rates(p_values, quiet, share=1)
    assert rates == pytest.approx(expected)
    assert statistics.false_discovery_rates(p_values, noisy, share=1) == pytest.approx(1)
