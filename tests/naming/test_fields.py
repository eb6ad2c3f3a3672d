"""Several animals in one file."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

import nucleonym as nn
from benchmarks import common, fields
from nucleonym import pipeline
from nucleonym.atlas import AtlasInfo
from nucleonym.simulation import Bend, simulate_field
from nucleonym.simulation.field import egg_centres, slid_against

ATLAS = nn.Atlas.builtin()
NAMES = np.array(ATLAS.names, object)
FAR = np.array([0, 2000, 0])


def straight(seed):
    noise = np.random.default_rng(seed).normal(0, 2, ATLAS.mean.shape)
    return ATLAS.mean + noise


def bent(points, turn=2.0):
    return Bend.of(points, np.linspace(0, turn, 50)).apply(points)


def table(*bodies, **columns):
    return nn.Specimen(nuclei=nn.Nuclei.at(np.vstack(bodies), **columns))


def share_right(result, first_id, names=NAMES):
    given = dict(zip(result.nuclei.ids.tolist(), result.nuclei.names, strict=True))
    return np.mean([given.get(id) == name for id, name in enumerate(names, first_id)])


@pytest.fixture(scope="module")
def side_by_side():
    return bent(np.vstack([straight(0), straight(1) * [1, 1, -1] + [0, 88, 0]]))


def test_worms_that_lie_against_each_other_are_parted(side_by_side):
    results = nn.annotate(table(side_by_side))
    assert [result.source.animal for result in results] == [1, 2]
    first, second = sorted(results, key=lambda result: np.median(result.nuclei.ids))
    assert min(share_right(first, 1), share_right(second, 559)) > 0.97
    assert not set(first.nuclei.ids) & set(second.nuclei.ids)
    assert not pipeline.same_animal(first, second)


def test_worms_that_touch_at_the_same_place_keep_their_own_tails():
    headings = np.tanh((np.linspace(0, 1, 60) - 0.3) / 0.09)
    first, second = (
        Bend.of(worm, headings, roll=roll).apply(worm)
        for worm, roll in ((straight(0), 0.0), (straight(1), 1.5))
    )
    first = first * [-1, -1, 1]
    second += slid_against(second, first, np.array([0, 1.0, 0]), 13)
    results = nn.annotate(table(first, second))
    one, other = sorted(results, key=lambda result: np.median(result.nuclei.ids))
    assert min(share_right(one, 1), share_right(other, 559)) > 0.95


@pytest.mark.parametrize(
    ("scene", "pair", "specimens"), [(fields.at_a_point, 18, 3), (fields.with_eggs, 4, 100)]
)
def test_a_trace_that_strays_into_a_neighbour_is_mended(real_data, scene, pair, specimens):
    worms, rng = common.worms("dev"), np.random.default_rng(pair)
    atlas = common.train_atlas(specimens)
    assert min(fields.score_pair((worms[pair], worms[-1 - pair]), scene, atlas, rng)[0]) > 0.9


def test_animals_that_are_named_at_once_report_one_progress_and_can_be_cancelled():
    specimen, steps = table(*(straight(seed) + seed * FAR for seed in range(3))), []
    nn.annotate(specimen, on_progress=steps.append)
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions)
    assert {step.stage[:6] for step in steps if step.iteration} == {"1 of 3", "2 of 3", "3 of 3"}

    def cancel(step):
        if step.iteration:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        nn.annotate(specimen, on_progress=cancel)


def test_a_rough_flat_midline_picks_one_of_them(side_by_side):
    own, order = side_by_side[:558], np.argsort(-ATLAS.mean[:, 2])
    line = np.array([own[rows, 1:].mean(axis=0) for rows in np.array_split(order, 24)]) + 10
    result = nn.annotate_along(table(side_by_side), line, animal=2)
    assert share_right(result, 1) > 0.95
    assert len(result.nuclei) < 600
    assert (result.source.animal, result.given_midline.tolist()) == (2, line.tolist())
    with pytest.raises(nn.PoorFitError, match="no nuclei along"):
        nn.annotate_along(table(side_by_side), line + 5000)


def test_what_is_no_animal_is_listed_and_stops_nothing():
    rng, worm = np.random.default_rng(0), straight(0)
    egg = egg_centres(rng) + np.array([0, 170, 0])
    scrap = straight(1)[ATLAS.mean[:, 2] < -780] + FAR
    older = np.vstack([straight(2), straight(3) * [-1, -1, -1], straight(4)]) * 2
    older = older + rng.normal(0, 12, older.shape) - FAR
    [result] = nn.annotate(table(worm, egg, scrap, older))
    assert share_right(result, 1) > 0.97
    assert result.source.animal is None
    assert len(result.nuclei) == 558 + len(egg) + len(scrap) + len(older)
    assert not result.nuclei.names[558:].any()
    largest = sorted(result.left_out, key=lambda part: -part.count)[:3]
    assert [part.kind for part in largest] == ["older animal", "egg or debris", "scrap"]
    assert largest[1].centre == pytest.approx([0, 170, 0], abs=60)


def test_an_egg_against_a_worm_takes_none_of_its_nuclei():
    rng, worm = np.random.default_rng(0), bent(straight(0))
    egg = egg_centres(rng, 500) + worm[np.argsort(ATLAS.mean[:, 2])[150]]
    egg += slid_against(egg, worm, np.array([0, 1.0, 0]), 15)
    [result] = nn.annotate(table(worm, egg))
    assert share_right(result, 1) > 0.97


def test_a_crowd_that_holds_no_animal_gets_only_a_few_searches():
    heard, crowd = [], np.random.default_rng(0).random((3000, 3)) * [60, 600, 1500]
    with pytest.raises(nn.PoorFitError):
        nn.annotate(table(crowd), on_progress=heard.append)
    assert 0 < sum("body axes" in step.stage for step in heard) < 6


def test_a_worm_that_does_not_fit_is_refused_alone_and_keeps_its_number():
    scrambled = straight(1)[::4]
    scrambled[:, 2] = np.random.default_rng(0).uniform(-200, 200, len(scrambled))
    [result] = nn.annotate(table(straight(0), scrambled - FAR))
    [refused] = result.left_out
    assert (refused.kind, refused.animal, result.source.animal) == ("unresolved", 1, 2)


def test_a_field_of_eggs_is_refused_with_their_places():
    egg = egg_centres(np.random.default_rng(0), 80)
    with pytest.raises(nn.PoorFitError, match="egg") as refusal:
        nn.annotate(table(egg, egg + FAR), replace(ATLAS, info=AtlasInfo()))
    assert sorted(round(part.centre[1], -3) for part in refusal.value.left_out) == [0, 2000]


def test_a_worm_with_a_long_gap_stays_one_worm():
    kept = np.abs(ATLAS.mean[:, 2] + 350) > 150
    [result] = nn.annotate(table(bent(straight(0))[kept]))
    assert share_right(result, 1, NAMES[kept]) > 0.95
    assert not result.left_out


def test_each_worm_keeps_its_own_pins():
    names = np.full(2 * 558, "", object)
    names[[0, 558]] = NAMES[1]
    specimen = table(straight(0), straight(1) + FAR, names=names, pinned=names != "")
    assert [result.nuclei.names[0] for result in nn.annotate(specimen)] == [NAMES[1]] * 2


def test_compact_bodies_are_parted_too():
    rng = np.random.default_rng(0)
    embryo = egg_centres(rng, 60) * [2, 1, 1] + rng.normal(0, 15, (60, 3))
    names = [f"cell {number}" for number in range(60)]
    copies = [embryo + rng.normal(0, 2, embryo.shape) for _ in range(8)]
    atlas = nn.Atlas.train([nn.Nuclei.at(copy, names=names) for copy in copies[2:]])
    first, second = nn.annotate(table(copies[0], copies[1] + FAR), atlas)
    assert (share_right(first, 1, names), share_right(second, 61, names)) == (1, 1)


@pytest.fixture(scope="module")
def field():
    return simulate_field(2, scale=0.35, debris=1)


def test_an_image_is_named_in_its_own_coordinates_however_empty_it_is(field):
    margin = np.array([3, 500, 300])
    image = np.pad(field.image, np.column_stack([margin, margin]), mode="constant")
    results = nn.annotate(nn.Specimen((image,), voxel_size=field.voxel_size))
    assert len(results) == 2
    assert "egg or debris" in {part.kind for part in results[0].left_out}
    for result in results:
        assert result.masks.shape == image.shape
        centres = result.nuclei.centres.round().astype(int)
        at = field.nuclei.names[field.labels[tuple((centres - margin).T)].astype(int) - 1]
        assert np.count_nonzero(at == result.nuclei.names) > 0.9 * 558
        voxels = np.ravel_multi_index(tuple(centres.T), image.shape)
        assert np.mean(result.masks.owners(voxels) == result.nuclei.ids) > 0.99


def test_masks_keep_their_ids_and_an_empty_scene_stops_nothing(field, tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "two.ome.tif") as tiff:
        for masks in (field.labels[:, :40, :40] * 0, field.labels):
            tiff.write(masks, metadata={"axes": "ZYX"})
    results = nn.annotate(path)
    assert sorted(sorted(result.masks.runs) for result in results) == [
        worm.ids.tolist() for worm in field.worms
    ]
    assert (results[0].left_out[-1].kind, results[0].left_out[-1].scene) == ("scene", 0)
