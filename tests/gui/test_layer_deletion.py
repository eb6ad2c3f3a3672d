"""A crash would end the test run, so this file starts itself as a program."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("ours", ["dock", "layer"])
def test_layers_can_be_deleted_one_by_one(ours, tmp_path):
    (tmp_path / "worm.csv").write_text("name,z,y,x\nADAL,1,2,3\nF,4,50,60\n")
    command = [sys.executable, __file__, ours, str(tmp_path / "worm.csv")]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (run.returncode, run.stdout.split()[-1:]) == (0, ["survived"]), run.stderr


def delete_layers_one_by_one(ours, table):
    import napari
    import numpy as np
    from qtpy.QtTest import QTest

    viewer = napari.Viewer()
    if ours == "dock":
        viewer.window.add_plugin_dock_widget("nucleonym", "Load atlas")
    elif ours == "layer":
        viewer.open(table, plugin="nucleonym")
    rng = np.random.default_rng(0)
    viewer.add_image(rng.random((8, 64, 640)))
    viewer.add_labels(rng.integers(0, 9, (8, 64, 640)))
    viewer.add_points(rng.random((500, 3)) * (7, 63, 630), text={"string": {"constant": "F"}})
    viewer.add_labels(rng.integers(0, 9, (8, 64, 640)))
    QTest.qWait(200)
    while viewer.layers:
        viewer.layers.selection.active = viewer.layers[0]
        QTest.qWait(100)
        viewer.layers.remove_selected()
        QTest.qWait(150)
    viewer.close()
    print("survived")


if __name__ == "__main__":
    delete_layers_one_by_one(*sys.argv[1:])
