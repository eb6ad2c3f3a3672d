"""The pictures that open the report, for made-up levels whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest

import nucleonym as nn
from nucleonym import figures
from nucleonym.atlas.cells import written_names
from nucleonym.batch.summary.report.overview import side_by_side
from tests.batch.test_comparison import CELLS, Cohort


@pytest.fixture(scope="module")
def example():
    return nn.annotate_points(nn.Atlas.builtin().sample(np.random.default_rng(0)))


@pytest.fixture
def pictures(example, monkeypatch):
    """Return a comparison's figures by their titles, in place of the PNG files."""
    monkeypatch.setattr(figures, "to_png", lambda figure, dpi: figure)

    def drawn(cohort):
        groups = SimpleNamespace(of=cohort.worms["group"].to_dict())
        summary = SimpleNamespace(example=example, groups=groups)
        return dict(side_by_side(summary, cohort.compared()))

    return drawn


def labels_of(figure):
    texts = {text.get_text() for text in figure.texts}
    return {name for name, written in written_names(CELLS).items() if written in texts}


def test_each_kind_of_finding_is_marked_in_a_picture_of_its_own(pictures):
    cohort = Cohort(0)
    cohort.level[:5, cohort.mutants] = 0
    cohort.confidence[100, cohort.mutants] = np.nan
    cohort.unnamed[200:204, cohort.mutants] += 2
    reporter, lost, extra = pictures(cohort).values()
    assert labels_of(reporter) == set(CELLS[:5])
    assert labels_of(lost) == {CELLS[100]}
    assert labels_of(extra) >= set(CELLS[200:204])
    titles = [text.get_text() for text in reporter.texts if "worms)" in text.get_text()]
    assert titles == ["wt (6 worms)", "mutant (6 worms)"]


def test_a_difference_that_exposure_explains_is_not_marked(pictures):
    cohort = Cohort(0)
    cohort.level[:, cohort.mutants] /= 3
    cohort.stain[:, cohort.mutants] /= 3
    [figure] = pictures(cohort).values()
    assert not labels_of(figure)
    assert "(exposure)" in figures.notes_of(figure)[0]


def test_the_scale_reaches_a_brighter_group_of_another_comparison(pictures):
    cohort = Cohort(0, mutants=12)
    cohort.level[:, 12:] *= 10
    cohort.worms.loc[12:, "group"] = "brighter"
    [figure] = pictures(cohort).values()
    numbers = [text.get_text() for text in figure.texts if text.get_text().isdigit()]
    assert max(map(int, numbers)) >= 1000
