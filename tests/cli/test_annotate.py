import re
import subprocess
import sys
import time
from io import BytesIO, TextIOWrapper
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from nucleonym import Atlas, Nuclei, io
from nucleonym.cli import app, common, main
from nucleonym.compiled import kernel
from nucleonym.progress import Progress


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def errors(result):
    return [line for line in result.output.splitlines() if line.startswith("Error")]


@pytest.fixture
def table(tmp_path):
    centres = Atlas.builtin().sample(np.random.default_rng(0))
    io.write_nuclei(Nuclei.at(centres), tmp_path / "worm.csv")
    return tmp_path / "worm.csv"


def test_help_and_version_load_nothing_heavy():
    script = """
import sys
from nucleonym.cli import app
for arguments in (["--help"], ["annotate", "--help"], ["--version"]):
    app(arguments, standalone_mode=False)
print({"numba", "napari", "qtpy", "numpy", "rich"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.search(r"\nnucleonym \d\S+\nset\(\)\n$", printed)


def test_one_bad_file_makes_the_status_non_zero(tmp_path, table):
    out = tmp_path / "out"
    result = invoke("annotate", table, "-o", out, "--export", "apo", "--voxel-size", 1, 1, 1)
    assert result.exit_code == 0
    assert "of 558 nuclei named" in result.output
    assert {path.name for path in out.glob("worm*")} == {"worm.names.csv", "worm.names.apo"}

    (tmp_path / "bad.csv").write_text("z,y,x\n1,2,\n")
    result = invoke("annotate", tmp_path / "bad.csv", "-o", out)
    assert result.exit_code == 1
    assert errors(result) == [f"Error: {tmp_path / 'bad.csv'}: In row 2, x is empty."]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--voxel-size", 1, 0, 1], "--voxel-size"),
        (["--voxel-size", 1, "nan", 1], "--voxel-size"),
        (["--channel", -1], "--channel"),
        (["--jobs", 0], "--jobs"),
        (["--method", "best"], "paper-hungarian"),
        (["--atlas", __file__], "not a nucleonym atlas"),
        (["-o", __file__], "is a file"),
        (["--samples", __file__], "file and group"),
        (["--samples", __file__, "--group-by", "folder"], "either"),
        (["--control", "N2"], "needs groups"),
    ],
)
def test_a_wrong_option_gets_one_message(tmp_path, table, options, cause):
    result = invoke("annotate", table, "-o", tmp_path / "out", *options)
    [message] = errors(result)
    assert result.exit_code != 0
    assert cause in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_a_name_outside_the_code_page_is_printed(tmp_path, table, encoding, monkeypatch):
    log = TextIOWrapper(BytesIO(), encoding, write_through=True)
    worm = table.rename(tmp_path / "µ線虫ő.csv")
    monkeypatch.setattr(sys, "stdout", log)
    monkeypatch.setattr(sys, "argv", ["nucleonym", "annotate", str(worm), "-o", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert rb"\u0151: " in log.buffer.getvalue()


def test_a_log_says_when_the_wait_is_for_the_compiler(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(common, "_SECONDS_BETWEEN_LOG_LINES", 0.01)
    namespace, source = {"__name__": __name__}, tmp_path / "fresh.py"
    source.write_text("def double(x):\n    return 2 * x\n")
    exec(compile(source.read_text(), source, "exec"), namespace)
    with common.progress_bar() as on_progress:
        on_progress(Progress("Doubling", 0.5))
        kernel(namespace["double"])(1)
        time.sleep(0.1)
    assert "50% Doubling (compiling" in capsys.readouterr().err


def test_the_reference_has_every_option():
    reference = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text("utf-8")
    sections = dict(re.findall(r"(?ms)^## `([a-z ]+)`$(.*?)(?=^## |\Z)", reference))

    def check(title, command):
        for name, inner in getattr(command, "commands", {}).items():
            check(f"{title} {name}".strip(), inner)
        if not hasattr(command, "commands"):
            flags = {flag for p in command.params for flag in p.opts if flag.startswith("--")}
            flags |= {flag for p in command.params for flag in p.secondary_opts}
            assert flags == set(re.findall("--[a-z][a-z-]*", sections[title])), title

    check("", get_command(app))
