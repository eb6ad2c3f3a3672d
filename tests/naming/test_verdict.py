"""Real specimens that naming once claimed too much of, or refused wrongly."""

import numpy as np
import pandas as pd
import pytest

import nucleonym as nn
from benchmarks import common, postures
from nucleonym.batch.evaluation import row_accuracy, shuffled_and_turned

ODD_EMBRYOS = "20241009_JIM767_25_L5", "20241107_JIM767_25_L3"


def nuclei_of(table):
    return nn.Nuclei.at(table[["z", "y", "x"]], names=table["name"])


def frame(series, count):
    """The frame of a series that has the nearest number of cells."""
    sizes = series.groupby("t").size()
    return nuclei_of(series[series.t == (sizes.loc[: sizes.idxmax()] - count).abs().idxmin()])


def claimed(result):
    return result.confidence[result.nuclei.names != ""].mean()


@pytest.fixture(scope="module")
def embryos(real_data):
    paths = sorted((real_data / "embryo-series" / "murray").glob("*.csv"))
    return [pd.read_csv(path) for path in paths if path.stem not in ODD_EMBRYOS]


def test_tails_and_scraps_are_no_heads(real_data):
    tails = sorted((real_data / "recordings" / "tail-frames").glob("*_gt_truth.csv"))
    strangers = [pd.read_csv(path)[["z", "y", "x"]] * [1.75, 0.45, 0.45] for path in tails]
    for path in sorted((real_data / "l1-tables" / "dev").iterdir())[:3]:
        centres = nn.read_nuclei(path).centres
        strangers.append(
            centres[np.argsort(np.abs(centres[:, 2] - np.median(centres[:, 2])))[-25:]]
        )
    for centres in strangers:
        with pytest.raises(nn.PoorFitError):
            nn.annotate_points(np.asarray(centres), nn.Atlas.builtin("adult-head"))
    with pytest.raises(nn.PoorFitError) as refusal:
        nn.annotate_points(strangers[0].to_numpy())
    assert "adult-head" not in str(refusal.value)


def test_an_embryo_is_named_only_by_an_atlas_of_its_stage(embryos):
    atlas = nn.Atlas.train([frame(series, 100) for series in embryos[2:]])
    truth = shuffled_and_turned(frame(embryos[1], 100), np.random.default_rng(0))
    result = nn.annotate_points(truth, atlas)
    assert row_accuracy(result.nuclei.names, truth.names) > 0.85
    for count in (70, 150):
        with pytest.raises(nn.PoorFitError):
            nn.annotate_points(frame(embryos[1], count), atlas)


def test_a_scrap_is_no_embryo_though_a_few_of_its_nuclei_fit(embryos):
    atlas = nn.Atlas.train([frame(series, 100) for k, series in enumerate(embryos) if k % 4])
    scrap = postures.presented(common.worms("dev")[3], postures.part(0.3, 0.5), 3)
    with pytest.raises(nn.PoorFitError):
        nn.annotate_points(scrap.centres, atlas)


def test_an_embryo_of_13_cells_is_named_or_refused(real_data, embryos):
    atlas = nn.Atlas.train([frame(series, 13) for series in embryos])
    truth = frame(pd.read_csv(real_data / "embryo-series" / "uncompressed.csv"), 13)
    try:
        result = nn.annotate_points(truth, atlas)
    except nn.PoorFitError:
        return
    assert row_accuracy(result.nuclei.names, truth.names) > 0.5 or claimed(result) < 0.7


def test_nuclei_that_the_atlas_has_no_names_for_are_no_cause_for_refusal(real_data):
    path = real_data / "recordings" / "moving-head.csv"
    table = pd.read_csv(path, keep_default_na=False, dtype={"name": str})
    volumes = [nuclei_of(rows) for _, rows in table.groupby("t")]
    atlas = nn.Atlas.train(volumes[::82])
    shares = []
    for truth in volumes[7::100]:
        [result] = nn.annotate(nn.Specimen(nuclei=nn.Nuclei.at(truth.centres)), atlas)
        shares.append(row_accuracy(result.nuclei.names, truth.names))
    assert np.mean(shares) > 0.8


def test_heads_that_seem_to_lie_the_other_way_leave_left_and_right_in_doubt(real_data):
    for name in ("SK1_20221106-21-00-09", "SK1_20221106-21-23-19", "SK1_20230322-18-57-04"):
        head = nn.read_nuclei(real_data / "adult-heads" / "raw" / f"{name}.csv")
        result = nn.annotate_points(head, nn.Atlas.builtin("adult-head"))
        assert claimed(result) < 0.7
        assert "Left and right" in result.handedness_note
