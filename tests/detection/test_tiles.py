"""A large image is searched in tiles, which must give what one search of all of it gives."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial import KDTree

from nucleonym import detection
from nucleonym.detection import tiles, windows
from nucleonym.detection.dense_layer import weighted_sums
from nucleonym.settings import DetectionSettings

SETTINGS = DetectionSettings(radius=6)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(windows, "_KEPT_VOXELS", 200_000)
    monkeypatch.setattr(tiles, "_MOST_VOXELS", 120_000)
    monkeypatch.setattr(tiles, "_OVERHEAD", 40_000)


def segmented(image):
    tissue = detection.Tissue.search(image, 1, SETTINGS)
    return tissue, *tissue.segment(tissue.hypotheses.take(detection.thin(tissue.hypotheses)))


def test_tiles_cover_each_cell_once_and_little_else():
    along = np.arange(400)
    cells, shape = np.column_stack([along % 5, along, along]), np.array([33, 2800, 2800])
    covered = tiles.cover(cells, shape)
    held = np.array([tile.holds(cells * tiles.CELL) for tile, _ in covered])
    assert (held.sum(axis=0) == 1).all()
    assert all(own[rows].all() for own, (_, rows) in zip(held, covered, strict=True))
    assert sum(tile.size for tile, _ in covered) < 0.05 * shape.prod()


def test_seams_leave_no_trace_in_nuclei_or_masks(phantom, request):
    _, whole_masks, whole = segmented(phantom.image)
    request.getfixturevalue("small_tiles")
    tissue, masks, found = segmented(phantom.image)
    assert len(tissue.parts[0][1].grid.tiles) > 4
    distances, rows = KDTree(whole.centres).query(found.centres)
    assert len(found) == len(whole) == 30
    assert distances.max() < 0.3
    for id, other in zip(found.ids.tolist(), whole.ids[rows].tolist(), strict=True):
        differing = np.setxor1d(masks.voxels(id), whole_masks.voxels(other))
        assert len(differing) < 0.1 * len(masks.voxels(id))


@pytest.mark.usefixtures("small_tiles")
def test_masks_that_meet_on_a_seam_do_not_overlap(phantom):
    evidence = detection.prepare(phantom.image, 1, SETTINGS)
    swollen = phantom.truth.replace(radii=2.2 * phantom.truth.radii)
    voxels = detection.outline(evidence, swollen)[0].voxels(*swollen.ids.tolist())
    assert len(np.unique(voxels)) == len(voxels)


@pytest.mark.usefixtures("small_tiles")
def test_a_second_look_reaches_into_tiles_and_empty_space(phantom):
    tissue = segmented(np.pad(phantom.image, [(0, 0), (0, 150), (0, 0)], constant_values=3))[0]
    places = np.vstack([phantom.truth.centres + 2, [30, 200, 60]])
    found = tissue.look_near(places, tissue.hypotheses)
    assert np.abs(found.centres[:-1] - phantom.truth.centres).max() < 1
    assert found.scores[:-1].min() > 0.9
    assert found.scores[-1] == 0


def test_a_wide_field_is_never_resampled_whole(phantom):
    small = phantom.image[::2, ::2, ::2]
    field = np.full((len(small), 900, 900), 3, np.uint8)
    field[:, : small.shape[1], : small.shape[2]] = small
    field[:, -small.shape[1] :, -small.shape[2] :] = small
    detection.find_hypotheses(detection.prepare(small))  # compiling allocates too
    tracemalloc.start()
    evidence = detection.prepare(field, 1, DetectionSettings(radius=3))
    hypotheses = detection.find_hypotheses(evidence)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(detection.thin(hypotheses)) == 60
    assert peak < evidence.grid.whole.size  # a quarter of the bytes of the whole grid


@pytest.mark.parametrize(("rows", "inputs"), [(0, 4), (1, 3), (14, 9), (27, 16)])
def test_a_layer_is_a_matrix_product_plus_biases(rows, inputs):
    rng = np.random.default_rng(0)
    values, layer = rng.normal(size=(rows, inputs)), rng.normal(size=(inputs + 1, 21))
    sums = weighted_sums(values.astype(np.float32), layer)
    np.testing.assert_allclose(sums, values @ layer[:-1] + layer[-1], atol=1e-5)
