import dataclasses
import hashlib
import re
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels, Layer, Points, Surface

from nucleonym import io, pipeline, simulation
from nucleonym.atlas import Atlas
from nucleonym.batch import run_screen
from nucleonym.errors import InputError
from nucleonym.gui import launch
from nucleonym.gui.docks.annotate import AnnotateDock
from nucleonym.gui.readers import get_reader, read
from nucleonym.gui.review import review_of
from nucleonym.gui.window import set_up
from nucleonym.io import zenodo
from nucleonym.naming import annotate_labels
from nucleonym.nuclei import Nuclei
from nucleonym.review import Review, export, save_project
from nucleonym.settings import ReadingSettings

VOXELS = np.random.default_rng(0).integers(0, 255, (2, 5, 12, 13), np.uint8)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sales.csv", b"month,total\n1,2\n"),
        ("notes.txt", b"Each x y z position is in the other file.\n"),
        ("camera.raw", bytes(100)),
        ("neurons.ano", b"SWCFILE=neuron.swc\n"),
    ],
)
def test_other_files_are_not_claimed(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert get_reader(str(tmp_path / name)) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("spots.csv", "x,y,z\n3,2,1\n6,5,4\n"),
        ("spots.txt", "z y x\n1 2 3\n4 5 6\n"),
        ("Results.xls", " \tXM\tYM\tSlice\n1\t3\t2\t2\n2\t6\t5\t5\n"),
        ("points.csv", "index,axis-0,axis-1,axis-2\n0,1,2,3\n1,4,5,6\n"),
        ("spots.marker", "4,3,2,0,1,,\n7,6,5,0,1,,\n"),
    ],
)
def test_any_table_of_centres_opens_without_names(viewer_model, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    [points] = viewer_model.open(tmp_path / name, plugin="nucleonym")
    assert points.data.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_dropped_atlas_opens_as_points_and_ellipsoids(viewer_model, tmp_path):
    Atlas.builtin().save(tmp_path / "L1.ATLAS")
    layers = viewer_model.open(tmp_path / "L1.ATLAS", plugin=None)
    assert [type(layer) for layer in layers] == [Surface, Surface, Points]
    np.testing.assert_allclose(layers[-1].data, Atlas.builtin().mean)


def ome_tiff(path):
    sizes = {"PhysicalSizeZ": 0.5, "PhysicalSizeY": 0.1, "PhysicalSizeX": 0.1}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["GFP", "DAPI"]}, **sizes}
    with tifffile.TiffWriter(path) as tiff:
        for voxels in (VOXELS, VOXELS[:, ::-1]):
            tiff.write(voxels, metadata=metadata, photometric="minisblack")


def ome_zarr(path):
    import zarr

    axes = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"]
    scale = [{"type": "scale", "scale": [1, 0.5, 0.1, 0.1]}]
    pyramid = {
        "version": "0.4",
        "axes": [{"name": "c", "type": "channel"}, *axes],
        "datasets": [{"path": "0", "coordinateTransformations": scale}],
    }
    channels = {"channels": [{"label": "GFP"}, {"label": "DAPI"}]}
    attributes = {"multiscales": [pyramid], "omero": channels}
    zarr.open_group(path, mode="w", zarr_format=2, attributes=attributes)["0"] = VOXELS


@pytest.mark.parametrize("reader", ["nucleonym", "napari"])
@pytest.mark.parametrize(("name", "write"), [("two.ome.tif", ome_tiff), ("a.ome.zarr", ome_zarr)])
def test_dropped_ome_files_give_what_the_command_reads(
    viewer_model, load, tmp_path, name, write, reader
):
    write(path := tmp_path / name)
    layers, scenes = viewer_model.open(path, plugin=reader), io.stack_scenes(path)
    firsts = layers[::2]
    assert len(firsts) == (len(scenes) if reader == "nucleonym" else 1)
    for layer, scene in zip(firsts, scenes, strict=False):
        specimen, read = load(layer), pipeline.load(path, ReadingSettings(scene=scene))
        assert specimen.source == read.source
        assert specimen.channel_names == ("GFP", "DAPI")
        np.testing.assert_allclose(specimen.voxel_size, (0.5, 0.1, 0.1))
        assert ("first of 2" in " ".join(specimen.notes)) == (len(firsts) < len(scenes))


