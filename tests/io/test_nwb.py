"""NeuroPAL files, laid out as the package ndx-multichannel-volume 0.1.12 writes them."""

import h5py
import numpy as np
import pytest

import nucleonym as nn
from nucleonym import InputError, io
from nucleonym.batch.atlases import read_for_training
from nucleonym.simulation import simulate_head

NUCLEI = "processing/NeuroPAL/NeuroPALSegmentation/NeuroPALNeurons"
VOXEL = [("x", "u4"), ("y", "u4"), ("z", "u4"), ("weight", "f4")]
CHANNELS = ["mTagBFP2", "CyOFP1", "GCaMP", "mNeptune 2.5", "Tag RFP-T", "mNeptune 2.5-far red"]


@pytest.fixture(scope="module")
def head():
    return simulate_head()


def write(path, head, layout="letters", rgbw=(3, 1, 0, 4), axes=(2, 1, 0)):
    red, green, blue, white = head.channels
    names, count = head.nuclei.names.tolist(), len(head.nuclei)
    with h5py.File(path, "w") as file:
        plane = file.create_group("general/optophysiology/NeuroPALImVol")
        plane["grid_spacing"] = head.voxel_size[::-1]
        plane["grid_spacing"].attrs["unit"] = "micrometers"
        plane["order_optical_channels/channels"] = CHANNELS
        volume = file.create_group("acquisition/NeuroPALImageRaw")
        volume["data"] = np.array([blue, green, white // 9, red, white, blue // 9]).T
        volume["RGBW_channels"], volume["imaging_volume"] = rgbw, h5py.SoftLink(plane.name)
        if layout == "no nuclei":
            return path
        places = [centre[None] for centre in head.nuclei.centres.round()]
        if layout == "masks":
            places = [np.argwhere(head.labels == id) for id in head.nuclei.ids]
        table = file.create_group(NUCLEI)
        table["voxel_mask"] = np.array([(*p[list(axes)], 1) for p in np.vstack(places)], VOXEL)
        ends = [count] if layout == "one region" else np.cumsum(list(map(len, places)))
        table["voxel_mask_index"], table["id"] = ends, np.arange(len(ends))
        if layout == "letters":
            table["ID_labels"] = list("".join(names))
            table["ID_labels_index"] = np.cumsum(list(map(len, names)))
        else:
            table["labels" if layout == "one region" else "ID_labels"] = names
    return path


@pytest.mark.parametrize("layout", ["letters", "words", "one region", "masks"])
def test_a_colour_stack_is_read_with_its_nuclei(head, tmp_path, layout):
    specimen = io.read_specimen(write(tmp_path / "head.nwb", head, layout))
    assert specimen.channel_names == ("blue", "green", "GCaMP", "red", "white", "channel 5")
    assert np.array_equal(specimen.channels[3], head.channels[0])
    assert (specimen.voxel_size.tolist(), specimen.source.unit) == (head.voxel_size.tolist(), "µm")
    assert specimen.nuclei.names.tolist() == head.nuclei.names.tolist()
    assert np.median(abs(specimen.nuclei.centres - head.nuclei.centres)) < 0.3
    assert not specimen.nuclei.pinned.any()
    assert np.array_equal(specimen.masks, head.labels if layout == "masks" else None)


@pytest.mark.parametrize("layout", ["letters", "no nuclei"])
def test_it_is_named_with_its_colours(head, tmp_path, layout):
    [result] = nn.annotate(
        write(tmp_path / "head.nwb", head, layout), nn.Atlas.builtin("adult-head")
    )
    assert result.source.channel == 4
    gaps = np.linalg.norm(result.nuclei.physical[:, None] - head.nuclei.physical, axis=2)
    for colour in ("red", "green", "blue"):
        true = head.nuclei.features[colour][gaps.argmin(axis=1)]
        assert np.corrcoef(result.nuclei.features[colour], true)[0, 1] > 0.8


def test_an_atlas_learns_the_files_names_and_colours(head, tmp_path):
    write(tmp_path / "head.nwb", head)
    [specimen] = read_for_training([tmp_path])
    assert specimen.nuclei.names.tolist() == head.nuclei.names.tolist()
    assert np.allclose(specimen.nuclei.voxel_size, head.voxel_size)
    assert {"red", "green", "blue"} <= specimen.nuclei.features.keys()


def test_colours_that_are_counted_from_one_are_known_by_the_last(head, tmp_path):
    names = io.read_metadata(write(tmp_path / "a.nwb", head, rgbw=(4, 2, 1, 6))).channel_names
    assert (names.index("red"), names.index("white")) == (3, 5)


def test_nuclei_that_lie_outside_the_stack_are_not_used(head, tmp_path):
    specimen = io.read_specimen(write(tmp_path / "head.nwb", head, axes=(1, 2, 0)))
    assert specimen.nuclei is None
    assert "do not lie in its stack" in specimen.notes[0]


def test_other_files_are_refused_with_their_cause(head, tmp_path):
    with h5py.File(path := tmp_path / "a.nwb", "w") as file:
        series = file.create_group("acquisition/CalciumImageSeries")
        series.attrs["neurodata_type"] = "MultiChannelVolumeSeries"
    with pytest.raises(InputError, match=r"a\.nwb: It holds a recording \(CalciumImageSeries\)"):
        nn.annotate(path)
    with h5py.File(write(path, head, "words"), "a") as file:
        del file[NUCLEI]["ID_labels"]
        file[NUCLEI]["ID_labels"] = ["ADAL", "ADAR"]
    with pytest.raises(InputError, match=f"2 names for {len(head.nuclei)} nuclei"):
        nn.annotate(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged or cut short"):
        nn.annotate(path)
