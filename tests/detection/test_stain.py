import numpy as np
import pytest
from scipy import ndimage

from nucleonym import detection, io
from nucleonym.detection.coverage import shares_lit
from nucleonym.specimen import Source, Specimen


@pytest.mark.parametrize(
    ("names", "stain"),
    [
        (["GFP", "Nucleus"], 1),
        (["488", "H33342"], 1),
        (["561 nm", "488 nm", "405 nm"], 2),
        (["nuclear GFP", "DAPI"], 1),
        (["Leica/ALEXA 488", "Leica/TO-PRO-3"], 1),
        (["Alexa 405", "DRAQ5"], 1),
        (["nuclear GFP", "channel 1"], None),
        (["DAPI", "DAPI brightfield"], None),
        (["nucleolus", "14050"], None),
    ],
)
def test_the_stain_is_known_by_its_name(names, stain):
    assert detection.stain_by_name(names) == stain


@pytest.fixture(scope="module")
def others(phantom):
    """Channels that are not the stain."""
    rng = np.random.default_rng(0)
    shape = phantom.image.shape
    return {
        "reporter": rng.poisson(ndimage.gaussian_filter(200.0 * (phantom.labels % 3 == 1), 1) + 3),
        "spots": rng.poisson(ndimage.gaussian_filter(9e3 * (rng.random(shape) < 5e-4), 1.3) + 3),
        "transmitted": 120 + 300 * ndimage.gaussian_filter(rng.normal(size=shape), 3),
        "empty": np.zeros(shape),
    }


@pytest.mark.parametrize("kind", ["reporter", "spots", "transmitted", "empty"])
def test_an_unnamed_stain_is_found_from_the_data_and_said(phantom, others, kind):
    specimen = detection.interpret(Specimen((others[kind], phantom.image)))
    assert specimen.source.channel == 1
    assert "Channel 1" in specimen.notes[0]


def test_the_stain_lights_more_nuclei_than_a_clearer_reporter(phantom):
    lit = 200.0 * (phantom.labels % 5 > 0)
    reporter = np.random.default_rng(0).poisson(ndimage.gaussian_filter(lit, 1) + 1)
    shares = shares_lit((reporter, phantom.image, np.roll(phantom.image, 10, 2)), 0)
    assert shares == pytest.approx([0.8, 1, 0], abs=0.06)


def test_the_even_marker_of_real_frames_is_not_their_activity(real_data):
    paths = sorted((real_data / "recordings/tail-frames").glob("*.tif"))
    chosen = [detection.interpret(io.read_specimen(path)).source.channel for path in paths]
    assert chosen.count(0) >= 5  # In one frame the worm moved between its channels.


def test_a_chosen_or_named_channel_is_not_second_guessed(phantom, others):
    channels = (phantom.image, others["reporter"])
    for specimen in (
        Specimen(channels, ("GFP", "DAPI")),
        Specimen(channels, source=Source(channel=1)),
    ):
        settled = detection.interpret(specimen)
        assert (settled.source.channel, settled.notes) == (1, ())


def test_an_image_that_holds_masks_has_no_channel(phantom):
    specimen = detection.interpret(Specimen((phantom.labels,), ("DAPI",)).with_channel(0))
    assert specimen.masks is not None
    assert (specimen.source.channel, specimen.source.channel_name) == (None, "")
