import numpy as np
import pytest

from nucleonym import detection
from nucleonym.masks import encode_runs

IDS = np.arange(1, 101, dtype=np.uint16).reshape(1, 10, 10)
MASKS = np.kron(IDS, np.pad(np.ones((8, 6, 6), np.uint16), ((1, 1), (2, 2), (2, 2))))
NOISY = MASKS + np.random.default_rng(0).poisson(3, MASKS.shape)
KINDS_OF_MASKS = {
    "numbered": MASKS,
    "floats": MASKS.astype(np.float32),
    "margins of NaN": np.pad(MASKS.astype(float), 3, constant_values=np.nan),
    "binary": MASKS > 0,
    "one slice of many": np.pad(MASKS[1:2], ((37, 60), (0, 0), (0, 0))),
    "without background": np.kron(IDS, np.ones((3, 6, 6), int)),
}
KINDS_OF_IMAGES = {
    "noisy": NOISY,
    "enlarged": NOISY.repeat(3, 1).repeat(3, 2),
    "recurring levels": MASKS % 20,
    "offset": MASKS + 100,
    "blank": MASKS * 0,
    "fractions": MASKS / 100,
}


@pytest.mark.parametrize("kind", KINDS_OF_MASKS)
def test_masks_are_recognised(kind):
    assert detection.holds_masks(KINDS_OF_MASKS[kind])


@pytest.mark.parametrize("kind", KINDS_OF_IMAGES)
def test_images_are_not(kind):
    assert not detection.holds_masks(KINDS_OF_IMAGES[kind])


def test_masks_become_integers_with_nan_as_background():
    masks = detection.as_masks([np.nan, 0, 300])
    np.testing.assert_array_equal(masks, np.array([0, 0, 300], np.uint16), strict=True)


def test_runs_are_grouped_by_id_and_end_with_their_row():
    labels = np.array([[7, 0, 2, 2], [2, 2, 7, 0]])
    assert [part.tolist() for part in encode_runs(labels)] == [
        [2, 7],
        [0, 2, 4],
        [2, 4, 0, 6],
        [2, 2, 1, 1],
    ]
    assert encode_runs(labels.ravel()).lengths.tolist() == [4, 1, 1]
