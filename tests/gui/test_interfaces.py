"""Python, the command, the batch dock and the main dock give the same files."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

import nucleonym as nn
from nucleonym import io, pipeline
from nucleonym.cli import app
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.docks.batch import BatchDock
from nucleonym.gui.review import review_of
from nucleonym.review import Review, export

CALIBRATED = {"imagej": True, "resolution": (4, 4)}
SPACING = {"spacing": 0.25, "unit": "um"}


def image(folder, worm):
    channels = np.stack([worm.image, worm.image[::-1] // 50], axis=1).astype(np.uint16)
    tifffile.imwrite(
        folder / "worm.tif", channels, metadata={"axes": "ZCYX", **SPACING}, **CALIBRATED
    )
    return folder / "worm.tif"


def masks(folder, worm):
    ids = 3 * worm.labels.astype(np.float32)
    tifffile.imwrite(folder / "worm.tif", ids, metadata={"axes": "ZYX", **SPACING}, **CALIBRATED)
    return folder / "worm.tif"


def table(folder, worm):
    """With a pin, intensities and rows that are no nuclei, as VANO's tables have."""
    names = ["*FIX*" + worm.nuclei.names[0], *[""] * (len(worm.nuclei) - 1), "*NOUSE*"]
    places = np.vstack([worm.nuclei.centres, [1, 1, 1]])
    rows = [
        f"{id},{id},{name},,{z:.1f},{x:.1f},{y:.1f},200,{id % 97 + 0.5},3,{id % 13 + 90},0"
        for id, (name, (z, y, x)) in enumerate(zip(names, places, strict=True), 1)
    ]
    (folder / "worm.apo").write_text("\n".join(rows) + "\n")
    return folder / "worm.apo"


def link(folder, worm):
    pinned = np.arange(len(worm.nuclei)) == 0
    nuclei = worm.nuclei.replace(names=np.where(pinned, worm.nuclei.names, ""), pinned=pinned)
    io.write_vano(folder / "worm.ano", nuclei, worm.image, worm.labels)
    return folder / "worm.ano"


@pytest.mark.parametrize(
    ("write", "reader"),
    [(image, "napari"), (masks, "napari"), (table, "nucleonym"), (link, "nucleonym")],
)
def test_every_interface_gives_the_same_tables_and_exports(
    viewer_model, qtbot, finish, tmp_path, small_worm, write, reader
):
    folders = {name: tmp_path / name for name in ("input", "python", "command", "batch", "dock")}
    for folder in folders.values():
        folder.mkdir()
    path = write(folders.pop("input"), small_worm)
    kind, suffix = ("vano", ".ano") if write is link else ("apo", ".apo")

    def save(review, folder):
        for name in ("worm.names.csv", f"worm.names{suffix}"):
            export(review, folder / name)

    (result,) = nn.annotate(path)
    save(Review(result, pipeline.load(path)), folders["python"])

    arguments = ["annotate", path, "-o", folders["command"], "--export", kind, "--jobs", 1]
    run = CliRunner().invoke(app, list(map(str, arguments)))
    assert run.exit_code == 0, run.output

    batch, dock = BatchDock(viewer_model), AnnotateDock(viewer_model)
    qtbot.addWidget(batch)
    qtbot.addWidget(dock)
    batch.choose_output(folders["batch"])
    batch.inputs.add([path])
    batch.settings["export"].value, batch.where["jobs"].value = kind, "1"
    batch.run_button.click()
    assert "1 named" in finish(batch.jobs)

    viewer_model.open(path, plugin=reader)
    dock.button.click()
    assert finish(dock.jobs) == ""
    review = review_of(viewer_model, dock.input.layers.layer)
    assert review.source == result.source
    pd.testing.assert_frame_equal(review.annotation.table, result.table)
    save(review, folders["dock"])

    expected = {file.name: file.read_bytes() for file in folders["python"].glob("worm.*")}
    assert ("worm.labels.tif" in expected) == (write is not table)
    for interface, folder in folders.items():
        for name, content in expected.items():
            assert (folder / name).read_bytes() == content, f"{name} from the {interface}"
    if write is masks:
        assert result.nuclei.ids.tolist() == (3 * small_worm.nuclei.ids).tolist()
    if write is table:
        before, after = (
            pd.read_csv(file, header=None, comment="#")
            for file in (path, folders["dock"] / "worm.names.apo")
        )
        pd.testing.assert_frame_equal(after.iloc[:, 4:12], before.iloc[:, 4:12])
