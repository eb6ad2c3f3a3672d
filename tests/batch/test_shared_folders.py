"""Other runs and other programs in the results folder, as on Windows and macOS too."""

import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nucleonym import io
from nucleonym.batch import list_worms
from nucleonym.batch.screens.inputs import Scene
from nucleonym.batch.screens.worm_names import choose_names
from nucleonym.errors import InputError, OutputError


@pytest.fixture
def open_in_excel(monkeypatch):
    """Windows neither replaces nor deletes a file with one of these names."""
    names, replace, unlink = set(), Path.replace, Path.unlink

    def check(path):
        if path.name in names and ".batch" not in path.parts:
            raise PermissionError(errno.EACCES, "Access is denied", str(path))

    monkeypatch.setattr(Path, "replace", lambda path, to: check(to) or replace(path, to))
    monkeypatch.setattr(Path, "unlink", lambda path, **k: check(path) or unlink(path, **k))
    return names


def test_runs_at_once_share_the_work(tmp_path, out, run, write_centres, contents):
    inputs = [write_centres(f"worm{seed}.csv", seed) for seed in range(2)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, [inputs] * 3))
    statuses = sorted(outcome.status for result in results for outcome in result.outcomes)
    assert statuses == ["named"] * 2 + ["unchanged"] * 4
    assert contents(out) == contents(run(inputs, output=tmp_path / "alone/out").folder)


def test_runs_at_once_never_share_a_name(out, run, write_centres):
    inputs = [write_centres(f"plate{seed}/worm.csv", seed) for seed in range(3)]
    with ThreadPoolExecutor() as pool:
        assert list(map(str, pool.map(run, inputs))) == ["1 named"] * 3
    assert len({path.read_bytes() for path in out.glob("*.names.csv")}) == 3
    assert len(io.read_csv(out / "summary/worms.csv")) == 3


@pytest.mark.parametrize("name", ["cells.csv", "worms.csv"])
def test_an_open_table_leaves_the_whole_summary_as_it_was(
    out, name, run, write_centres, contents, open_in_excel
):
    first, second = write_centres("a.csv"), write_centres("b.csv", seed=1)
    run(first)
    open_in_excel.add(name)
    assert str(run(first)) == "1 unchanged"
    (out / "summary/confidence.csv").write_text("my own")
    before = contents(out)
    with pytest.raises(OutputError, match=f"Close {name}") as raised:
        run(second)
    assert ".batch" not in str(raised.value)
    assert {key: value for key, value in contents(out).items() if key != "b.names.csv"} == before

    open_in_excel.clear()
    assert str(run(second)) == "1 unchanged"
    assert list(io.read_csv(out / "summary/worms.csv")["worm"]) == ["a", "b"]


def test_an_open_result_leaves_its_worm_as_it_was(out, run, write_centres, open_in_excel):
    run(write_centres("worm.csv"))
    files = [out / "summary/cells.csv", out / "worm.names.csv", out / ".review/worm.zip"]
    before = list(map(Path.read_bytes, files))
    open_in_excel.add("worm.names.csv")
    changed = write_centres("worm.csv", seed=1)
    assert "Close worm.names.csv" in run(changed).failures[0]
    assert list(map(Path.read_bytes, files)) == before
    assert "earlier results" in list_worms(out)[0].notes[0]

    open_in_excel.clear()
    assert str(run(changed)) == "1 updated"
    assert files[1].read_bytes() != before[1]


def test_a_failed_write_names_the_output(out, run, write_centres, monkeypatch):
    def too_large(picture, path, **options):
        raise OSError(errno.EFBIG, "File too large")

    monkeypatch.setattr("PIL.Image.Image.save", too_large)
    assert run(write_centres("worm.csv")).failures == [f"{out} was not written: File too large."]


def test_storage_without_locks_is_explained_and_can_be_used(out, run, write_centres, monkeypatch):
    def not_implemented(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", not_implemented)
    with pytest.raises(InputError, match="put an empty file named no-locks in it"):
        run(write_centres("worm.csv"))
    (out / "no-locks").touch()
    assert str(run(write_centres("worm.csv"))) == "1 named"


def test_names_that_macos_takes_as_one_stay_apart(tmp_path):
    scenes = [Scene(io.FileSet(Path(name))) for name in ("/a/caf\u00e9.csv", "/b/CAFE\u0301.csv")]
    names = choose_names(scenes, {}, set(), tmp_path)
    assert [name[:2] for name in names.values()] == ["a_", "b_"]


def test_an_image_without_a_reader_is_listed(tmp_path, out, run, write_centres):
    write_centres("in/good.csv").with_name("stack.nrrd").write_bytes(b"NRRD0004\n")
    assert str(run(tmp_path / "in")) == "1 named, 1 failed"
    assert "stack.nrrd" in io.read_csv(out / "summary/worms.csv")["note"][1]
