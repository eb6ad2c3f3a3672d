import numpy as np
import pytest
import tifffile

from nucleonym import detection
from nucleonym.masks import Masks


@pytest.mark.parametrize("first", range(4))
def test_loose_real_masks_lie_on_their_image_and_not_on_a_flipped_one(real_data, first):
    image, labels = (
        tifffile.imread(real_data / "l1-images" / name) for name in ("aha-1.tif", "aha-1_masks.tif")
    )
    nuclei, masks = detection.measure_masks(labels, (1, 1, 1))[1], Masks.from_array(labels)
    nuclei = nuclei.take(np.arange(first, len(nuclei)))  # Another sample of them is looked at.
    assert detection.alignment_notes(nuclei, masks, (image,)) == ()
    for flipped in image[::-1], image[:, ::-1], image[..., ::-1]:
        [note] = detection.alignment_notes(nuclei, masks, (flipped,))
        assert note.endswith("the levels mean nothing.")
