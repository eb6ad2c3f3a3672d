import numpy as np
import pytest

from nucleonym import detection

IDS = np.arange(1, 101, dtype=np.uint16).reshape(1, 10, 10)
MASKS = np.kron(IDS, np.pad(np.ones((8, 6, 6), np.uint16), ((1, 1), (2, 2), (2, 2))))


def test_masks_are_numbered():
    assert detection.holds_masks(MASKS)


@pytest.mark.parametrize(
    "image",
    [
        MASKS + np.random.default_rng(0).poisson(3, MASKS.shape),
        MASKS % 40,
        MASKS.clip(max=1),
        MASKS * 0,
        MASKS / 100,
    ],
    ids=["noisy", "recurring levels", "thresholded", "blank", "fractions"],
)
def test_images_are_not(image):
    assert not detection.holds_masks(image)
