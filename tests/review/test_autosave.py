import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from nucleonym import InputError
from nucleonym.review import Autosave, find_recoverable, load_project, save_project
from nucleonym.review.files.autosave import autosave_folder

# Edits and saves, and stops dead in the middle of one write.
VICTIM = """
import sys, time, zipfile
from nucleonym.review import Autosave, load_project, save_project

def hang(*_):
    print("writing", flush=True)
    time.sleep(60)

review = load_project(sys.argv[1])
review.solves_at_once = False
autosave = Autosave(review)
review.changed.connect(autosave.update)
review.confirm(1)
save_project(review, review.path)
review.swap(2, 3)
review.delete(4)
if sys.argv[2] == "saving":
    write = zipfile.ZipFile.writestr
    zipfile.ZipFile.writestr = lambda zip, member, *a, **k: (
        hang() if member.filename == "masks/20" else write(zip, member, *a, **k)
    )
    save_project(review, review.path)
else:
    autosave._database.set_trace_callback(lambda sql: sql.startswith("DELETE") and hang())
    review.delete(5)
"""


@pytest.mark.parametrize("moment", ["editing", "saving"])
def test_a_kill_loses_only_the_edit_under_way(review, tmp_path, fingerprint, moment):
    path = tmp_path / "tail.nucleonym"
    save_project(review, path)
    command = [sys.executable, "-c", VICTIM, path, moment]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as victim:
        try:
            assert victim.stdout.readline() == "writing\n"
            assert find_recoverable() == []
        finally:
            victim.kill()

    review.solves_at_once, review.specimen = False, None  # as in the victim
    review.confirm(1)
    assert fingerprint(load_project(path)) == fingerprint(review)
    review.swap(2, 3)
    review.delete(4)
    (found,) = find_recoverable()
    recovered = found.load()
    assert fingerprint(recovered) == fingerprint(review)
    assert (recovered.title, recovered.path, recovered.unsaved) == ("tail", path, True)


def test_nothing_is_offered_while_open_or_once_saved_or_undone(review, tmp_path):
    autosave = Autosave(review)
    review.changed.connect(autosave.update)
    review.confirm(1)
    assert find_recoverable() == []
    review.undo()
    assert list(autosave_folder().iterdir()) == []
    review.redo()
    assert list(autosave_folder().iterdir()) != []
    save_project(review, tmp_path / "tail.nucleonym")
    assert list(autosave_folder().iterdir()) == []


def test_an_edit_writes_only_the_masks_that_changed(review):
    autosave, statements = Autosave(review), []
    review.changed.connect(autosave.update)
    review.confirm(1)
    autosave._database.set_trace_callback(statements.append)
    new = review.split(2)
    written = {sql.split("'")[1] for sql in statements if sql.startswith("REPLACE")}
    assert {name for name in written if "arrays" not in name and "json" not in name} == {
        "masks/2",
        f"masks/{new}",
    }
    autosave.close()


def test_a_full_disk_keeps_the_last_autosave_and_the_next_catches_up(review, fingerprint):
    autosave = Autosave(review)
    review.confirm(1)
    autosave.update()
    good = fingerprint(review)
    labels = review.annotation.labels
    labels[:4, :, ::2] = 99
    review.take_labels(labels)
    autosave._database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(InputError, match=r"Autosave failed.*full"):
        autosave.update()
    autosave.close()
    assert fingerprint(find_recoverable()[0].load()) == good
    autosave.update()
    autosave.close()
    assert fingerprint(find_recoverable()[0].load()) == fingerprint(review)


@pytest.mark.parametrize("version", [1, 2])
def test_autosaves_of_earlier_versions_are_recovered_whole(version, fingerprint):
    """They hold the members of that version's projects."""
    project = Path(__file__).with_name(f"version-{version}.nucleonym")
    about = {"title": "worm", "project": None, "time": "2026-12-01T09:30:00"}
    about |= {"project_checksum": ""} if version == 2 else {}
    with zipfile.ZipFile(project) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with closing(sqlite3.connect(autosave_folder() / "old.sqlite")) as database, database:
        database.execute("CREATE TABLE parts (name TEXT PRIMARY KEY, part BLOB)")
        parts["about.json"] = json.dumps(about).encode()
        database.executemany("INSERT INTO parts VALUES (?, ?)", parts.items())

    [offer] = find_recoverable()
    recovered, saved = offer.load(image=False), load_project(project, image=False)
    assert recovered.unsaved
    assert fingerprint(recovered) == fingerprint(saved)
