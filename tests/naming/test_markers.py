import numpy as np
import pytest

import nucleonym as nn
from nucleonym.atlas import cells
from nucleonym.review import Review, load_project, save_project

ATLAS = nn.Atlas.builtin()
NAMES = np.array(ATLAS.names)


@pytest.fixture(scope="module")
def exchanged():
    """A worm whose closest pair of head cells lie nearer to each other's place, and their names."""
    centres = ATLAS.sample(np.random.default_rng(3))
    plain = nn.annotate_points(centres)
    is_right = plain.nuclei.names == NAMES
    row = np.argmax(plain.alternative_probabilities[:, 0] * is_right)
    other = ATLAS.index(plain.alternatives[row, 0])
    centres[[row, other]] = [[0.25, 0.75], [0.75, 0.25]] @ plain.expected[[row, other]]
    return centres, int(row), other


def named(centres, lit, marker):
    levels = np.random.default_rng(0).normal(10, 2, len(centres)) + 90 * np.isin(NAMES, lit)
    specimen = nn.Specimen(nuclei=nn.Nuclei.at(centres, features={"GFP": levels}))
    return nn.annotate(specimen, settings=nn.Settings(marker=marker))[0]


def test_a_marker_on_one_cell_settles_its_name(exchanged):
    centres, row, _ = exchanged
    name = NAMES[row]
    assert named(centres, [name], "").nuclei.names[row] != name
    result = named(centres, [name], f"gfp: {name}")
    assert result.nuclei.names[row] == name
    assert result.confidence[row] > 0.9


def test_a_marker_that_labels_other_cells_is_not_used(exchanged):
    centres, *_ = exchanged
    result = named(centres, NAMES[:30], "GFP: intestine")
    assert "GFP was not used" in result.notes[-1]
    assert (result.nuclei.names == NAMES).mean() > 0.96


@pytest.mark.parametrize(
    ("marker", "cause"),
    [("ADAL", "as in"), ("GFP: ADAX", "ADAX"), ("RFP: ADAL", "only GFP")],
)
def test_a_marker_that_cannot_be_read_is_refused(exchanged, marker, cause):
    with pytest.raises(nn.InputError, match=cause):
        named(exchanged[0], ["ADAL"], marker)


def test_a_marker_given_in_a_review_outlives_its_set_and_a_new_run(
    exchanged, tmp_path, monkeypatch
):
    monkeypatch.setenv("NUCLEONYM_CELL_SETS", str(tmp_path / "sets.json"))
    centres, row, _ = exchanged
    name, plain = NAMES[row], named(centres, [NAMES[row]], "")
    cells.save_cell_set("mine", [name])
    review = Review(plain)
    review.set_marker("GFP: mine")
    assert review.unsaved
    assert review.now.nuclei.names[row] == name
    save_project(review, tmp_path / "worm.nucleonym")
    cells.delete_cell_set("mine")
    reopened = load_project(tmp_path / "worm.nucleonym")
    reopened.rerun(Review(plain))
    assert reopened.now.nuclei.names[row] == name
