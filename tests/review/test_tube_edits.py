import numpy as np
import pytest

from nucleonym import InputError, io, link_tubes
from nucleonym.review import TubeEdits, save_tubes
from nucleonym.review.tube_files import save_tube_table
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


@pytest.mark.parametrize("name", ["tubes.csv", "tubes.tif"])
def test_another_kind_of_file_is_never_replaced(edits, tmp_path, name):
    (tmp_path / name).write_text("my notes")
    with pytest.raises(InputError, match="in the way"):
        save_tubes(edits.tubes, tmp_path / "tubes.tif")
    with pytest.raises(InputError, match="in the way"):
        save_tube_table(edits.tubes, tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my notes"]


def test_corrections_give_way_only_to_corrections_of_the_same_stack(edits, tmp_path):
    path, linked = tmp_path / "tubes.tif", edits.tubes
    other = TubeEdits(link_tubes(simulate_bundle(1, tubes=8).segments))
    other.cut(1, 3)
    edits.cut(1, 3)
    save_tubes(edits.tubes, path)
    for tubes in (linked, other.tubes):
        with pytest.raises(InputError, match="corrected"):
            save_tubes(tubes, path)
    reopened = measure_tubes(io.read_specimen(path, labels=True).masks)
    assert np.array_equal(reopened.labels, edits.tubes.labels)
    save_tubes(reopened, path)
    edits.undo()
    save_tubes(edits.tubes, path)
    assert np.array_equal(io.read_specimen(path, labels=True).masks, linked.labels)
