import io
import json

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import nucleonym as nn
from nucleonym.atlas import check_specimens
from nucleonym.atlas.alignment import align
from nucleonym.atlas.model import builtin_path
from nucleonym.simulation import Bend

BODY = np.random.default_rng(0).uniform(-1, 1, (80, 3)) * [20, 30, 90]
NAMES = np.array([f"N{number:02}" for number in range(len(BODY))], object)
BEND = np.outer((BODY[:, 2] / 90) ** 2, [0, 1, 0])


def specimens(count, seed=0):
    """The body, bent by a random amount, jittered, turned and moved."""
    rng = np.random.default_rng(seed)
    shapes = BODY + rng.normal(0, 4, (count, 1, 1)) * BEND + rng.normal(0, 0.5, (count, 80, 3))
    turns = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    return [nn.Nuclei.at(points + 500, names=NAMES, radii=3) for points in shapes @ turns]


@pytest.fixture(scope="module")
def atlas():
    return nn.Atlas.train(specimens(30))


def test_training_recovers_the_shape_its_hand_and_its_mode(atlas):
    assert atlas.names == tuple(NAMES)
    assert np.abs(pdist(atlas.mean) - pdist(BODY)).mean() < 0.5
    assert np.linalg.det(np.linalg.lstsq(BODY, atlas.mean)[0]) > 0
    bend = align(align(BODY + BEND, BODY), atlas.mean) - align(BODY, atlas.mean)
    assert abs(np.corrcoef(atlas.modes[0].ravel(), bend.ravel())[0, 1]) > 0.9


def test_modes_are_confined_to_their_training_range(atlas):
    np.testing.assert_array_equal(atlas.instance([99]), atlas.instance([atlas.mode_range[0, 1]]))


def test_samples_have_the_covariance_that_the_precision_states(atlas):
    rng, field = np.random.default_rng(0), atlas.field
    starts, columns, blocks = field.precision
    rows = np.repeat(np.arange(80), np.diff(starts))
    samples = np.array([field.sample(rng) for _ in range(30)])
    squared = np.einsum("sba,bac,sbc->s", samples[:, rows], blocks, samples[:, columns])
    assert squared.mean() == pytest.approx(3 * 80, rel=0.1)


def dense_precision(field):
    units = np.eye(3 * len(field.parents))
    return np.array([field.gradients(unit.reshape(-1, 3)).ravel() for unit in units])


def test_the_main_modes_hold_nearly_the_variance_of_the_true_components(atlas):
    variances = np.linalg.eigvalsh(np.linalg.inv(dense_precision(atlas.field)))[::-1]
    own = np.square(atlas.field.main_modes).sum(axis=(1, 2))
    assert own[:10] == pytest.approx(variances[:10], rel=0.02)
    assert 0.95 < own.sum() / variances[: len(own)].sum() < 1.001


def test_smoothing_gives_the_mean_of_the_field_given_some_displacements(atlas):
    observed = atlas.field.sample(np.random.default_rng(0))
    precisions = (np.arange(80) % 4 > 0) / (0.3 * atlas.spacing) ** 2
    weights = np.diag(precisions.repeat(3))
    exact = np.linalg.solve(dense_precision(atlas.field) + weights, weights @ observed.ravel())
    errors = atlas.field.smoothed(observed, precisions).ravel() - exact
    assert np.abs(errors).max() < 0.1 * exact.std()


def test_missing_names_other_spellings_and_a_wrong_specimen_do_not_spoil_it(atlas):
    rng = np.random.default_rng(1)
    ragged = [specimen.take(rng.permutation(80)[:60]) for specimen in specimens(30)]
    ragged[0] = ragged[0].replace(names=np.array([n.lower() for n in ragged[0].names], object))
    ragged[4] = ragged[4].replace(names=rng.permutation(ragged[4].names))
    learned = nn.Atlas.train(ragged)
    assert learned.names == atlas.names
    assert learned.info.left_out == (4,)
    assert learned.presence.mean() == pytest.approx(0.75)
    assert np.abs(pdist(learned.mean) - pdist(BODY)).mean() < 0.6


def test_inpainted_nuclei_hold_their_place_and_are_never_given():
    partly = [s.replace(names=np.where(BODY[:, 2] > 50, "", NAMES)) for s in specimens(11)]
    learned = nn.Atlas.train(partly[:10], inpaint_from=partly[0])
    assert len(learned.names) == 80
    result = nn.annotate_points(partly[10].centres, learned, "paper")
    assert list(result.nuclei.names) == list(partly[10].names)
    assert result.missing == ()


def test_a_bent_specimen_inpaints_the_same_nuclei_as_a_straight_one():
    builtin, rng = nn.Atlas.builtin(), np.random.default_rng(0)
    names = np.where(abs(builtin.mean[:, 2] - 300) < 150, "", builtin.names)
    worms = [nn.Nuclei.at(builtin.sample(rng), names=names) for _ in range(3)]
    bent = Bend.of(worms[0].centres, np.linspace(0, 2, 50)).apply(worms[0].centres)
    one, other = (
        nn.Atlas.train(worms, inpaint_from=worms[0].replace(centres=centres))
        for centres in (worms[0].centres, bent)
    )
    gaps = np.linalg.norm(one.mean - other.mean, axis=1)[-len(one.info.inpainted) :]
    assert np.median(gaps) < one.spacing / 4


