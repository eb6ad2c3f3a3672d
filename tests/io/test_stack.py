import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nucleonym import InputError, io

TCZYX = np.arange(2 * 5 * 6 * 7).reshape(1, 2, 5, 6, 7)


@given(order=st.permutations(range(5)), channel=st.integers(0, 1))
def test_labelled_axes_may_come_in_any_order(order, channel):
    labels = [("time", "Channel", "z", "Y", "x")[axis] for axis in order]
    volume = io.to_volume(TCZYX.transpose(order), labels, channel)
    np.testing.assert_array_equal(volume, TCZYX[0, channel])
    assert volume.flags.c_contiguous


@pytest.mark.parametrize(
    ("shape", "labels", "axes"),
    [
        ((3, 32, 32), None, "ZYX"),
        ((32, 32, 3), ("-3", "-2", "-1"), "ZYX"),
        ((40, 2, 32, 32), None, "ZCYX"),
        ((1, 1, 40, 32, 32), None, "TTZYX"),
        ((40, 32, 32, 3), "QYXS", "ZYXC"),
    ],
)
def test_unknown_axes(shape, labels, axes):
    assert io.resolve_axes(shape, labels) == axes


@pytest.mark.parametrize(
    ("shape", "labels", "cause"),
    [
        ((32, 32), None, "2D"),
        ((1, 32, 32), None, "2D"),
        ((20, 30, 32, 32), None, "time series"),
        ((2, 2, 30, 32, 32), None, "time series"),
        ((0, 32, 32), None, "empty"),
        ((5, 32, 32), "CZYX", "do not fit"),
    ],
)
def test_shapes_that_are_not_one_stack(shape, labels, cause):
    with pytest.raises(InputError, match=cause):
        io.resolve_axes(shape, labels)


def test_a_pyramid_gives_full_resolution_and_a_list_of_slices_a_stack():
    volume = TCZYX[0, 0]
    pyramid = [da.from_array(volume), da.from_array(volume[:, ::2, ::2])]
    np.testing.assert_array_equal(io.to_volume(pyramid), volume)
    np.testing.assert_array_equal(io.to_volume(list(volume)), volume)


def test_a_lazy_image_past_the_limit_is_refused_before_it_loads():
    with pytest.raises(InputError, match="limit is 8 GB"):
        io.to_volume(da.zeros((3000, 3000, 3000), dtype=np.uint8, chunks=-1))
