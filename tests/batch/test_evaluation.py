import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nucleonym import InputError, Nuclei
from nucleonym.batch.evaluation import (
    detection_f1,
    named_positions,
    named_right,
    naming_accuracy,
    row_accuracy,
    shuffled_and_turned,
    typical_radius,
)


def along_x(xs, names="", **columns):
    return Nuclei.at([(0, 0, x) for x in xs], names=names, **columns)


def test_rows_are_scored_in_any_case_and_only_where_the_truth_has_a_name():
    assert row_accuracy(["adal", "AVG", "", "ALA"], ["ADAL", "AVL", "RIS", ""]) == 1 / 3


def test_a_truth_without_names_is_refused():
    with pytest.raises(InputError, match="no names"):
        row_accuracy(["ALA"], [""])


def test_a_name_counts_only_near_its_true_centre():
    truth = along_x([0, 20, 40, 60], ["A", "B", "C", ""])
    found = along_x([7, 27.1, 40, 60], ["a", "B", "", ""])
    assert named_right(found, truth, within=7).tolist() == [True, False, False, False]
    assert naming_accuracy(found, truth, within=7) == 1 / 3


def test_distances_are_physical_and_default_to_about_half_the_spacing():
    truth = along_x([0, 10], ["A", "B"], voxel_size=(1, 1, 3))
    assert typical_radius(truth) == pytest.approx(14.4)
    assert naming_accuracy(along_x([4, 15], ["A", "B"]), truth) == 0.5


def test_an_iteration_is_scored_without_the_names_it_left_out():
    found = named_positions(["A", "B"], np.array([[np.nan] * 3, [0, 0, 20]]))
    assert naming_accuracy(found, along_x([0, 20], ["A", "B"])) == 0.5


def test_detection_pairs_one_to_one_and_finds_the_most_pairs():
    truth = along_x([0, 10])
    assert detection_f1(along_x([6, 16]), truth, within=7) == 1  # nearest first would give 0.5
    assert detection_f1(along_x([0, 1, 2]), truth, within=7) == 0.4
    assert detection_f1(truth.take([]), truth, within=7) == 0


def test_shuffling_and_turning_keeps_shape_and_hand_but_no_clue():
    rng = np.random.default_rng(0)
    names = [f"N{row:02}" for row in range(20)]
    truth = Nuclei.at(rng.normal(size=(20, 3)), names=names, pinned=True, voxel_size=(3, 1, 1))
    moved = shuffled_and_turned(truth, rng)
    back = moved.centres[np.argsort(moved.names)]
    assert moved.names.tolist() != names
    assert moved.ids.tolist() == list(range(1, 21))
    assert not moved.pinned.any()
    assert not np.allclose(back, truth.physical)
    assert pdist(back) == pytest.approx(pdist(truth.physical))
    assert np.linalg.det(back[:3]) == pytest.approx(np.linalg.det(truth.physical[:3]))
