from dataclasses import replace

import numpy as np
import pytest

from nucleonym import Specimen, annotate, review
from nucleonym.batch import list_worms, update_summary
from nucleonym.batch.gallery import Scale, cell_pictures, read_crops, write_crops
from nucleonym.batch.gallery.storage import read_crop


def middle(crop, channel="GFP"):
    return crop.channels[channel][15:17, 15:17].mean()


def by_name(out):
    return sorted(list_worms(out), key=lambda worm: worm.name)


def test_a_gallery_shows_one_cell_on_one_scale_without_the_inputs(
    out, run, write_coded, write_centres, gfp
):
    inputs = [write_coded("a.ano", 1), write_coded("b.ano", 4), write_centres("c.csv")]
    run(inputs)
    for path in inputs:
        path.unlink()
    worms, (cell, level) = by_name(out), next(iter(gfp("a").items()))
    crops = read_crops(out, worms, cell)
    assert [middle(crop) for crop in crops[:2]] == pytest.approx([level, level + 300], rel=0.08)

    dim, bright, of_table = cell_pictures(out, worms, cell, "GFP", size=64)
    assert of_table is None
    dim_green, bright_green = (np.diff(each.getpixel((32, 32)))[0] for each in (dim, bright))
    assert dim_green / bright_green == pytest.approx(level / (level + 300), abs=0.05)
    assert cell_pictures(out, worms, cell, "mCherry") == [None] * 3
    assert cell_pictures(out, worms, "no such cell") == [None] * 3


def test_crops_follow_corrections_and_are_never_another_cells(out, run, write_coded):
    link = write_coded("worm.ano")
    run(link)
    opened = review.open_results(out / "worm.names.csv", image=False)
    first, second, lost, moved, cleared = (opened.now.names[id] for id in range(1, 6))

    def crop(cell):
        return read_crops(out, list_worms(out), [cell])[0]

    before = {id: crop(id).channels["GFP"] for id in range(1, 6)}
    opened.swap(1, 2)
    opened.confirm(4)
    opened.mark_absent(lost)
    opened.rename(5, "")
    opened.move(4, opened.now.position(4) + np.array([0, 0, 3]))
    review.save_project(opened, opened.path)
    away = link.rename(link.with_suffix(".away"))
    update_summary(out)
    assert np.array_equal(crop(first).channels["GFP"], before[2])
    assert np.array_equal(crop(second).channels["GFP"], before[1])
    assert np.array_equal(crop(5).channels["GFP"], before[5])
    assert crop(moved) is None
    assert not any(crop(name) and crop(name).has_nucleus for name in (lost, cleared))

    run(away.rename(link))
    assert crop(moved).has_nucleus
    assert not crop(lost).has_nucleus


def test_crops_of_an_image_are_not_shown_for_what_replaces_it(out, run, write_coded, write_centres):
    link = write_coded("worm.ano")
    run(link)
    link.write_text(f"ANOFILE={write_centres('store/centres.apo')}\n")
    run(link)
    (worm,) = list_worms(out)
    assert worm.quality.named
    assert read_crops(out, [worm], [1]) == [None]


def test_a_damaged_file_gives_no_picture(out, run, write_coded):
    run(write_coded("worm.ano"))
    (worm,) = list_worms(out)
    path = out / worm.crops_file
    path.write_bytes(path.read_bytes()[:-200])
    assert cell_pictures(out, [worm], [1]) == [None]


def test_crops_are_turned_by_the_animals_own_axes(tmp_path, imaged_worm, sparse_atlas):
    def crops(turn):
        image, masks = (turn(each) for each in (imaged_worm.image, imaged_worm.labels))
        ahead, back = (
            turn(np.tensordot(axis, np.indices(imaged_worm.image.shape), 1).astype(">f4"))
            for axis in sparse_atlas.body.axes[:2]
        )
        specimen = Specimen((image, ahead, back), ("DAPI", "ahead", "back"), masks).with_channel(0)
        (named,) = annotate(specimen, sparse_atlas)
        assert write_crops(named, specimen, tmp_path / "none", tmp_path / "crops")
        return read_crop(tmp_path / "crops", 30)

    upright, turned = crops(np.asarray), crops(lambda each: np.rot90(each, 1, (2, 1)).copy())
    for crop in (upright, turned):
        assert crop.channels["ahead"][16, 10] > crop.channels["ahead"][16, 22] + 3
        assert crop.channels["back"][10, 16] > crop.channels["back"][22, 16] + 3
    assert np.corrcoef(upright.stain.ravel(), turned.stain.ravel())[0, 1] > 0.95


def test_noise_is_not_stretched_into_expression(tmp_path, imaged_worm, sparse_atlas):
    noise = np.random.default_rng(0).normal(100, 5, imaged_worm.image.shape)
    specimen = Specimen((imaged_worm.image, noise), ("DAPI", "GFP"), imaged_worm.labels)
    (named,) = annotate(specimen.with_channel(0), sparse_atlas)
    write_crops(named, specimen, tmp_path / "none", tmp_path / "crops")
    crop = read_crop(tmp_path / "crops", 30)
    red, green, _ = np.asarray(Scale.of([crop], "GFP").picture(crop), float).T
    assert (green - red).mean() < 40


def test_a_shifted_channel_is_cut_where_it_is_measured(tmp_path, imaged_worm, sparse_atlas):
    channels = imaged_worm.image, np.roll(imaged_worm.image, 3, axis=2)
    specimen = Specimen(channels, ("DAPI", "GFP"), imaged_worm.labels).with_channel(0)
    (named,) = annotate(specimen, sparse_atlas)
    shifted = {**named.channels, "GFP": replace(named.channels["GFP"], shift=(0, 0, 3))}
    write_crops(replace(named, channels=shifted), specimen, tmp_path / "none", tmp_path / "crops")
    crop = read_crop(tmp_path / "crops", 30)
    assert np.corrcoef(crop.stain.ravel(), crop.channels["GFP"].ravel())[0, 1] > 0.99
