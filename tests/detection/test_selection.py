import numpy as np

from nucleonym import detection
from nucleonym.nuclei import Nuclei

ALONG_X = np.eye(3)[::-1]


def on_a_line(places, **columns):
    return Nuclei.at([[0, 0, x] for x in places], axes=ALONG_X, **columns)


def test_touching_neighbours_do_not_conflict_but_duplicates_do():
    assert detection.conflicts(on_a_line([0, 8, 10], radii=5)).tolist() == [[1, 2]]


def test_a_merge_conflicts_with_both_of_its_halves():
    nuclei = on_a_line([0, 10, 5], radii=[[5, 5, 5], [5, 5, 5], [10, 5, 5]])
    assert sorted(detection.conflicts(nuclei).tolist()) == [[0, 2], [1, 2]]


def test_conflicts_follow_orientation_and_voxel_size():
    def count(offset, voxel_size=None):
        pair = Nuclei.at([[0, 0, 0], offset], radii=[12, 4, 4], axes=ALONG_X, voxel_size=voxel_size)
        return len(detection.conflicts(pair))

    assert (count([0, 0, 8]), count([0, 8, 0])) == (1, 0)
    assert (count([3, 0, 0]), count([3, 0, 0], (3, 1, 1))) == (1, 0)


def test_nuclei_of_unknown_size_conflict_with_none():
    assert detection.conflicts(on_a_line([0, 1])).shape == (0, 2)


def test_thinning_keeps_the_likeliest_and_whatever_is_taken():
    nuclei = on_a_line([0, 2, 20, 40], radii=5, scores=[0.7, 0.9, 0.8, 0.2])
    assert detection.thin(nuclei).tolist() == [1, 2]
    assert detection.thin(nuclei, taken=[0, 3]).tolist() == [0, 2, 3]


def test_probabilities_are_never_certain():
    chances = detection.probabilities(on_a_line([0, 9, 18], scores=[0, 1, np.nan]))
    assert 0 < chances[0] < chances[2] < chances[1] < 1
