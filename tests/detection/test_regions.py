import numpy as np
import pytest
from scipy import ndimage

from nucleonym.detection.regions import find_regions

SHAPE, MARGIN = (20, 500, 610), 9
ANGLES = np.linspace(0, 5, 150)
CURLED = np.column_stack([5 + ANGLES, 130 + 100 * np.sin(ANGLES), 500 + 107 * np.cos(ANGLES)])
DIM = np.linspace([14, 300, 0], [14, 490, 200], 60)


def slide():
    """A bright worm and a dim one, both at the edge, on an uneven and noisy ground."""
    y, x = np.ogrid[-1 : 1 : SHAPE[1] * 1j, -1 : 1 : SHAPE[2] * 1j]
    image = np.random.default_rng(0).normal(200 - 30 * (y**2 + x**2) + 25 * x, 3, SHAPE)
    for centres, level in ((CURLED, 150), (DIM, 25)):
        for centre in centres.astype(int):
            image[tuple(slice(max(at - 2, 0), at + 3) for at in centre)] = 200 + level
    return image.astype(np.uint16)


@pytest.mark.parametrize("dark", [False, True])
def test_each_worm_is_a_region_with_little_else(dark):
    image = 1000 - slide() if dark else slide()
    regions = find_regions(image, MARGIN)
    assert len(regions) == 2
    assert (
        sum(region.cells.sum() * region.cell_size**2 for region in regions) < 0.15 * image[0].size
    )
    for region, own, other in zip(regions, (CURLED, DIM), (DIM, CURLED), strict=True):
        assert region.holds(own).all()
        assert not region.holds(other).any()


def test_a_crowded_image_is_taken_whole_though_a_bead_outshines_it():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random(SHAPE, np.float32), 1.5)
    image[5:9, 100:112, 100:112] = 5
    [region] = find_regions(image, MARGIN)
    assert region.cut(image).shape == image.shape


def test_a_crowded_image_is_taken_whole_though_its_darkest_levels_have_a_patch():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random(SHAPE, np.float32), 1.5)
    image[0] = 0.1
    image[0, 100:112, 100:112] = 0.099
    [region] = find_regions(image, MARGIN)
    assert region.cut(image).shape == image.shape
