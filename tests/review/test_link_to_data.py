"""Corrections stay with the image and the nuclei that they were made on."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile

from nucleonym import InputError, LeftOut, Source, Specimen, pipeline
from nucleonym.review import (
    Review,
    SavedElsewhereError,
    attach_if_own,
    export,
    load_project,
    load_specimen,
    open_results,
    save_project,
)

OTHER_IMAGES = {
    "z reversed": lambda image: image[::-1],
    "x reversed": lambda image: image[..., ::-1],
    "shifted": lambda image: np.roll(image, 4, axis=2),
}


@pytest.fixture
def named(annotation, tail, tmp_path):
    tifffile.imwrite(tmp_path / "tail.tif", tail.image)
    specimen = pipeline.load(tmp_path / "tail.tif")
    return Review(replace(annotation, source=specimen.source), specimen)


@pytest.fixture
def table(named, tmp_path):
    export(named, tmp_path / "tail.names.csv")
    return tmp_path / "tail.names.csv"


def names_by_voxel(annotation):
    names = np.full(annotation.labels.max() + 1, "", object)
    names[annotation.nuclei.ids] = annotation.nuclei.names
    return names[annotation.labels]


@pytest.mark.parametrize("change", OTHER_IMAGES)
def test_a_replaced_image_is_not_shown_under_the_masks(named, tail, tmp_path, change):
    named.swap(1, 2)
    save_project(named, tmp_path / "tail.nucleonym")
    tifffile.imwrite(tmp_path / "tail.tif", OTHER_IMAGES[change](tail.image))
    opened = load_project(named.path)
    assert opened.image is None
    assert "does not hold the data" in opened.image_problem
    assert opened.now.names == named.now.names


def test_the_image_is_known_in_another_format_and_channel_order(named, tail, tmp_path):
    channels = np.stack([tail.image[::-1], tail.image])
    tifffile.imwrite(tmp_path / "new.ome.tif", channels, metadata={"axes": "CZYX"})
    load_specimen(named, tmp_path / "new.ome.tif")
    assert (named.source.path.name, named.source.channel) == ("new.ome.tif", 1)
    assert np.array_equal(named.image, tail.image)


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.parametrize("change", OTHER_IMAGES)
def test_without_a_fingerprint_the_nuclei_must_lie_on_the_image(annotation, tail, change, masks):
    old = replace(annotation, source=Source(channel=0), masks=annotation.masks if masks else None)
    review, other = Review(old), OTHER_IMAGES[change](tail.image)
    assert not attach_if_own(review, Specimen((other,)))
    assert attach_if_own(review, Specimen((other, tail.image)))
    assert review.source.fingerprint == Specimen((tail.image,)).fingerprint()


def test_corrections_are_not_carried_to_a_run_on_other_data(named, points, annotation, tail):
    named.confirm(1)
    with pytest.raises(InputError, match="other data"):
        named.rerun(Review(annotation, Specimen((tail.image[::-1],))))
    points.confirm(1)
    moved = annotation.nuclei.replace(centres=annotation.nuclei.centres + 5)
    with pytest.raises(InputError, match="other data"):
        points.rerun(Review(replace(annotation, nuclei=moved, masks=None)))


@pytest.mark.parametrize("deleted", [1, 20, 47])
@pytest.mark.parametrize("baseline", [True, False])
def test_names_follow_renumbered_masks(table, annotation, deleted, baseline, monkeypatch):
    labels = np.where(annotation.labels == deleted, 0, annotation.labels)
    renumbered = np.unique(labels, return_inverse=True)[1].astype(np.uint8)
    tifffile.imwrite(table.with_name("tail.labels.tif"), renumbered)
    if not baseline:
        shutil.rmtree(table.with_name(".review"))
        monkeypatch.setattr("nucleonym.Atlas.builtin", lambda name: annotation.atlas)
    opened = open_results(table).annotation
    assert np.array_equal(opened.labels, labels)
    assert (names_by_voxel(opened) == names_by_voxel(annotation))[labels > 0].all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labels: labels % 16, "16 bits"),
        (lambda labels: labels.clip(0, 20), "16 bits"),
        (lambda labels: labels[:, ::-1, ::-1], "do not lie on"),
    ],
)
def test_masks_that_lost_their_ids_or_places_are_refused(table, annotation, change, message):
    tifffile.imwrite(table.with_name("tail.labels.tif"), change(annotation.labels))
    with pytest.raises(InputError, match=message):
        open_results(table)


@pytest.mark.parametrize("ids", ["renumbered", "dropped"])
def test_names_follow_rows_that_lost_their_ids(table, annotation, ids):
    frame = pd.read_csv(table, keep_default_na=False).sample(frac=1, random_state=0)
    frame = frame.assign(id=range(len(frame))) if ids == "renumbered" else frame.drop(columns="id")
    frame.to_csv(table, index=False)
    now = open_results(table).now
    assert list(now.nuclei.names) == list(annotation.nuclei.names)
    assert not now.corrected


@pytest.mark.parametrize("share", [0, 0.002, 0.04, 0.35, 0.6, 0.9])
def test_a_table_that_is_cut_short_loses_nothing_and_says_so(table, annotation, share):
    content = table.read_bytes()
    table.write_bytes(content[: int(share * len(content))])
    opened = open_results(table)
    assert list(opened.now.nuclei.names) == list(annotation.nuclei.names)
    assert "cut short" in opened.notes[0]


def test_features_and_settings_are_saved(annotation, tmp_path):
    count = len(annotation.nuclei)
    features = {"red": np.arange(count, dtype=float), "a/b": np.full(count, "=x", object)}
    review = Review(replace(annotation, nuclei=annotation.nuclei.replace(features=features)))
    review.split(1)
    save_project(review, tmp_path / "tail.nucleonym")
    table = load_project(review.path).annotation.table
    assert table["red"].tolist()[:count] == list(range(count))
    assert table["a/b"].tolist() == ["=x"] * count + [""]


def test_a_save_does_not_erase_another_windows_corrections(table):
    first, second = open_results(table), open_results(table)
    first.swap(1, 2)
    save_project(first, first.path)
    second.confirm(3)
    with pytest.raises(SavedElsewhereError):
        save_project(second, second.path)
    assert open_results(table).now.names == first.now.names
    first.confirm(4)
    save_project(first, first.path)


def test_a_result_stays_the_same_animal_of_its_field(named, tmp_path):
    egg = LeftOut("egg or debris", "It is round.", 80, (1, 2, 3), ((0, 0, 0), (4, 5, 6)))
    second = replace(named.annotation, source=named.source.replace(animal=2), left_out=(egg,))
    review = Review(second, named.specimen)
    review.confirm(1)
    save_project(review, tmp_path / "second.nucleonym")
    opened = load_project(tmp_path / "second.nucleonym")
    assert opened.image is not None
    assert (opened.source.animal, opened.annotation.left_out) == (2, (egg,))
