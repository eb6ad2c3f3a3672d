import numpy as np
import pytest
import tifffile
from scipy import ndimage

from benchmarks.tube_scores import mixed_tubes, score_tubes
from benchmarks.tube_stacks import RAW_NUCLEI, linking_task, simulate_nuclei
from nucleonym import link_tubes


def two_balls(radius, gap, step=1, other=None):
    """Binary masks of one ball above another, whose poles are `gap` slices apart."""
    other = other or radius
    side = max(radius, other) + 3
    z, y, x = np.ogrid[-side : 3 * side + gap * step : step, -side:side, -side:side]
    below = z - radius - other - gap * step
    return (z**2 + y**2 + x**2 < radius**2) | (below**2 + y**2 + x**2 < other**2)


@pytest.mark.parametrize("gap", [-2, -1, 0, 1])
@pytest.mark.parametrize(("radius", "step", "other"), [(6, 1, 6), (10, 1, 7), (12, 2, 12)])
def test_two_balls_one_above_the_other_are_two_tubes(radius, gap, step, other):
    assert len(link_tubes(two_balls(radius, gap, step, other)).table) == 2


def test_balls_stay_one_tube_on_request():
    assert len(link_tubes(two_balls(8, -2), split_stacked=False).table) == 1


def test_a_tube_that_swells_and_narrows_stays_whole(discs):
    masks = discs(*[[(32, 32, 8 + 3 * np.sin(z / 2))] for z in range(40)])
    assert len(link_tubes(masks).table) == 1


def test_a_ball_whose_outline_slips_sideways_stays_whole():
    z, y, x = np.ogrid[-12:13, -14:15, -14:200]
    balls = [z**2 + y**2 + (x - 30 * k) ** 2 < 8**2 for k in range(5)]
    slipped = (z / 1.3) ** 2 + y**2 + (x - 160 - 1 * (z > 0)) ** 2 < 8**2
    assert len(link_tubes(np.any([*balls, slipped], axis=0)).table) == 6


def test_packed_nuclei_stay_apart():
    stack = simulate_nuclei(nuclei=40)
    assert score_tubes(link_tubes(stack.segments).labels, stack.truth).whole_tubes >= 0.95


def test_few_tubes_hold_several_nuclei_of_a_real_worm(real_data):
    masks = tifffile.imread(real_data / "l1-images" / "aha-1_masks.tif")[::3]
    assert mixed_tubes(link_tubes(linking_task(masks, 1, 0).segments), masks) <= 15


@pytest.mark.parametrize("name", RAW_NUCLEI)
def test_raw_nuclei_are_counted_with_no_settings(real_data, name):
    image, truth = (tifffile.imread(real_data / path) for path in RAW_NUCLEI[name])
    tubes = link_tubes(image, dots="auto")
    assert 1 / 1.5 < len(tubes.table) / (len(np.unique(truth)) - 1) < 1.5
    assert f"{tubes.dot_radius:.1f} pixels" in tubes.summary


def test_the_grain_of_an_enlarged_image_is_not_taken_for_its_dots(real_data):
    image = tifffile.imread(real_data / RAW_NUCLEI["plant-nuclei"][0])[::4]
    assert 18 < link_tubes(ndimage.zoom(image, (1, 2, 2), order=1), dots="auto").dot_radius < 30


@pytest.mark.parametrize("fault", ["none", "hot pixels", "bead", "NaN margin", "black margin"])
def test_grainy_nuclei_of_unequal_brightness_are_found_whatever_else_is_there(fault):
    rng, truth = np.random.default_rng(0), simulate_nuclei(nuclei=15, closest=1.2).truth
    image = 100.0 + 8 * rng.poisson(np.append(0.5, rng.uniform(2, 6, truth.max()))[truth])
    if fault == "hot pixels":
        image[rng.random(image.shape) < 1e-3] = 4000
    elif fault == "bead":
        image[20:24, 2:6, 2:6] = 4000
    elif fault != "none":
        margin = np.nan if fault == "NaN margin" else 0
        image = np.pad(image, [(0, 0), (30, 9), (0, 40)], constant_values=margin)
    tubes = link_tubes(image, dots="auto")
    assert len(tubes.table) == pytest.approx(15, abs=2)
    assert tubes.dot_radius == pytest.approx(7, rel=0.3)
