import numpy as np
import pytest

import nucleonym as nn

RNG = np.random.default_rng(0)
BODY, COLOURS = RNG.uniform(-1, 1, (70, 3)) * [15, 20, 45], RNG.random((3, 70))
NAMES = np.array([f"N{number:02}" for number in range(70)], object)


def specimen(seed, scatter):
    rng = np.random.default_rng(seed)
    colours = zip(("red", "green", "blue"), COLOURS + rng.normal(0, 0.1, (3, 70)), strict=True)
    return nn.Nuclei.at(BODY + rng.normal(0, scatter, (70, 3)), names=NAMES, features=dict(colours))


@pytest.fixture(scope="module")
def untidy():
    return nn.Atlas.train([specimen(seed, 4) for seed in range(9)])


def test_cross_validation_foretells_the_accuracy_and_colours_raise_it(untidy):
    expected = untidy.calibration
    assert expected.with_features.accuracy > expected.by_position.accuracy + 0.1
    new = [specimen(seed, 4) for seed in (20, 21)]
    right = [nn.annotate_points(nuclei, untidy).nuclei.names == NAMES for nuclei in new]
    assert np.mean(right) == pytest.approx(expected.with_features.accuracy, abs=0.08)


def test_the_atlas_of_a_tidy_animal_doubts_an_untidy_one_and_refuses_a_stranger(untidy):
    tidy = nn.Atlas.train([specimen(seed, 0.4) for seed in range(9)])
    assert tidy.calibration.with_features.evidence > 2 * untidy.calibration.with_features.evidence
    result = nn.annotate_points(specimen(21, 4), tidy)
    assert result.confidence.mean() < 0.5 < np.mean(result.nuclei.names == NAMES)
    elsewhere = np.random.default_rng(1).uniform(-1, 1, BODY.shape) * [15, 20, 45]
    with pytest.raises(nn.PoorFitError):
        nn.annotate_points(specimen(21, 4).replace(centres=elsewhere), tidy)


def test_the_calibration_is_saved(untidy, tmp_path):
    untidy.save(tmp_path / "a.atlas")
    assert nn.Atlas.load(tmp_path / "a.atlas").calibration == untidy.calibration
