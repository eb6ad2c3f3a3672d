"""Features, presence and symmetry: what an atlas learns beside positions."""

import io
import json

import numpy as np
import pytest

import nucleonym as nn
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.atlas.model import builtin_path
from nucleonym.nuclei import COLOURS

VERSION_1 = ("format", "version", "names", "info")
RNG = np.random.default_rng(0)
LEFT = RNG.uniform([-20, 4, -60], [20, 25, 60], (30, 3))
BODY = np.vstack([LEFT, LEFT * [1, -1, 1]])
BODY[0] += [0, 0, 6]  # the one real asymmetry
NAMES = np.array([f"N{number:02}{side}" for side in "LR" for number in range(30)], object)
TRUE_COLOURS = np.tile(RNG.random((30, 3)), (2, 1))
TRUE_COLOURS[[1, 31]] = [[0.95, 0.05, 0.5], [0.05, 0.95, 0.5]]  # the one pair that differs


def specimen(seed):
    """Each with a gain, an offset and a gamma of its own."""
    rng = np.random.default_rng(seed)
    colours = (TRUE_COLOURS + rng.normal(0, 0.04, (60, 3))).clip(0) ** rng.uniform(0.5, 2, 3)
    colours = colours * rng.uniform(10, 1000, 3) + rng.uniform(0, 100, 3)
    features = dict(zip(COLOURS, colours.T, strict=True)) | {"order": np.arange(60)}
    return nn.Nuclei.at(BODY + rng.normal(0, 0.7, (60, 3)), names=NAMES, features=features)


@pytest.fixture(scope="module")
def atlas():
    return nn.Atlas.train([specimen(seed) for seed in range(12)])


def test_colours_tell_the_names_of_a_new_specimen_whatever_its_gain(atlas):
    odds = atlas.features.log_odds(to_ranks(feature_values(specimen(99), COLOURS)))
    classes = [atlas.names[best][:3] for best in odds.argmax(axis=0)]
    assert np.mean(classes == np.array([name[:3] for name in NAMES])) > 0.8


def test_a_trend_across_the_body_is_found_despite_wrong_names(atlas):
    ranks = to_ranks(feature_values(specimen(99), COLOURS))
    trend = np.outer(BODY[:, 0] / BODY[:, 0].std(), [0.1, 0, -0.05])
    matches = np.array([list(NAMES).index(name) for name in atlas.names])
    matches[:6] = matches[:6][::-1]
    found = atlas.features.shading(ranks + trend, BODY, matches)
    assert np.abs(found - trend).mean() < np.abs(trend).mean() / 2
    assert not atlas.features.shading(ranks + trend, BODY, np.full(60, -1)).any()


def test_sides_share_their_colours_unless_they_differ(atlas):
    def colours(cell):
        return [atlas.colours[atlas.index(cell + side)] for side in "LR"]

    np.testing.assert_allclose(*colours("N05"))
    left, right = colours("N01")
    assert left[0] > 0.8 > 0.2 > right[0]


def test_only_colours_are_learned_unasked(atlas):
    some = [specimen(seed) for seed in range(3)]
    assert atlas.features.names == COLOURS
    assert nn.Atlas.train(some, features=[]).features is None
    by_order = nn.Atlas.train(some, features=["Order"])
    assert (by_order.features.names, by_order.colours) == (("Order",), None)
    with pytest.raises(nn.InputError, match="To learn 'GFP'"):
        nn.Atlas.train(some, features=["GFP"])


def test_unknown_and_constant_features_say_nothing(atlas):
    values = feature_values(specimen(99), COLOURS)
    values[0], values[:, 2] = np.nan, 7
    odds = atlas.features.log_odds(to_ranks(values))
    np.testing.assert_allclose(odds[:, 0], 0, atol=1e-12)
    values[:, 2] = np.nan
    np.testing.assert_array_equal(odds, atlas.features.log_odds(to_ranks(values)))


def test_chance_asymmetry_is_dropped_and_real_asymmetry_kept(atlas):
    left, right = (atlas.mean[[atlas.index(n) for n in names]] for names in NAMES.reshape(2, -1))
    gaps = np.abs(left - right)[:, 2]
    assert gaps[0] == pytest.approx(6, abs=1)
    assert np.median(gaps) < 0.1  # the means of 12 specimens differ by 0.2


def test_an_unnamed_nucleus_is_not_an_absent_one():
    rng = np.random.default_rng(0)
    halves = [(specimen(seed), rng.random(60) < 0.5) for seed in range(10)]
    unnamed = nn.Atlas.train([s.replace(names=np.where(keep, NAMES, "")) for s, keep in halves])
    dropped = nn.Atlas.train([s.take(keep) for s, keep in halves])
    assert unnamed.presence.mean() > 0.95
    assert dropped.presence.mean() == pytest.approx(0.5, abs=0.05)
    assert (unnamed.census.fewest, dropped.census.nameless) == (60, 0)


def test_nuclei_that_never_have_a_name_are_counted():
    names = np.where(np.arange(60) % 30 < 20, NAMES, "")
    learned = nn.Atlas.train([specimen(seed).replace(names=names) for seed in range(3)])
    assert (learned.census.nameless, learned.presence.min()) == (20, 1)


def test_features_are_saved(atlas, tmp_path):
    atlas.save(tmp_path / "a.atlas")
    loaded = nn.Atlas.load(tmp_path / "a.atlas")
    assert (loaded.features.names, loaded.census) == (COLOURS, atlas.census)
    np.testing.assert_array_equal(loaded.features.covariances, atlas.features.covariances)


def test_a_file_of_version_1_opens_and_gets_its_body_and_a_calibration(atlas):
    whole, old, again = io.BytesIO(), io.BytesIO(), io.BytesIO()
    atlas.write(whole)
    with np.load(io.BytesIO(whole.getvalue())) as arrays:
        kept = {name: arrays[name] for name in arrays if not name.startswith("feature_")}
    header = {key: json.loads(str(kept["header"]))[key] for key in VERSION_1} | {"version": 1}
    np.savez(old, **kept | {"header": json.dumps(header)})
    loaded = nn.Atlas.load(io.BytesIO(old.getvalue()))
    assert (loaded.names, loaded.features) == (atlas.names, None)
    loaded.write(again)
    saved = nn.Atlas.load(io.BytesIO(again.getvalue()))
    assert saved.body == loaded.body == atlas.body
    assert saved.calibration == loaded.calibration
    assert (loaded.calibration.specimens, loaded.calibration.by_position.asymmetry) == (0, 1)


def test_the_adult_head_is_small_credited_and_coloured():
    head = nn.Atlas.builtin("adult-head")
    assert builtin_path("adult-head").stat().st_size < 1e6
    assert "Sprague" in head.info.citation
    red, green, blue = head.colours[head.index("AWBL")]
    assert blue > 0.5 > max(red, green)
    with pytest.raises(nn.InputError, match="There are l1, adult-head and embryo"):
        nn.Atlas.builtin("adult")
