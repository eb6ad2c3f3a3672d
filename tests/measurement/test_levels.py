import numpy as np
import pytest
from scipy.ndimage import binary_dilation, gaussian_filter
from scipy.spatial import ConvexHull, Delaunay

import nucleonym as nn
from nucleonym import measurement
from nucleonym.masks import Masks
from nucleonym.review import Review, load_project, save_project


def reporter(worm, share, level=170):
    rng = np.random.default_rng(0)
    on = rng.random(len(worm.nuclei)) < share
    light = gaussian_filter(np.r_[0.0, level * on][worm.labels], (1.5, 0.8, 0.8))
    return on, rng.poisson(light + 30).astype(np.uint16) + 100


def measured(worm, image):
    return measurement.measure_intensities(worm.nuclei, Masks.from_array(worm.labels), [image])[0]


@pytest.mark.parametrize(
    ("share", "level"), [(0, 170), (0.15, 170), (0.5, 170), (1, 170), (0.15, 25)]
)
def test_cells_are_called_on_or_off(worm, share, level):
    on, image = reporter(worm, share, level)
    assert np.count_nonzero(measured(worm, image).on != on) <= 0.01 * len(on)


@pytest.mark.parametrize("share", [0, 0.15])
def test_a_body_that_glows_switches_no_cell_at_its_surface_on(worm, share):
    on, image = reporter(worm, share)
    voxels = np.indices(image.shape).reshape(3, -1).T
    hull = Delaunay(worm.nuclei.centres[ConvexHull(worm.nuclei.centres).vertices])
    body = binary_dilation((hull.find_simplex(voxels) >= 0).reshape(image.shape), iterations=4)
    assert np.count_nonzero(measured(worm, image + 60 * body).on != on) <= 0.01 * len(on)


def test_the_light_of_bright_neighbours_is_taken_off(worm):
    on, image = reporter(worm, 0.3)
    found = measured(worm, image)
    excess = found.mean - found.background
    faint = np.median(excess[on]) / 20
    lit = np.count_nonzero(excess[~on] > faint)
    assert np.count_nonzero(found.level[~on] > faint) < lit / 5
    assert np.median(found.level[on] / excess[on]) > 0.95


def test_calls_do_not_depend_on_gain_or_offset(worm):
    _, image = reporter(worm, 0.15)
    assert np.array_equal(measured(worm, image).on, measured(worm, image / 4096 - 1).on)


def test_levels_follow_edits_and_are_never_stale(worm, tmp_path):
    on, image = reporter(worm, 0.15)
    channels = {"channels": (worm.image, image), "channel_names": ("DAPI", "GFP")}
    specimen = nn.Specimen(**channels, masks=worm.labels, voxel_size=worm.voxel_size)
    review = Review(nn.annotate(specimen)[0], specimen)
    review.solves_at_once = False
    bright = int(worm.nuclei.ids[on][0])

    def row(review):
        return review.annotation.table.set_index("id").loc[bright]

    assert row(review)["GFP_on"] == 1
    save_project(review, tmp_path / "worm.nucleonym")
    review.move(bright, [3, 3, 3])
    assert row(review)["GFP_on"] == 0
    without_image = load_project(review.path)
    assert row(without_image)["GFP_on"] == 1
    without_image.move(bright, [3, 3, 3])
    assert np.isnan(row(without_image)["GFP_level"])


def test_measuring_again_after_edits_equals_measuring_afresh(worm):
    specimen = nn.Specimen((worm.image, reporter(worm, 0.3)[1]))
    review = Review(nn.annotate_labels(worm.labels, worm.voxel_size), specimen)
    review.solves_at_once = False
    ids = np.random.default_rng(0).permutation(review.now.nuclei.ids).tolist()

    def neighbour(id):
        return int(
            review.now.nuclei.ids[review.now.distances(review.now.position(id)).argsort()[1]]
        )

    def paint_far_speck(id):
        labels = review.now.masks.to_array()
        labels[tuple(np.rint(review.now.position(ids.pop()) + 4).astype(int))] = id
        review.take_labels(labels)

    edits = (
        review.delete,
        lambda _: review.add(review.now.vacated[-1]),
        review.split,
        lambda id: (review.undo(), review.merge(id, neighbour(id))),
        lambda id: review.move(id, review.now.position(id) + np.array([0, 1.4, 2])),
        paint_far_speck,
    )
    for edit in 2 * edits:
        edit(ids.pop())
        now = review.now
        afresh = measurement.measure_channels(now.nuclei, now.masks, specimen).nuclei
        np.testing.assert_equal(dict(now.nuclei.features), dict(afresh.features))
