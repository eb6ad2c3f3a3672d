import errno
import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from nucleonym import Atlas, InputError, annotate_points, pipeline
from nucleonym.archives import read_members
from nucleonym.review import Review, State, load_project, save_project
from nucleonym.review.files.project import write_members
from nucleonym.settings import ReadingSettings
from nucleonym.simulation import Bend


@pytest.fixture
def saved(review, tmp_path):
    save_project(review, tmp_path / "tail.nucleonym")
    return review.path


def test_a_deleted_nucleus_stays_deleted(review, saved):
    review.delete(1)
    assert review.unsaved
    save_project(review, saved)
    assert not review.unsaved
    reopened = load_project(saved).annotation
    assert 1 not in reopened.nuclei.ids
    assert 1 not in reopened.labels


def test_the_atlas_is_kept_and_nothing_is_pickled(review, saved):
    atlas = load_project(saved).now.annotation.atlas
    assert atlas.names == review.now.annotation.atlas.names
    assert np.array_equal(atlas.mean, review.now.annotation.atlas.mean)
    with np.load(saved, allow_pickle=False) as arrays:
        assert list(arrays["arrays/names"]) == list(review.now.nuclei.names)


def test_the_image_and_its_channel_are_found_after_a_move(annotation, tail, tmp_path):
    old = tmp_path / "old"
    for folder in ("images", "projects"):
        (old / folder).mkdir(parents=True)
    image = old / "images" / "tail.tif"
    channels = np.stack([0 * tail.image, tail.image], axis=1)
    tifffile.imwrite(image, channels, imagej=True, metadata={"axes": "ZCYX"})
    source = pipeline.load(image, ReadingSettings(channel=1)).source
    save_project(Review(replace(annotation, source=source)), old / "projects" / "a.nucleonym")

    alone = shutil.copy(old / "projects" / "a.nucleonym", tmp_path)
    assert np.array_equal(load_project(alone).image, tail.image)
    new = old.rename(tmp_path / "new")
    assert np.array_equal(load_project(new / "projects" / "a.nucleonym").image, tail.image)
    assert load_project(alone).image is None
    beside = shutil.copy(new / "images" / "tail.tif", tmp_path)
    assert np.array_equal(load_project(alone).image, tail.image)
    tifffile.imwrite(beside, channels[:, :, 1:], imagej=True, metadata={"axes": "ZCYX"})
    assert load_project(alone).image is None


def test_a_full_disk_leaves_the_last_file_whole(review, saved, monkeypatch):
    def fill_up(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    review.confirm(1)
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill_up)
    with pytest.raises(InputError, match=r"not saved: No space.*unchanged"):
        save_project(review, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    assert review.unsaved


def test_a_read_only_folder_leaves_the_last_file_whole(review, saved):
    before = saved.read_bytes()
    review.confirm(1)
    saved.parent.chmod(0o500)
    try:
        if os.access(saved.parent, os.W_OK):
            pytest.skip("this user can write anywhere")
        with pytest.raises(InputError, match="not saved: Permission denied"):
            save_project(review, saved)
    finally:
        saved.parent.chmod(0o700)
    assert saved.read_bytes() == before


def test_a_version_1_project_opens_and_can_be_corrected():
    """The file holds the simulated tail of conftest.py. Never write it again."""
    review = load_project(Path(__file__).with_name("version-1.nucleonym"))
    now = review.now
    states = dict(zip(now.rows, now.states, strict=True))
    assert [states[id] for id in (1, 2, 4)] == [State.CONFIRMED, State.CHANGED, State.REJECTED]
    assert 5 not in now.rows
    assert (len(now.nuclei), now.last_id, len(now.annotation.absent)) == (48, 49, 1)
    assert (review.title, review.source.unit, review.source.path.name) == ("tail", "µm", "tail.tif")
    labels = now.masks.to_array()
    assert np.argwhere(labels == 49).mean(axis=0) == pytest.approx(now.position(49))
    review.unpin(2)
    review.unpin(3)
    assert (review.now.names[2], review.now.names[3]) == (now.names[3], now.names[2])


def test_a_version_2_project_opens_with_its_posture_notes_and_levels():
    """The file holds a simulated tail that is bent. Never write it again."""
    review = load_project(Path(__file__).with_name("version-2.nucleonym"))
    now = review.now
    states = [now.states[now.row(id)] for id in (1, 2, 4, 6)]
    assert states == [State.CONFIRMED, State.CHANGED, State.REJECTED, State.OWN_NAME]
    assert (now.names[6], now.note(1), len(now.annotation.absent)) == ("QL.a", "très clair", 1)
    assert 5 not in now.rows
    source = review.source
    assert (source.path.name, source.channel_name, source.animal) == ("tail.tif", "DAPI", 2)
    assert "tail.tif" in review.image_problem
    assert now.nuclei.ids[now.nuclei.features["GFP_on"] == 1].tolist() == [7]
    assert now.annotation.transform.warp is not None
    assert [each.kind for each in now.annotation.left_out] == ["egg or debris"]
    assert np.argwhere(now.masks.to_array() == 49).mean(axis=0) == pytest.approx(now.position(49))
    review.unpin(2)
    review.unpin(3)
    assert (review.now.names[2], review.now.names[3]) == (now.names[3], now.names[2])


def test_a_newer_version_is_refused_clearly(saved):
    write_members(
        {"project.json": json.dumps({"format": "nucleonym project", "version": 99}).encode()}, saved
    )
    with pytest.raises(InputError, match=r"tail\.nucleonym.*newer nucleonym"):
        load_project(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda parts: parts.pop("arrays/ids.npy"),
        lambda parts: parts.update({"arrays/centres.npy": parts["arrays/affine.npy"]}),
        lambda parts: parts.update({"arrays/names.npy": parts["arrays/ids.npy"]}),
        lambda parts: parts.update({"masks/1": np.int64([10**9, 5]).tobytes()}),
        lambda parts: parts.update({"atlas.atlas": b"?"}),
        lambda parts: parts.update({"project.json": b"[]"}),
    ],
)
def test_damaged_parts_give_one_message(saved, damage):
    parts = read_members(saved, 1)
    damage(parts)
    write_members(parts, saved)
    with pytest.raises(InputError, match=r"tail\.nucleonym: .*damaged"):
        load_project(saved)


def test_a_cut_or_absent_file_gives_one_message(saved):
    saved.write_bytes(saved.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_project(saved)
    with pytest.raises(InputError, match="No such file"):
        load_project(saved.with_name("other.nucleonym"))


def test_a_bent_part_reopens_with_its_posture_and_its_view(fingerprint, tmp_path):
    atlas, rng = Atlas.builtin(), np.random.default_rng(0)
    straight = atlas.sample(rng)
    bent = Bend.of(straight, np.linspace(0, 3.5, 50)).apply(straight)
    review = Review(annotate_points(bent[straight[:, 2] > -500]))
    assert review.annotation.out_of_view
    save_project(review, tmp_path / "bent.nucleonym")
    reopened = load_project(tmp_path / "bent.nucleonym")
    assert fingerprint(reopened) == fingerprint(review)
    assert np.array_equal(reopened.annotation.midline, review.annotation.midline)
    reopened.confirm(1)
    assert len(reopened.now.knock_on) <= 4
