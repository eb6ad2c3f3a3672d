"""Adult heads: named by position and colour, from tables and from images."""

import numpy as np
import pytest
from scipy.special import expit

import nucleonym as nn
from nucleonym import detection, naming, simulation
from nucleonym.batch.evaluation import naming_accuracy, row_accuracy, shuffled_and_turned
from nucleonym.nuclei import COLOURS


@pytest.fixture(scope="module")
def atlas():
    return nn.Atlas.builtin("adult-head")


@pytest.fixture(scope="module")
def head(atlas):
    rng = np.random.default_rng(0)
    colours = dict(zip(COLOURS, atlas.features.sample(rng).T, strict=True))
    whole = nn.Nuclei.at(atlas.sample(rng), names=atlas.names, features=colours)
    return shuffled_and_turned(whole.take(rng.random(len(whole)) < 0.9), rng)


@pytest.fixture(scope="module")
def stack():
    return simulation.simulate_head()


def accuracy(head, atlas, **options):
    return row_accuracy(nn.annotate_points(head, atlas, **options).nuclei.names, head.names)


def test_colours_help_whatever_their_gain_and_position_alone_says_so(head, atlas):
    raw = {name.title(): 100 + 4000 * values**2 for name, values in head.features.items()}
    coloured = nn.annotate_points(head.replace(features=raw), atlas, mirrored=False)
    plain = nn.annotate_points(head.centres, atlas, mirrored=False)
    scores = [row_accuracy(result.nuclei.names, head.names) for result in (coloured, plain)]
    assert scores[0] > max(0.75, scores[1] + 0.1)
    assert scores[1] > 0.5
    assert coloured.notes == ()
    assert "position alone" in plain.notes[0]


def test_a_sparse_bent_and_cropped_head_is_named(head, atlas):
    places = atlas.mean[[atlas.index(name) for name in head.names]]
    along, across = np.linalg.svd(head.centres - head.centres.mean(axis=0), False)[2][:2]
    bent = head.centres + np.outer(0.003 * (head.centres @ along) ** 2, across)
    in_view = np.flatnonzero(places[:, 2] < np.quantile(places[:, 2], 0.85))
    halves = (head.replace(centres=bent).take(in_view[first::2]) for first in (0, 1))
    assert np.mean([accuracy(half, atlas, mirrored=False) for half in halves]) > 0.7


def test_handedness_is_found_or_obeyed(head, atlas):
    mirrored = head.replace(centres=head.centres * [-1, 1, 1])
    result = nn.annotate_points(mirrored, atlas)
    assert result.mirrored
    assert result.mirrored_log_odds > 0
    assert accuracy(mirrored, atlas, mirrored=False) < 0.3


def test_doubt_about_left_and_right_shows_and_one_pin_settles_it(head, atlas):
    pairs = {name[:-1] for name in atlas.names if name[-1] == "L"} - {"ASE", "AWC", "AV"}
    even = head.take([name[:-1] in pairs for name in head.names])
    row = list(even.names).index("AVAL")
    doubtful = nn.annotate_points(even, atlas)
    assert doubtful.confidence[row] < 0.9
    assert {doubtful.nuclei.names[row], doubtful.alternatives[row, 0]} == {"AVAL", "AVAR"}
    for name, mirrored in (("AVAL", False), ("AVAR", True)):
        pinned = np.arange(len(even)) == row
        names = np.where(doubtful.nuclei.names == name, "", doubtful.nuclei.names)
        nuclei = doubtful.nuclei.replace(names=np.where(pinned, name, names), pinned=pinned)
        settled = naming.solve_again(nuclei, atlas, previous=doubtful)
        assert settled.mirrored == mirrored
        assert settled.pose_probability > 0.95


def pooled(log_odds):
    return expit(np.add(log_odds, naming.pooled_priors(log_odds)))


def test_a_batch_outvotes_a_doubtful_animal_but_is_never_surer_than_its_surest():
    chances = pooled([1, 0.9, -0.4, 0.8, 1, 0.7] * 4)
    assert chances.min() > 0.6
    assert chances.max() == pytest.approx(expit(1))


def test_one_settled_animal_settles_its_batch_but_not_one_that_is_settled_otherwise():
    assert pooled([8, 0.3, -0.2, 0.5, 0.1]).min() > 0.95
    assert pooled([8, 8, 8, 8, -15])[-1] < 0.01
    assert pooled([9, -9, 9, -9, 0])[-1] == pytest.approx(0.5)
    assert naming.pooled_priors([]) == []


def test_a_prior_from_the_batch_chooses_the_side_and_leaves_the_doubt(head, atlas):
    alone = nn.annotate_points(head, atlas)
    assert "Left and right" in alone.handedness_note
    against = 1 - alone.mirrored_log_odds
    turned = naming.with_mirrored_prior(alone, against)
    assert (alone.mirrored, turned.mirrored) == (False, True)
    assert turned.mirrored_probability == pytest.approx(expit(1), abs=0.02)
    paired = [name[-1:] in ("L", "R") and name != "AVL" for name in turned.nuclei.names]
    assert np.quantile(turned.confidence[paired], 0.95) < 0.8


def test_a_colour_that_is_only_noise_is_left_out_with_a_note(head, atlas):
    noise = np.random.default_rng(0).random(len(head))
    noisy = head.replace(features={**head.features, "green": noise})
    result = nn.annotate_points(noisy, atlas, mirrored=False)
    without = head.replace(features={name: head.features[name] for name in ("red", "blue")})
    [note] = result.notes
    assert "green" in note
    assert "left out" in note
    named = row_accuracy(result.nuclei.names, head.names)
    assert named == pytest.approx(accuracy(without, atlas, mirrored=False), abs=0.05)


