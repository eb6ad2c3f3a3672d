import numpy as np
import pytest


@pytest.fixture
def discs():
    """Make masks from a list of (y, x, radius) for each slice, with ids that count per slice."""

    def discs(*slices, shape=(64, 64), dtype=np.uint8):
        y, x = np.indices(shape)
        masks = np.zeros((len(slices), *shape), dtype)
        for plane, circles in zip(masks, slices, strict=True):
            for number, (row, column, radius) in enumerate(circles, 1):
                plane[np.hypot(y - row, x - column) <= radius] = number
        return masks

    return discs
