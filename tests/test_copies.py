import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nucleonym as nn
from nucleonym.copies import arrangement, find_copies, shared_fraction


@pytest.fixture(scope="module")
def worms():
    rng = np.random.default_rng(0)
    return [nn.Atlas.builtin().sample(rng) for _ in range(12)]


@pytest.mark.parametrize(
    "changed",
    [
        lambda centres: centres[::-1],
        lambda centres: 0.12 * centres * [-1, 1, 1] + 40,
        lambda centres: Rotation.from_rotvec([0.3, 1, 2]).apply(centres),
        lambda centres: centres.round(),
        lambda centres: np.delete(centres, [3, 200, 411], axis=0),
    ],
    ids=["reordered", "mirrored in another unit", "rotated", "rounded", "edited"],
)
def test_a_copy_is_found_with_its_original(worms, changed):
    specimens = [*worms, changed(worms[4]), worms[4]]
    assert find_copies([*map(arrangement, specimens)]) == {12: 4, 13: 4}


def test_too_few_nuclei_are_no_copy_of_anything(worms):
    few = [arrangement(worms[0][:count]) for count in (0, 0, 5, 5)]
    assert find_copies(few) == find_copies([]) == {}
    assert shared_fraction(few[2], arrangement(worms[0])) == 0


def test_no_two_real_larvae_share_landmarks(real_data):
    paths = sorted((real_data / "l1-tables/dev").iterdir())[:30]
    larvae = [arrangement(nn.read_nuclei(path).centres) for path in paths]
    assert {shared_fraction(*pair) for pair in itertools.combinations(larvae, 2)} == {0}