@pytest.mark.parametrize("side", [1, -1])
def test_one_side_of_a_head_is_named_as_that_side(head, atlas, side):
    places = atlas.mean[[atlas.index(name) for name in head.names]]
    half = head.take(side * places @ np.cross(*atlas.body.axes) > 0)
    assert accuracy(half, atlas, mirrored=False) > 0.6


def test_mixed_up_colours_are_refused_with_their_order(head, atlas):
    swapped = dict(zip(("green", "red", "blue"), head.features.values(), strict=True))
    with pytest.raises(nn.PoorFitError, match="given as green, red, blue are taken as red, green"):
        nn.annotate_points(head.replace(features=swapped), atlas)


def test_random_points_are_refused(atlas):
    with pytest.raises(nn.PoorFitError, match=r"not arranged as in the atlas\.$"):
        nn.annotate_points(np.random.default_rng(0).random((100, 3)) * [20, 22, 100], atlas)


def test_a_larva_without_colours_is_not_squeezed_into_a_head(atlas):
    rng = np.random.default_rng(0)
    for count in (30, 100, 300):
        larva = rng.permutation(nn.Atlas.builtin().sample(rng))[:count]
        with pytest.raises(nn.PoorFitError, match="longer and thinner"):
            nn.annotate_points(larva, atlas)


def test_a_refusal_points_to_the_builtin_atlas_that_fits(head, atlas):
    with pytest.raises(nn.PoorFitError, match=r"does fit.*--atlas adult-head"):
        nn.annotate_points(head)
    with pytest.raises(nn.PoorFitError, match=r"does fit.*--atlas l1"):
        nn.annotate_points(nn.Atlas.builtin().sample(np.random.default_rng(0)), atlas)


def test_an_image_is_named_by_the_channels_that_the_user_gives(stack, atlas):
    shuffled = stack.specimen.replace(channels=stack.channels[::-1], channel_names=())
    (result,) = nn.annotate(shuffled, atlas, nn.Settings(channel=0, colours=(3, 2, 1)))
    assert naming_accuracy(result.nuclei, stack.nuclei) > 0.75
    assert result.table[list(COLOURS)].notna().all(axis=None)
    with pytest.raises(nn.InputError, match="no channel 4"):
        nn.annotate(shuffled, atlas, nn.Settings(channel=0, colours=(4, 2, 1)))


def test_masks_take_their_colours_from_channels_with_telling_names(stack, atlas):
    (result,) = nn.annotate(stack.specimen.replace(masks=stack.labels), atlas)
    assert naming_accuracy(result.nuclei, stack.nuclei) > 0.75
    true = stack.nuclei.take(result.nuclei.ids - 1)
    assert np.corrcoef(result.nuclei.features["green"], true.features["green"])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("names", "colours", "marker"),
    [
        (["mTagBFP2", "GCaMP green", "CyOFP1", "TagRFP-T", "mNeptune2.5"], (4, 2, 0), 3),
        (["Red", "Green", "Blue", "White"], (0, 1, 2), 3),
        (["bfp", "cyo", "nep", "rfp"], (2, 1, 0), 3),
        (["Blue", "Green", "Red", "Magenta"], None, None),
        (["BFP", "OFP", "mNeptune 2.5", "TagRFP", "mNeptune 2.5-far red"], None, 3),
        (["DAPI", "green", "red"], None, 0),
        (["GFP", "TagRFP"], None, None),
    ],
)
def test_the_names_of_channels_tell_colours_and_marker(names, colours, marker):
    specimen = nn.Specimen((np.zeros((2, 2, 2)),) * len(names), tuple(names))
    assert detection.colour_channels(specimen, nn.Settings().detection) == colours
    assert detection.stain_by_name(names) == marker


@pytest.mark.parametrize(
    "names",
    [
        ("BFP", "OFP", "Texas Red", "Cy5"),
        ("Blue", "Green", "Red", "Gray"),
        ("405", "488", "561", "640"),
        ("BFP", "OFP", "TagRFP", "mNeptune 2.5-far red", "mNeptune 2.5"),
        (),
    ],
    ids=str,
)
def test_the_data_settle_marker_and_colours_where_names_do_not(stack, atlas, names):
    red, green, blue, marker = stack.channels
    noise = np.random.default_rng(0).poisson(3, red.shape).astype(red.dtype)
    channels = (blue, green, marker, red, noise)[: len(names) or 5]
    specimen = stack.specimen.replace(channels=channels, channel_names=names)
    (result,) = nn.annotate(specimen, atlas, nn.Settings(mirrored=False))
    assert (result.source.channel, result.settings.detection.colours) == (2, (3, 1, 0))
    assert any(note.startswith("Channels 3, 1 and 0") for note in result.notes)
    assert naming_accuracy(result.nuclei, stack.nuclei) > 0.75


def test_channels_that_are_no_colours_are_not_taken_for_them(stack, atlas):
    others = simulation.simulate_head(1).channels[:3]
    strangers = (np.resize(channel, stack.labels.shape) for channel in others)
    specimen = stack.specimen.replace(channels=(*strangers,), channel_names=(), masks=stack.labels)
    (result,) = nn.annotate(specimen.with_channel(0), atlas)
    assert result.settings.detection.colours is None
    assert any("position alone" in note for note in result.notes)
