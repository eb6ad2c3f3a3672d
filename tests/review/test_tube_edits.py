import numpy as np
import pytest

from nucleonym import InputError, io, link_tubes
from nucleonym.review import TubeEdits, save_tubes
from nucleonym.simulation import simulate_bundle
from nucleonym.tubes import measure_tubes


@pytest.fixture
def edits():
    return TubeEdits(link_tubes(simulate_bundle(tubes=8).segments, voxel_size=(2, 0.5, 0.5)))


def test_two_edits_are_undone_and_redone_exactly(edits):
    states = [edits.tubes.labels]
    new = edits.cut(1, 3)
    states.append(edits.tubes.labels)
    assert edits.tubes.table.set_index("id").loc[[1, new], "first_slice"].tolist() == [0, 3]
    edits.join(new, 1)
    states.append(edits.tubes.labels)
    assert np.array_equal(states[2] == new, states[0] == 1)
    for step, state in ((edits.undo, 1), (edits.undo, 0), (edits.redo, 1), (edits.redo, 2)):
        step()
        assert np.array_equal(edits.tubes.labels, states[state])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda edits: edits.join(1, 1), "itself"),
        (lambda edits: edits.join(1, 0), "no tube 0"),
        (lambda edits: edits.join(1, 2), "do not branch"),
        (lambda edits: edits.cut(1, 0), "runs from slice 0 to 5"),
    ],
)
def test_a_refused_edit_changes_nothing(edits, edit, message):
    before = edits.tubes
    with pytest.raises(InputError, match=message):
        edit(edits)
    assert edits.tubes is before
    assert not edits.history.can_undo


def test_corrections_survive_saving_and_reopening(edits, tmp_path):
    save_tubes(edits.tubes, tmp_path / "tubes.tif", "µm")
    edits.cut(1, 3)
    masks, table = save_tubes(edits.tubes, tmp_path / "tubes.tif", "µm")
    saved = io.read_specimen(masks, labels=True)
    reopened = measure_tubes(saved.masks, voxel_size=saved.voxel_size)
    assert np.array_equal(reopened.labels, edits.tubes.labels)
    assert np.allclose(io.read_csv(table)["mean_radius"], reopened.table["mean_radius"])


def test_the_table_never_replaces_another_kind_of_file(edits, tmp_path):
    (tmp_path / "tubes.csv").write_text("my notes")
    with pytest.raises(InputError, match="in the way"):
        save_tubes(edits.tubes, tmp_path / "tubes.tif")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my notes"]
