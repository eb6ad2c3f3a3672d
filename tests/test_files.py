import errno
import subprocess
import sys
from pathlib import Path

import pytest

from nucleonym import files
from nucleonym.errors import InputError, OutputError, describe_failure
from nucleonym.files import atomic_path


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")

    def fill_the_disk():
        with atomic_path(path) as temporary:
            temporary.write_text("half of the n")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_a_killed_writer_left_is_tidied(tmp_path):
    script = (
        "import os, sys; from nucleonym.files import atomic_path\n"
        "with atomic_path(sys.argv[1]) as part: part.write_text('half'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_path(tmp_path / "b.csv") as part:
        part.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


def test_a_locked_output_is_named_and_the_input_is_not_blamed(tmp_path, monkeypatch):
    def refuse_as_windows_does(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    (tmp_path / "cells.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse_as_windows_does)
    with pytest.raises(OutputError) as failure, atomic_path(tmp_path / "cells.csv") as part:
        part.write_text("new")
    message = describe_failure(failure.value, Path("worm.tif"))
    assert "Close cells.csv" in message
    assert "worm.tif" not in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_files_without_an_objection_may_be_replaced(tmp_path):
    old, ours, new = (tmp_path / name for name in ("old.csv", "ours.csv", "new.csv"))
    old.touch()
    ours.touch()
    with pytest.raises(files.InTheWayError, match=r"old\.csv is yours\. Choose") as refusal:
        files.check_replaceable([new, ours, old], lambda path: "is yours" * (path == old))
    assert refusal.value.paths == (old,)


@pytest.mark.parametrize(("name", "message"), [("link.tif", "this input"), ("", "is a folder")])
def test_an_input_or_a_folder_is_never_replaced(tmp_path, name, message):
    (image := tmp_path / "worm.tif").touch()
    (tmp_path / "link.tif").hardlink_to(image)
    with pytest.raises(InputError, match=message) as refusal:
        files.check_replaceable([tmp_path / name], lambda _: "", inputs=[image])
    assert not isinstance(refusal.value, files.InTheWayError)
