import dataclasses
import sys
import zipfile
from datetime import datetime

import numpy as np
import pynwb
import pytest
import roifile
import tifffile
from nwbinspector import Importance, inspect_nwbfile
from pydantic import ValidationError
from skimage.measure import points_in_poly

import nucleonym as nn
from nucleonym import InputError, io
from nucleonym.masks import Masks
from nucleonym.review import Review, export, exported_files
from nucleonym.settings import SubjectSettings


@pytest.fixture
def two_channels(annotation, tail):
    specimen = nn.Specimen((tail.image, tail.image // 2), ("DAPI", "GFP: 緑/a")).with_channel(0)
    return Review(annotation, specimen, title="tail")


def with_nuclei(annotation, **columns):
    return dataclasses.replace(annotation, nuclei=annotation.nuclei.replace(**columns))


def faults(path):
    found = inspect_nwbfile(path, importance_threshold=Importance.BEST_PRACTICE_VIOLATION)
    # The atlas of these tests states no species, so none is written unless the user gives it.
    return [each.message for each in found if each.message != "Subject species is missing."]


@pytest.mark.parametrize("kind", ["review", "two_channels"])
def test_each_region_outlines_its_nucleus_in_its_slice(request, kind, tmp_path):
    review = request.getfixturevalue(kind)
    export(review, path := tmp_path / "tail.rois.zip")
    result, rois = review.annotation, roifile.roiread(path)
    assert [roi.name for roi in rois] == result.nuclei.names.tolist()
    pixels = np.argwhere(np.ones(result.labels.shape[1:]))
    for roi, id, centre in zip(rois, result.nuclei.ids, result.nuclei.centres, strict=True):
        z = round(centre[0])
        wanted = (z + 1, 0, 0) if kind == "review" else (0, 0, z + 1)
        assert (roi.position, roi.c_position, roi.z_position) == wanted
        inside = points_in_poly(pixels + 0.5, roi.coordinates()[:, ::-1])
        assert np.array_equal(inside, result.labels[z].ravel() == id)


def test_a_mask_with_a_hole_and_a_speck_is_outlined_from_outside(annotation, tmp_path):
    labels, id = np.zeros((3, 9, 9), np.uint16), annotation.nuclei.ids[0]
    labels[1, 2:7, 3:9], labels[1, 4, 5], labels[1, 0, 0] = id, 0, id
    export(
        Review(dataclasses.replace(annotation, masks=Masks.from_array(labels))),
        tmp_path / "a.rois.zip",
    )
    roi = roifile.roiread(tmp_path / "a.rois.zip")[0]
    corners = [roi.coordinates().min(axis=0).tolist(), roi.coordinates().max(axis=0).tolist()]
    assert (roi.position, corners) == (2, [[3, 2], [9, 7]])


def test_centres_become_points_and_no_name_leads_out_of_the_zip(annotation, tmp_path):
    names = np.array(["P1/2L", "../up", "_/up", "", *annotation.nuclei.names[4:]], object)
    points = dataclasses.replace(with_nuclei(annotation, names=names), masks=None)
    export(Review(points), path := tmp_path / "tail.rois.zip")
    rois, nuclei = roifile.roiread(path), points.nuclei
    assert [roi.name for roi in rois[:4]] == ["P1/2L", "../up", "_/up", f"#{nuclei.ids[3]}"]
    assert {roi.roitype for roi in rois} == {roifile.ROI_TYPE.POINT}
    assert np.allclose([roi.coordinates()[0] for roi in rois], nuclei.centres[:, :0:-1], atol=1e-3)
    members = zipfile.ZipFile(path).namelist()
    assert len(set(members)) == len(nuclei)
    assert members[:2] == ["P1/2L.roi", "_/up.roi"]


def test_pynwb_reads_the_corrected_names_at_their_places(two_channels, tmp_path):
    ids, names = two_channels.now.nuclei.ids.tolist(), two_channels.now.nuclei.names
    two_channels.swap(ids[0], ids[1])
    two_channels.reject(ids[2])
    export(two_channels, path := tmp_path / "tail.nwb")
    result = two_channels.annotation
    with pynwb.NWBHDF5IO(path) as opened:
        file = opened.read()
        table = file.processing["ophys"]["ImageSegmentation"]["Nuclei"].to_dataframe()
        assert file.acquisition["channel_1"].description == "GFP: 緑/a"
        third = file.acquisition["channel_1"].order_of_images[3].data[()]
        assert np.array_equal(third.T, two_channels.specimen.channels[1][3])
        assert (file.subject.sex, file.subject.age, file.subject.strain) == ("U", "P0D/", None)
        assert "time of imaging is unknown" in file.notes
        again = io.read_specimen(path)  # while another reader has it open
    assert table.index.tolist() == ids[:2] + ids[3:]
    assert table["ID_labels"].tolist() == result.nuclei.names.tolist()
    assert table["ID_labels"].iloc[0] == names[1]
    assert np.array_equal(table["confidence"], result.confidence)
    assert np.array_equal(table["GFP_ 緑_a_level"], result.table["GFP: 緑/a_level"])
    for id, voxels in table["voxel_mask"].items():
        places = np.column_stack([voxels[axis] for axis in "zyx"])
        assert np.array_equal(places, np.argwhere(result.labels == id))
    assert faults(path) == []

    assert again.channel_names == two_channels.specimen.channel_names
    assert np.array_equal(again.channels, two_channels.specimen.channels)
    assert np.array_equal(again.masks, result.labels)
    for column in ("ids", "names", "pinned", "centres", "voxel_size"):
        assert np.array_equal(getattr(again.nuclei, column), getattr(result.nuclei, column))


@pytest.mark.parametrize("has_masks", [True, False])
def test_a_result_without_an_image_is_named_again_from_nwb(annotation, has_masks, tmp_path):
    own = np.arange(len(annotation.nuclei), dtype=float)
    titles = ("description", "colnames", "cell_index", "a/b", "a:b", "voxel_mask", "time", ".")
    result = with_nuclei(annotation, features=dict.fromkeys(titles, own))
    result = result if has_masks else dataclasses.replace(result, masks=None)
    export(Review(result), path := tmp_path / "tail.nwb")
    assert faults(path) == []
    assert len(nn.read_nuclei(path).features) == len(titles)
    [again] = nn.annotate(path, annotation.atlas)
    assert (again.masks is not None) == has_masks
    assert np.allclose(again.nuclei.physical, result.nuclei.physical)
    assert np.mean(again.nuclei.names == result.nuclei.names) > 0.8

    with pytest.raises(InputError, match="would replace this input"):
        export(Review(again), path)


@pytest.mark.parametrize(
    ("species", "sex", "written"),
    [
        ("C. elegans", "XX", ("Caenorhabditis elegans", "XX")),
        ("C. elegans", "unknown", ("http://purl.obolibrary.org/obo/NCBITaxon_6239", "U")),
        ("Pristionchus pacificus", "XO", ("Pristionchus pacificus", "M")),
    ],
)
def test_nwb_says_what_the_user_stated(points, tmp_path, species, sex, written):
    imaged = "2025-03-14T09:30+01:00"
    subject = SubjectSettings(species=species, sex=sex, age="PT2H/PT4H", strain="N2", imaged=imaged)
    export(points, path := tmp_path / "tail.nwb", subject=subject)
    with pynwb.NWBHDF5IO(path) as opened:
        file = opened.read()
        assert (file.subject.species, file.subject.sex) == written
        assert (file.subject.age, file.subject.strain) == ("PT2H/PT4H", "N2")
        assert file.session_start_time == datetime.fromisoformat(imaged)
    assert faults(path) == []


@pytest.mark.parametrize(
    "given", [{"age": "L1"}, {"age": "PT"}, {"imaged": "3/4/25"}, {"imaged": "2999-01-01"}]
)
def test_what_nwb_would_reject_is_refused_at_once(given):
    with pytest.raises(ValidationError):
        SubjectSettings(**given)


def test_a_missing_library_is_named_with_its_extra(review, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "roifile", None)
    monkeypatch.delitem(sys.modules, "nucleonym.io.imagej_rois", raising=False)
    with pytest.raises(InputError, match=r"nucleonym\[exchange\]"):
        export(review, tmp_path / "tail.rois.zip")


def test_a_cell_has_one_number_whatever_its_id_and_whichever_others_are_there(annotation, tmp_path):
    nuclei, numbers = annotation.nuclei, []
    for stem, ids in (("one", nuclei.ids), ("other", nuclei.ids[::-1] + 100)):
        names = nuclei.names.copy()
        names[5], names[: 3 * (stem == "other")] = "my cell", ""
        runs = {
            new: annotation.masks.runs[old]
            for old, new in zip(nuclei.ids, ids.tolist(), strict=True)
        }
        masks = Masks(annotation.masks.shape, runs)
        review = Review(
            dataclasses.replace(with_nuclei(annotation, ids=ids, names=names), masks=masks)
        )
        export(review, path := tmp_path / f"{stem}.common-labels.tif")
        labels, key = tifffile.imread(path), io.read_csv(exported_files(review, path)[1])
        numbers.append(dict(zip(key["name"], key["number"], strict=True)))
        for id, name in zip(ids, names, strict=True):
            assert set(labels[review.annotation.labels == id]) == {numbers[-1].get(name, 0)}
        assert dict(key.dropna(subset="id")[["name", "id"]].values) == {
            name: id for name, id in zip(names, ids, strict=True) if name
        }
    assert numbers[0] == numbers[1]
    assert len(set(numbers[0].values())) == len(annotation.atlas.names) + 1
