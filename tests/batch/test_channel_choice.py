"""One stain and one set of colours for the scenes of a batch that were recorded alike."""

import numpy as np
import pytest
import tifffile

from nucleonym import Atlas, io, review
from nucleonym.batch import ScreenSettings, list_worms
from nucleonym.naming.inputs import colour_order
from nucleonym.simulation import simulate_head


@pytest.fixture
def write(tmp_path, imaged_worm):
    """Write masks and two unnamed channels, each of which is dark in every nth nucleus."""
    labels = imaged_worm.labels

    def write(name, *dark):
        channels = np.stack([imaged_worm.image * (labels % n > 0) for n in dark])
        io.write_vano(tmp_path / name, imaged_worm.nuclei, channels, labels)
        return tmp_path / name

    return write


def stains(out):
    return [worm.quality.channel for worm in list_worms(out)]


def test_a_close_call_follows_the_batch_and_a_clear_one_does_not(out, run, write):
    close = write("a.ano", 12, 999)
    run(close)
    assert stains(out) == [1]
    inputs = [close, write("b.ano", 2, 999), *(write(f"c{n}.ano", 999, n) for n in (2, 3, 4))]
    assert str(run(inputs)) == "5 named"
    assert stains(out) == [0, 1, 0, 0, 0]
    [note] = (note for note in list_worms(out)[0].notes if "taken as the nuclear stain" in note)
    assert note.startswith("Channel 0")
    assert "rest of its batch" in note
    assert str(run(inputs)) == "5 unchanged"
    run(inputs, ScreenSettings(channel=1))
    assert stains(out) == [1] * 5


def test_the_batchs_stain_is_forgotten_with_the_data_it_was_chosen_for(out, run, write):
    inputs = [write("a.ano", 12, 999), write("b.ano", 999, 2), write("c.ano", 999, 3)]
    run(inputs)
    run(write("a.ano", 2, 999))
    assert stains(out) == [1, 0, 0]


def test_a_head_that_does_not_show_its_colours_takes_the_batchs(tmp_path, out, run, monkeypatch):
    for seed in range(2):
        channels = np.stack(simulate_head(seed).channels[::-1], axis=1)
        tifffile.imwrite(tmp_path / f"{seed}.tif", channels, imagej=True, metadata={"axes": "ZCYX"})
    searches = iter([lambda *_: None, colour_order.best_colours])
    monkeypatch.setattr(colour_order, "best_colours", lambda *given: next(searches)(*given))
    inputs, settings = sorted(tmp_path.glob("*.tif")), ScreenSettings(voxel_size=(0.7, 0.35, 0.35))
    for expected in ("2 named", "2 unchanged"):
        assert str(run(inputs, settings, atlas=Atlas.builtin("adult-head"))) == expected
    first = review.open_results(out / "0.names.csv").annotation
    assert first.settings.detection.colours == (3, 2, 1)
    assert any("green and blue, as in the rest of its batch" in note for note in first.notes)
