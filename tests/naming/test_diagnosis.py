import numpy as np
import pytest

import nucleonym as nn


@pytest.fixture(scope="module")
def straight():
    return nn.Atlas.builtin().sample(np.random.default_rng(1))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: np.random.default_rng(0).random(points.shape), "not arranged as"),
        (lambda points: np.random.default_rng(0).permuted(points, axis=0), "not arranged as"),
        (lambda points: points[:0], "0 nuclei"),
    ],
)
def test_what_is_not_one_worm_is_refused_with_what_was_found(straight, spoil, cause):
    with pytest.raises(nn.PoorFitError, match=cause):
        nn.annotate_points(spoil(straight))


@pytest.mark.parametrize("method", ["paper", "paper-hungarian"])
def test_every_method_refuses_alike(method):
    with pytest.raises(nn.PoorFitError, match="not arranged as"):
        nn.annotate_points(np.random.default_rng(0).random((200, 3)), method=method)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: points[:, :2], "three columns"),
        (lambda points: points * [0, 1, 1], "one plane"),
        (lambda points: np.vstack([points, [np.nan, 0, 0]]), "row 558"),
        (lambda points: np.vstack([points, points[7]]), "7 and 558"),
        (lambda points: np.random.default_rng(0).random((100_001, 3)), "limit"),
    ],
)
def test_unusable_centres_get_a_clear_error(straight, spoil, cause):
    with pytest.raises(nn.InputError, match=cause):
        nn.annotate_points(spoil(straight))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pins": {3: "ADAL", 9: "adal"}}, "Row 9.*'adal'.*row 3"),
        ({"pins": {3: "Bob"}}, "Row 3.*'Bob'"),
        ({"pins": {558: "ADAL"}}, "row 558"),
        ({"pins": {-1: "ADAL"}}, "row -1"),
        ({"method": "magic"}, "'magic'"),
        ({"voxel_size": (0, 1, 1)}, "voxel size"),
    ],
)
def test_bad_options_get_a_clear_error(straight, options, cause):
    with pytest.raises(nn.InputError, match=cause):
        nn.annotate_points(straight, **options)


def test_doubt_among_placeholders_is_no_cause_for_refusal(straight):
    builtin, rng = nn.Atlas.builtin(), np.random.default_rng(0)
    nameless = abs(builtin.mean[:, 2] - np.median(builtin.mean[:, 2])) < 170
    names = np.where(nameless, "", builtin.names)
    worms = [nn.Nuclei.at(builtin.sample(rng), names=names) for _ in range(20)]
    atlas = nn.Atlas.train(worms, inpaint_from=worms[0])
    result = nn.annotate_points(straight + nameless[:, None] * rng.normal(0, 3.5, (558, 3)), atlas)
    assert np.mean((result.nuclei.names == names)[~nameless]) > 0.9
