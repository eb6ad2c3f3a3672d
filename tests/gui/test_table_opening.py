import pytest

from nucleonym.gui.readers import read


@pytest.fixture
def dock(viewer):
    return viewer.window.add_plugin_dock_widget("nucleonym", "Open table")[1]


def test_the_user_chooses_the_columns_of_a_table(viewer, dock, tmp_path):
    (path := tmp_path / "odd.csv").write_text("Worm 7\nNeurone;a;a;c, d\nADAL;1,5;2;3\nF;4;5;6\n")
    dock.file.value = path
    dock.button.click()
    assert "No row names the columns" in dock.jobs.message.text()
    assert not viewer.layers

    for role, text in {
        "name": "Neurone  (ADAL, F",
        "z": "#2  (1,5",
        "y": "#3",
        "x": "c, d",
    }.items():
        choice = dock.choices[role]
        [row] = [n for n in range(choice.count()) if choice.itemText(n).startswith(text)]
        choice.setCurrentIndex(row)
    dock.button.click()
    [points] = viewer.layers
    assert points.data.tolist() == [[1.5, 2, 3], [4, 5, 6]]
    assert points.features["name"].tolist() == ["ADAL", "F"]
    assert 'z=#2, y=#3, x="c, d", name=Neurone' in dock.jobs.message.text()


def test_a_table_in_microns_is_not_scaled_like_the_image(viewer_model, small_worm, tmp_path):
    viewer_model.add_image(small_worm.image, scale=(2, 0.5, 0.5))
    for unit, scale in {"px": (2, 0.5, 0.5), "um": (1, 1, 1)}.items():
        (path := tmp_path / "a.csv").write_text(f"z ({unit}),y ({unit}),x ({unit})\n1,2,3\n4,5,6\n")
        [(_, options, _)] = read(path, viewer_model)
        assert tuple(options["scale"]) == scale