def test_stage_positions_from_naparis_reader_are_not_channels(viewer_model, load, real_data):
    viewer_model.open(real_data / "formats" / "positions_MMStack.ome.tif", plugin="napari")
    with pytest.raises(InputError, match="2 stage positions"):
        load()


def test_a_damaged_file_is_refused_by_name(qapp, tmp_path):
    (tmp_path / "cut.atlas").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"cut\.atlas"):
        read(tmp_path / "cut.atlas")


def test_a_vano_link_opens_image_masks_and_pins_together(viewer_model, load, tmp_path):
    masks = np.zeros(VOXELS.shape[1:], np.uint16)
    masks[1, 2, 3], masks[3, 8, 9] = 4, 7
    centres = [[1, 2, 3], [3, 8, 9]]
    nuclei = Nuclei.at(centres, ids=[4, 7], names=["ADAL", "F"], pinned=[False, True])
    io.write_vano(tmp_path / "worm.ano", nuclei, VOXELS, masks)
    layers = viewer_model.open(tmp_path / "worm.ano", plugin=None)
    assert [type(layer) for layer in layers] == [Image, Image, Labels, Points]
    channels = sorted(layers[:2], key=lambda layer: layer.name)
    np.testing.assert_array_equal([layer.data for layer in channels], VOXELS)
    linked = load(layers[2])
    assert linked.source == pipeline.load(tmp_path / "worm.ano").source
    np.testing.assert_array_equal(linked.channels, VOXELS)
    np.testing.assert_array_equal(linked.masks, masks)
    for table in (linked.nuclei, load(layers[3]).nuclei):
        assert table.centres.tolist() == centres
        assert table.pinned.tolist() == [False, True]


def test_view_opens_files_on_one_another_with_the_nuclear_channel_chosen(viewer, tmp_path):
    sizes = {"PhysicalSizeZ": 0.5, "PhysicalSizeY": 0.1, "PhysicalSizeX": 0.1}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["GFP", "DAPI"]}, **sizes}
    tifffile.imwrite(tmp_path / "worm.ome.tif", VOXELS, metadata=metadata)
    (tmp_path / "worm.csv").write_text("Name;X;Y;Z\n<b>{z};3,5;2;1\nF;9;8;3\n")
    set_up(viewer, [tmp_path / "worm.ome.tif", tmp_path / "worm.csv"])
    (dock,) = viewer.window.dock_widgets.values()
    specimen = dock.input.value("")[1]()
    np.testing.assert_array_equal(specimen.image, VOXELS[1])
    assert specimen.source.path == tmp_path / "worm.ome.tif"
    table = viewer.layers[-1]
    np.testing.assert_allclose(table.data_to_world(table.data[0]), (0.5, 0.2, 0.35))
    assert table.text.values.tolist() == ["<b>{z}", "F"]


def test_dropped_projects_and_results_open_for_review(viewer, tmp_path, small_worm):
    image = tmp_path / "worm.tif"
    tifffile.imwrite(image, small_worm.image)
    annotation = annotate_labels(small_worm.labels)
    review = Review(dataclasses.replace(annotation, source=pipeline.load(image).source))
    export(review, tmp_path / "result.names.csv")
    save_project(review, tmp_path / "project.nucleonym")
    for name in ("result.names.csv", "project.nucleonym"):
        viewer.layers.clear()
        viewer.open(tmp_path / name, plugin="nucleonym")
        np.testing.assert_array_equal(viewer.layers[0].data, small_worm.image)
        names = review_of(viewer, viewer.layers[0]).now.nuclei.names
        assert names.tolist() == annotation.nuclei.names.tolist()
    kinds = [kind for *_, kind in read(tmp_path / "project.nucleonym")]
    assert kinds == ["image", "labels", "points"]


