import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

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


@given(stacks, st.tuples(*[st.integers(0, 2)] * 3))
def test_masks_move_and_crop_as_arrays_do(labels, margins):
    masks = Masks.from_array(labels)
    padded = np.pad(labels, [(margin, 1) for margin in margins])
    moved = masks.moved(margins, padded.shape)
    assert moved == Masks.from_array(padded)
    box = tuple(slice(margin, size) for margin, size in zip(margins, labels.shape, strict=True))
    assert masks.cropped(box) == Masks.from_array(labels[box])
    for array, encoded in ((labels, masks), (padded, moved)):
        boxes = ndimage.find_objects((array > 0).astype(int))
        assert encoded.box == (boxes[0] if boxes else (slice(0, 0),) * 3)


@given(stacks, stacks)
def test_overlaps_are_settled_without_losing_a_voxel(one, other):
    first, second = Masks.from_array(one), Masks.from_array(np.where(other, other + 10, 0))
    both = Masks(one.shape, {**first.runs, **second.runs}).disjoint()
    labels = both.to_array()
    assert len(both.voxels(*both.runs)) == np.count_nonzero(one | other) == np.count_nonzero(labels)
    assert ((labels == 0) | (labels == one) | (labels == other + 10)).all()
