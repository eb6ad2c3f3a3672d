import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nucleonym.masks import Masks

stacks = arrays(np.uint64, (3, 4, 5), elements=st.sampled_from([0, 0, 1, 2, 7, 2**40]))


@given(stacks, stacks)
def test_repainting_turns_any_stack_into_any_other(before, after):
    shown = Masks.from_array(before)
    assert np.array_equal(shown.to_array(), before)
    assert np.array_equal(shown.owners(np.arange(before.size)), before.ravel())
    Masks.from_array(after).repaint(before, shown)
    assert np.array_equal(before, after)


@given(stacks, arrays(bool, (3, 4, 5)))
def test_a_new_mask_replaces_the_old_one_and_takes_voxels_from_others(labels, mask):
    painted = Masks.from_array(labels).painted({2: np.flatnonzero(mask)})
    expected = np.where(mask, 2, np.where(labels == 2, 0, labels))
    assert painted == Masks.from_array(expected)