def test_the_demo_names_worms_that_say_they_are_simulated(viewer, finish, monkeypatch):
    monkeypatch.setattr(simulation, "sample_field", partial(simulation.simulate_field, 2))
    set_up(viewer, demo=True)
    dock = viewer.window.dock_widgets["Segment and name (nucleonym)"]
    finish(dock.jobs)
    assert "simulated" in viewer.layers[0].name
    assert len(dock.animals.reviews) == 2
    assert re.search(r"(9\d|100)\.\d% agree with the true names", dock.result.details.text())


def test_the_real_worm_is_fetched_with_its_voxel_size(viewer_model, load, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "worm.tif", VOXELS[0])
    with zipfile.ZipFile(tmp_path / "worm.zip", "w") as archive:
        archive.write(tmp_path / "worm.tif", zenodo.ZENODO_WORM.member)
    checksum = hashlib.sha256((tmp_path / "worm.zip").read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/worm.zip"
        local = replace(zenodo.ZENODO_WORM, url=url, sha256=checksum)
        monkeypatch.setattr(zenodo, "ZENODO_WORM", local)
        monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.handle_request, daemon=True).start()
        (layer,) = viewer_model.open_sample("nucleonym", "real-worm")
    np.testing.assert_array_equal(layer.data, VOXELS[0])
    np.testing.assert_allclose(load().voxel_size, local.voxel_size)
    assert "CC BY" in layer.metadata["credit"]


def test_launching_without_a_screen_says_so(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match="no screen"):
        launch()


@pytest.mark.parametrize("with_masks", [True, False])
def test_the_dock_chooses_the_layer_of_a_vano_link_with_its_pins(
    viewer_model, qtbot, tmp_path, with_masks
):
    masks = np.zeros(VOXELS.shape[1:], np.uint16)
    masks[1, 2, 3], masks[3, 8, 9] = 1, 2
    nuclei = Nuclei.at([[1, 2, 3], [3, 8, 9]], names=["ADAL", "F"], pinned=[False, True])
    io.write_vano(tmp_path / "worm.ano", nuclei, VOXELS, masks)
    if not with_masks:
        link = tmp_path / "worm.ano"
        link.write_text(link.read_text().replace("MASKIMG", "#"))
    opened_before = AnnotateDock(viewer_model)
    for data in read(tmp_path / "worm.ano"):
        viewer_model.add_layer(Layer.create(*data))
    for dock in (opened_before, AnnotateDock(viewer_model)):
        qtbot.addWidget(dock)
        assert isinstance(dock.input.layers.layer, Labels if with_masks else Points)


def test_view_lists_the_worms_of_a_results_folder(viewer, finish, tmp_path, small_worm):
    io.write_nuclei(small_worm.nuclei, tmp_path / "worm.csv")
    run_screen(tmp_path / "worm.csv", tmp_path / "results")
    set_up(viewer, [tmp_path / "results"])
    dock = viewer.window.dock_widgets["Name a batch (nucleonym)"]
    finish(dock.worms.jobs)
    assert dock.worms.folder == tmp_path / "results"


@pytest.mark.parametrize("suffix", [".ims", ".oib", ".oif", ".nd", ".stk"])
def test_napari_offers_our_reader_for_microscope_files(tmp_path, suffix):
    from npe2 import PluginManifest

    (reader,) = PluginManifest.from_file(
        Path(__file__).parents[2] / "napari.yaml"
    ).contributions.readers
    assert f"*{suffix}" in reader.filename_patterns
    (tmp_path / f"worm{suffix}").write_bytes(b"damaged")
    with pytest.raises(InputError, match=rf"^worm\{suffix}: "):
        get_reader(str(tmp_path / f"worm{suffix}"))(tmp_path / f"worm{suffix}")
