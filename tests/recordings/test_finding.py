"""Finding and measuring the nuclei of every volume, on a small simulated head."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from nucleonym import Nuclei, Settings, Specimen, pipeline
from nucleonym.errors import InputError
from nucleonym.recordings.finding import find_volumes
from nucleonym.recordings.finding.finder import Finder
from nucleonym.recordings.finding.roles import named_roles
from nucleonym.settings import RecordingSettings
from nucleonym.simulation import simulated_recording


def series_of(specimens):
    def specimen(index):
        if specimens[index] is None:
            raise InputError("The file is cut short.")
        return specimens[index]

    return SimpleNamespace(times=np.arange(len(specimens)), specimen=specimen)


@pytest.fixture(scope="module")
def movie():
    return simulated_recording(volumes=8, neurons=24)


@pytest.fixture(scope="module")
def specimens(movie):
    return [movie.specimen(index) for index in movie.times]


@pytest.fixture(scope="module")
def found(specimens):
    return find_volumes(series_of(specimens), Settings())


def test_nuclei_are_found_and_their_levels_follow_the_truth(movie, found):
    assert found[1:] == (("RFP_level", "GCaMP_level"), "RFP_level", "GCaMP_level", ())
    nuclei = found.volumes.nuclei.take(found.volumes.volume_of == 5)
    distances, rows = KDTree(nuclei.physical).query(movie.nuclei(5).physical)
    assert np.mean(distances < 1) > 0.9
    ratios = (nuclei.features["GCaMP_level"] / nuclei.features["RFP_level"])[rows]
    true = movie.brightness[1] / movie.brightness[0] * (1 + movie.activity[:, 5])
    assert np.corrcoef(ratios, true)[0, 1] > 0.95


def test_levels_are_those_of_a_still(specimens):
    still = pipeline.segment(specimens[0].with_channel(0))
    masked = specimens[0].replace(masks=still.masks.to_array())
    nuclei = find_volumes(series_of([masked]), Settings()).volumes.nuclei
    assert nuclei.ids.tolist() == still.nuclei.ids.tolist()
    for title in ("RFP_level", "GCaMP_level"):
        assert nuclei.features[title] == pytest.approx(still.nuclei.features[title], rel=0.1)


def test_bad_volumes_are_marked_and_a_dim_one_is_not(specimens):
    def changed(index, change):
        channels = tuple(change(image).astype(np.uint16) for image in specimens[index].channels)
        return specimens[index].replace(channels=channels)

    damaged = [
        changed(0, lambda image: np.random.default_rng(0).normal(100, 4, image.shape)),
        changed(1, lambda image: ndimage.uniform_filter1d(image, 25)),
        None,
        changed(3, lambda image: 0 * image),
        changed(4, lambda image: image / 4),
        *specimens[5:],
    ]
    volumes, *_, notes = find_volumes(series_of(damaged), Settings())
    assert volumes.faults == ("empty", "blurred", "unreadable", "empty", "", "", "", "")
    assert volumes.starts[4] == 0
    assert np.diff(volumes.starts[4:]).min() > 20
    assert notes == ("Some volumes were left out: 1 blurred, 2 empty, 1 unreadable.",)


def test_channels_without_names_are_told_by_their_contents(specimens):
    turned = [each.replace(channels=each.channels[::-1], channel_names=()) for each in specimens]
    found = find_volumes(series_of(turned[3:6]), Settings())
    assert (found.marker, found.indicator) == ("channel 1_level", "channel 0_level")
    assert "By their contents" in found.notes[-1]


def test_an_indicator_beside_a_channel_of_noise_has_no_marker(specimens):
    noise = np.random.default_rng(0).poisson(50, specimens[0].image.shape)
    alone = specimens[4].replace(channels=(noise, specimens[4].channels[1]), channel_names=())
    found = find_volumes(series_of([alone]), Settings())
    assert (found.marker, found.indicator) == ("", "channel 1_level")
    assert len(found.volumes.nuclei) > 15


@pytest.mark.parametrize(
    ("names", "options", "roles"),
    [
        (["GCaMP6s", "mCherry"], {}, (1, 0)),
        (["channel 0"], {"channel": 0}, (None, None)),
        (["green", "red"], {}, (1, 0)),
        (["GFP", "jRGECO1a (red)"], {}, (None, 1)),
        (["mNeptune", "TagRFP", "GFP"], {}, (1, 2)),
        (["RFP", "GFP"], {"channel": 1, "indicator": 0}, (1, 0)),
        (["RFP", "GCaMP"], {"channel": 1}, (None, 1)),
    ],
)
def test_roles_by_name_or_as_stated(names, options, roles):
    assert named_roles(names, RecordingSettings(**options)) == roles


def test_a_table_keeps_its_rows_and_its_level_columns_are_channels():
    features = {"volume": 3, "GCaMP": [1, 9], "GCaMP max": 12, "RFP": [5, 6]}
    table = Specimen(nuclei=Nuclei.at([[0, 0, 0], [1, 2, 3]], features=features))
    found = find_volumes(series_of([table] * 3), Settings())
    assert found[1:4] == (("GCaMP", "RFP"), "RFP", "GCaMP")
    assert found.volumes.starts.tolist() == [0, 2, 4, 6]


def test_a_marker_is_the_channel_that_changes_least_even_if_it_is_less_even():
    rng = np.random.default_rng(0)
    centres, marker = rng.uniform(0, 50, (30, 3)), rng.lognormal(0, 0.6, 30)
    columns = ({"mean 1": rng.uniform(1, 2, 30), "mean 2": marker} for _ in range(4))
    tables = [Specimen(nuclei=Nuclei.at(centres, features=each)) for each in columns]
    assert find_volumes(series_of(tables), Settings())[2:4] == ("mean 2", "mean 1")


def test_a_cache_spares_only_the_volumes_that_are_the_same(specimens, found, tmp_path, monkeypatch):
    find_volumes(series_of(specimens), Settings(), cache=tmp_path)
    searched, see = [], Finder.see
    monkeypatch.setattr(Finder, "see", lambda *given: searched.append(1) or see(*given))
    first, second, *_ = tmp_path.iterdir()
    first.unlink()
    second.write_bytes(second.read_bytes()[:100])
    resumed = find_volumes(series_of(specimens), Settings(), cache=tmp_path).volumes.nuclei
    assert len(searched) == 2
    assert np.array_equal(resumed.centres, found.volumes.nuclei.centres)
    assert np.array_equal(*(n.features["GCaMP_level"] for n in (resumed, found.volumes.nuclei)))
    find_volumes(series_of(specimens[:1]), Settings(radius=1.4), cache=tmp_path)
    assert len(searched) == 3


def test_a_movie_of_nothing_is_refused(specimens):
    blank = specimens[0].replace(channels=tuple(0 * image for image in specimens[0].channels))
    with pytest.raises(InputError, match="blank"):
        find_volumes(series_of([blank] * 2), Settings())