def test_a_specimen_that_cannot_be_aligned_neither_inpaints_nor_adapts(atlas):
    barely_named = nn.Nuclei.at(BODY, names=[*NAMES[:3], *[""] * 77])
    with pytest.raises(nn.InputError, match="in-paint from needs 6"):
        nn.Atlas.train(specimens(3), inpaint_from=barely_named)
    with pytest.raises(nn.InputError, match="one plane"):
        atlas.adapted([nn.Nuclei.at(BODY * [0, 1, 1], names=NAMES)])


def test_a_feature_is_learned_once_however_it_is_asked_for():
    lit = [s.replace(features={"gfp": BODY[:, 0]}) for s in specimens(3)]
    for wanted in ("gfp", ["GFP", "gfp"]):
        assert check_specimens(lit, features=wanted).features == ("gfp",)


def test_adapting_moves_the_mean_toward_the_new_specimens(atlas):
    moved = [s.replace(centres=s.centres.copy()) for s in specimens(20, seed=2)]
    for specimen in moved:
        specimen.centres[0] += 0.1 * (specimen.centres[1] - specimen.centres[0])
    before, after = (np.linalg.norm(a.mean[0] - a.mean[1]) for a in (atlas, atlas.adapted(moved)))
    assert 0.89 < after / before < 0.95


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda some: some[:2], "3 or more specimens"),
        (lambda some: [*some, nn.Nuclei.at(BODY)], "Specimen 4 has no names"),
        (
            lambda some: [*some, specimens(1, seed=1)[0].take([0, 1, 2])],
            "Specimen 4 cannot be aligned",
        ),
        (lambda some: [*some, some[0].take([0])], "Specimen 4 cannot be aligned"),
        (lambda some: [*some, nn.Nuclei.at(BODY * [0, 1, 1], names=NAMES)], "one plane"),
        (lambda some: [*some, nn.Nuclei.at(BODY + 1, names="X" + NAMES)], "shares too few"),
        (lambda some: [*some, some[0].take([*range(80), 5])], "'N05' is used twice"),
    ],
)
def test_unusable_specimens_get_a_clear_error(spoil, cause):
    with pytest.raises(nn.InputError, match=cause):
        nn.Atlas.train(spoil(specimens(3)))


def test_a_saved_atlas_comes_back_whole(atlas, tmp_path):
    atlas.save(tmp_path / "any.name")
    loaded, again = nn.Atlas.load(tmp_path / "any.name"), io.BytesIO()
    loaded.write(again)
    assert again.getvalue() == (tmp_path / "any.name").read_bytes()
    assert (loaded.names, loaded.info) == (atlas.names, atlas.info)
    np.testing.assert_array_equal(loaded.field.weights, atlas.field.weights)


def newer(arrays):
    return arrays | {"header": json.dumps(json.loads(str(arrays["header"])) | {"version": 99})}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "newer nucleonym"),
        (lambda arrays: arrays | {"parents": arrays["parents"] + 1}, "damaged"),
        (lambda arrays: arrays | {"mean": arrays["mean"][1:]}, "damaged"),
        (lambda arrays: arrays | {"mean": arrays["mean"].astype(object)}, "damaged"),
        (lambda arrays: {"image": np.zeros(3)}, "not a nucleonym atlas"),
    ],
)
def test_a_file_that_is_not_a_sound_atlas_is_refused(spoil, cause, tmp_path):
    with np.load(builtin_path("l1")) as arrays:
        np.savez(tmp_path / "spoilt.npz", **spoil(dict(arrays)))
    with pytest.raises(nn.InputError, match=rf"spoilt\.npz.*{cause}"):
        nn.Atlas.load(tmp_path / "spoilt.npz")


def test_a_flipped_byte_is_refused_unless_it_changes_nothing(atlas):
    whole, refused = io.BytesIO(), 0
    atlas.write(whole)
    content = whole.getvalue()
    # The ends hold the archive's own structure, which no checksum covers.
    for place in [*range(0, 200, 3), *range(200, len(content), 9973), *range(-900, 0, 3)]:
        flipped, again = bytearray(content), io.BytesIO()
        flipped[place] ^= 0xFF
        try:
            nn.Atlas.load(io.BytesIO(flipped)).write(again)
        except nn.InputError:
            refused += 1
        else:
            assert again.getvalue() == content
    assert refused > 200


def test_the_builtin_atlas_is_small_credited_and_bilateral():
    atlas = nn.Atlas.builtin()
    assert len(atlas.names) == 558
    assert builtin_path("l1").stat().st_size < 5e6
    assert "Nature Communications" in atlas.info.citation
    left, right = (atlas.mean[atlas.index(name)] for name in ("adal", "ADAR"))
    assert np.linalg.norm(left - atlas.body.reflection[:3, :3] @ right) < atlas.spacing
    assert atlas.mean[atlas.index("PLML"), 2] < atlas.mean[atlas.index("ADAL"), 2]
