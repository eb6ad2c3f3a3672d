import numpy as np
import pytest

from benchmarks.tube_scores import score_tubes
from nucleonym import InputError, link_tubes
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import measure_tubes

both_methods = pytest.mark.parametrize("method", ["assignment", "spectral"])
PAIR = [(15, 15, 5), (45, 40, 7)]


@both_methods
def test_an_empty_first_or_middle_slice_is_bridged(discs, method):
    table = link_tubes(discs([], PAIR, PAIR, [], PAIR[::-1]), method).table
    assert table[["first_slice", "last_slice", "gaps"]].to_numpy().tolist() == [[1, 4, 1]] * 2


@both_methods
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("other", [(45, 45, 6), (15, 32, 6)])
def test_different_objects_on_either_side_of_an_empty_slice_are_two_tubes(
    discs, method, depth, other
):
    masks = discs(*[[(15, 15, 6)]] * depth, [], *[[other]] * depth)
    assert link_tubes(masks, method).table["slices"].tolist() == [depth, depth]


@pytest.mark.parametrize(
    ("method", "whole", "halved"),
    [("assignment", 1, 1), ("assignment", 3, 1), ("assignment", 3, 2), ("spectral", 1, 1)],
)
@pytest.mark.parametrize("radius", [5, 20])
def test_a_disc_that_is_halved_for_a_while_is_one_tube(discs, method, whole, halved, radius):
    masks = discs(*[[(32, 32, radius)]] * (2 * whole + halved))
    masks[whole:-whole, :, 32:] *= 2
    tubes = link_tubes(masks, method)
    assert np.array_equal(tubes.labels, masks > 0)
    assert tubes.table["mean_radius"].item() == pytest.approx(radius, abs=0.1)


def test_300_tubes_from_uint8_slices_get_300_ids():
    masks = np.zeros((6, 120, 120), np.uint8)
    grid = np.kron(np.arange(1, 151).reshape(10, 15), np.pad(np.ones((4, 4), int), 2))
    masks[:2, :80], masks[4:, :80] = grid, grid
    assert len(np.unique(link_tubes(masks).labels)) == 301


@pytest.mark.parametrize(
    "recode", [lambda m: m > 0, lambda m: m.astype(float), lambda m: m * np.uint64(2**40)]
)
def test_binary_float_and_huge_ids_give_the_same_tubes(discs, recode):
    masks = discs(PAIR, PAIR[::-1], PAIR)
    assert np.array_equal(link_tubes(recode(masks)).labels, link_tubes(masks).labels)


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_any_axis_may_be_the_stack_axis(axis):
    masks = simulate_bundle(tubes=12).segments
    upright, turned = link_tubes(masks), link_tubes(np.moveaxis(masks, 0, axis), axis=axis)
    assert np.array_equal(np.moveaxis(turned.labels, axis, 0), upright.labels)
    centres = turned.centre_lines[["z", "y", "x"]].to_numpy().round().astype(int)
    assert np.array_equal(turned.labels[tuple(centres.T)], turned.centre_lines["id"])


def test_the_table_is_physical(discs):
    masks = discs(*[[(30, 10 + 4 * step, 8)] for step in range(6)]).repeat(2, axis=1)
    tube = link_tubes(masks, voxel_size=(2, 0.25, 0.5)).table.iloc[0]
    assert tube["mean_radius"] == pytest.approx(4, abs=0.1)
    assert tube["tilt"] == pytest.approx(45)
    assert tube["length"] == pytest.approx(5 * np.hypot(2, 2) + 2)


def test_masks_drawn_in_every_fifth_slice_are_linked(discs):
    masks = np.zeros((20, 64, 64), np.uint8)
    masks[::5] = discs(PAIR)
    assert link_tubes(masks).table[["slices", "gaps"]].to_numpy().tolist() == [[4, 0]] * 2


@both_methods
def test_points_keep_their_order(method):
    truth = measure_tubes(simulate_bundle(shift=6, tubes=30).truth).points.sample(
        frac=1, random_state=0
    )
    tubes = link_tubes(truth[["z", "y", "x"]].to_numpy(), method)
    assert tubes.labels is None
    assert np.allclose(tubes.points[["z", "y", "x"]], truth[["z", "y", "x"]])
    assert len(set(zip(tubes.points["id"], truth["id"], strict=True))) == len(tubes.table) == 30


@both_methods
def test_one_segment_is_one_tube(discs, method):
    assert link_tubes(discs([], [(9, 9, 3)]), method).table["slices"].tolist() == [1]


@pytest.mark.parametrize("dark", [False, True])
def test_tubes_are_found_in_a_raw_image_even_where_they_touch(dark):
    bundle = simulate_bundle(1, tubes=30, spacing=10, radius=4, wobble=0.3, shift=3)
    tubes = link_tubes(bundle.image(dark=dark), dots="auto")
    assert score_tubes(tubes.labels, bundle.truth).whole_tubes >= 0.9
    assert tubes.table["mean_radius"].median() == pytest.approx(4, rel=0.15)


def test_masks_that_are_taken_for_an_image_are_still_linked_as_masks():
    masks = simulate_bundle(tubes=12).segments
    assert np.array_equal(link_tubes(masks, dots="auto").labels, link_tubes(masks).labels)


@pytest.mark.parametrize(
    ("segments", "options", "message"),
    [
        (np.ones((8, 8)), {}, "3D stack"),
        (np.ones((1, 8, 8)), {}, "two slices"),
        (np.ones((2, 2, 8, 8)), {}, "3D stack"),
        (np.zeros((2, 8, 8)), {}, "empty"),
        (np.full((2, 8, 8), 1.5), {}, "hold 1.5"),
        (np.full((2, 8, 8), -1), {}, "hold -1"),
        (np.full((2, 8, 8), np.nan), {}, "empty"),
        (np.random.default_rng(0).integers(0, 50, (2, 64, 64)), {}, "raw image"),
        (np.full((2, 32, 32), 7), {"dots": "auto"}, "no dots"),
        (np.broadcast_to(1, (5000, 5000, 5000)), {}, "limit"),
        ([[0, 1, 1], [0.5, 1, 1]], {}, "between two slices"),
        ([[z, 0, x / 1000] for z in range(3) for x in range(9)], {}, "not lengths"),
        ([[0, 1, 1], [0, 5, 1]], {}, "slices"),
        (np.ones((2, 8, 8)), {"method": "best"}, "method='best'"),
        (np.ones((2, 8, 8)), {"axis": 3}, "axis"),
        (np.ones((2, 8, 8)), {"voxel_size": (0, 1, 1)}, "voxel size"),
    ],
)
def test_bad_input_gets_a_message_with_the_cause(segments, options, message):
    with pytest.raises(InputError, match=message):
        link_tubes(segments, **options)


def test_dim_discs_are_found_among_bright_specks_unless_a_radius_is_given():
    y, x = np.indices((96, 96))
    discs = np.hypot(y % 48 - 24, x % 48 - 24) < 12
    specks = np.hypot(y % 48 - 4, x % 48 - 4) < 2
    image = 50 * discs + 200 * specks + np.random.default_rng(0).normal(20, 2, (6, 96, 96))
    assert link_tubes(image, dots="auto").table["mean_radius"].between(10, 14).sum() == 4
    assert link_tubes(image, dots="auto", dot_radius=2).table["mean_radius"].max() < 5
