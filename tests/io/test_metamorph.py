"""MetaMorph's sets, written here to the description of its formats."""

import struct

import numpy as np
import pytest
import tifffile

from nucleonym import InputError, io
from nucleonym.batch import ScreenSettings
from nucleonym.batch.screens.joining import joined_inputs

SCZYX = np.random.default_rng(0).integers(1, 4000, (2, 2, 5, 12, 16)).astype(np.uint16)
ND = """"NDInfoFile", Version 2.0
"Description", Two worms,
on one slide
"DoTimelapse", FALSE
"DoStage", TRUE
"NStagePositions", 2
"Stage1", "wt 1"
"Stage2", "mutant, 1"
"DoWave", TRUE
"NWavelengths", 3
"WaveName1", "DIC"
"WaveDoZ1", FALSE
"WaveName2", "CSU_405"
"WaveDoZ2", TRUE
"WaveName3", "GFP"
"WaveDoZ3", TRUE
"DoZSeries", TRUE
"NZSteps", 5
"ZStepSize", 0,75
"WaveInFileName", TRUE
"EndFile"
"""


def write_stk(path, volume):
    """One page whose planes follow each other, with the tags UIC1 and UIC2."""
    (depth, height, width), start = volume.shape, 8 + volume.nbytes
    values = struct.pack("<4II4s", 1, 10, 1, 5, 3, b"um")
    uic1 = struct.pack("<8I", 3, 1, 4, start, 5, start + 8, 6, start + 16)
    uic2 = struct.pack("<6I", 1, 2, 2460000, 0, 2460000, 0) * depth
    first = start + len(values)
    tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 16), (262, 3, 1, 1)]
    tags += [(273, 4, 1, 8), (278, 4, 1, height), (279, 4, 1, volume[0].nbytes)]
    tags += [(33628, 4, 4, first), (33629, 5, depth, first + len(uic1))]
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
    body = volume.astype("<u2").tobytes() + values + uic1 + uic2
    path.write_bytes(struct.pack("<2sHI", b"II", 42, 8 + len(body)) + body + page + bytes(4))


def write_metaseries(path, volume, z_step=0.5):
    with tifffile.TiffWriter(path) as tiff:
        for z, plane in enumerate(volume):
            stated = {"state": "on", "x": 0.1, "y": 0.2, "units": "um"}
            stated = {f"spatial-calibration-{key}": value for key, value in stated.items()}
            stated |= {"z-position": 100 + z * z_step, "_IllumSetting_": "Confocal"}
            props = "".join(f'<prop id="{key}" value="{value}"/>' for key, value in stated.items())
            xml = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
            tiff.write(plane, description=xml, software="MetaSeries", metadata=None)


def write_set(folder, write=write_stk, suffix="STK", text=ND):
    for position, (stain, reporter) in enumerate(SCZYX, 1):
        for name in (f"exp_w1DIC_s{position}.TIF", f"exp_w3GFP_thumb_s{position}.TIF"):
            tifffile.imwrite(folder / name, stain[0])
        write(folder / f"exp_w2CSU-405_s{position}.{suffix}", stain)
        write(folder / f"exp_w3GFP_s{position}.{suffix}", reporter)
    (folder / "exp.nd").write_text(text, newline="\r\n")
    return folder / "exp.nd"


@pytest.mark.parametrize(("write", "suffix"), [(write_stk, "STK"), (write_metaseries, "TIF")])
def test_a_set_is_one_input_with_a_scene_for_each_position(tmp_path, write, suffix):
    path = write_set(tmp_path, write, suffix)
    assert io.find_inputs([tmp_path]) == {path: "image"}
    assert io.scene_names(path) == ("wt 1", "mutant, 1")
    in_a_batch = joined_inputs([path], ScreenSettings(), print)
    assert [files.name for files in in_a_batch] == ["exp_s1", "exp_s2"]
    for scene, voxels in enumerate(SCZYX):
        for specimen in (io.read_specimen(path, scene=scene), io.read_specimen(in_a_batch[scene])):
            np.testing.assert_array_equal(specimen.channels, voxels)
            assert specimen.channel_names == ("CSU_405", "GFP")
            assert specimen.voxel_size == pytest.approx([0.5, 0.2, 0.1])
            assert any("DIC" in note and "left out" in note for note in specimen.notes)
    assert joined_inputs([path], ScreenSettings(scene=1), print) == in_a_batch[1:]


def test_a_stack_without_a_z_step_takes_that_of_its_set(tmp_path):
    write_set(tmp_path, lambda path, volume: write_metaseries(path, volume, 0), "TIF")
    stack = io.read_image(tmp_path / "exp_w3GFP_s2.TIF")
    assert stack.voxel_size == pytest.approx([0.75, 0.2, 0.1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"DoTimelapse", FALSE', '"DoTimelapse", TRUE\n"NTimePoints", 3', "time series"),
        ('"DoZSeries", TRUE', '"DoZSeries", FALSE', "2D"),
        ('"NZSteps", 5', '"NZSteps", 9', "s1.STK: It is not one channel of 9 slices"),
        ('"GFP"', '"RFP"', "exp_w3RFP_s1.TIF: There is no such file"),
        ('"NWavelengths", 3', '"NWavelengths", x', "damaged"),
        ('"EndFile"', "", "cut short"),
    ],
)
def test_a_set_that_is_not_whole_stacks_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        io.read_image(write_set(tmp_path, text=ND.replace(old, new)), scene=0)


def test_a_time_lapse_is_one_input_with_a_recording_for_each_position(tmp_path):
    for position, time in np.ndindex(2, 3):
        for wave, volume in zip(("w2CSU-405", "w3GFP"), SCZYX[position] + time, strict=True):
            write_stk(tmp_path / f"exp_{wave}_s{position + 1}_t{time + 1}.STK", volume)
    path = tmp_path / "exp.nd"
    path.write_text(ND.replace('"DoTimelapse", FALSE', '"DoTimelapse", TRUE\n"NTimePoints", 3'))
    assert list(io.find_inputs([tmp_path])) == [path]
    assert io.stack_scenes(path, timed=True) == [0, 1]
    np.testing.assert_array_equal(io.read_specimen(path, scene=1, time=2).channels, SCZYX[1] + 2)
