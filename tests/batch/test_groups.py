import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from nucleonym import InputError, Nuclei, io
from nucleonym.batch import GroupSettings, Worm, group_names, update_summary
from nucleonym.batch.summary.groups import Grouping

WORMS = {
    "wt_1": "wt/1.ome.tif",
    "mutant_1": "mutant/1.ome.tif",
    "2": "mutant/2.tif",
    "field.animal1": "wt/field.tif",
    "field.animal2": "wt/field.tif",
}


@pytest.fixture
def grouped(tmp_path):
    def grouped(sheet=None, **settings):
        if sheet is not None:
            settings["samples"] = tmp_path / "samples.csv"
            settings["samples"].write_text(f"file,group\n{sheet}\n")
        worms = [Worm(name=n, specimen=n, input=tmp_path / p) for n, p in WORMS.items()]
        return Grouping().changed(GroupSettings(**settings)).groups(worms)

    return grouped


@pytest.mark.parametrize(
    ("row", "worms"),
    [
        ("2.tif", ["2"]),
        ("2.TIF", ["2"]),
        ("2", ["2"]),
        (r".\wt\1.ome.tif", ["wt_1"]),
        ("mutant/1", ["mutant_1"]),
        ("{}/mutant/2.tif", ["2"]),
        ("mutant/", ["mutant_1", "2"]),
        ("field.tif", ["field.animal1", "field.animal2"]),
        ("field.animal2", ["field.animal2"]),
        ("wt/2.tif", []),
        ("1.ome.tif", []),
    ],
)
def test_a_row_names_a_file_a_folder_or_a_worm(tmp_path, grouped, row, worms):
    assert list(grouped(f"{row.format(tmp_path)},a").of) == worms


def test_the_most_exact_row_counts_and_the_doubtful_are_reported(grouped):
    groups = grouped("field.tif,b\nfield.animal2,a\n1.ome.tif,a\n3.tif,b")
    assert (groups.of, groups.control) == ({"field.animal1": "b", "field.animal2": "a"}, "b")
    assert groups.notes == [
        "Rows of samples.csv that match no worm: 5 (3.tif).",
        "Rows of samples.csv that need a folder to tell which worm is meant: 4 (1.ome.tif).",
        "Worms without a group: wt_1, mutant_1, 2.",
    ]


def test_the_control_is_chosen_or_known_by_its_folder(grouped):
    assert grouped(group_by="folder").names == ["wt", "mutant"]
    assert grouped(group_by="folder", control="Mutant").control == "mutant"
    with pytest.raises(InputError, match="groups are: a, b"):
        grouped("wt,a\nmutant,b", control="c")


@pytest.mark.parametrize(
    ("folders", "control", "names"),
    [
        ("wt/day1 wt/day2 wt mutant/day1", None, ["wt", "mutant"]),
        ("day1/mutant day1/N2 day2/mutant", None, ["N2", "mutant"]),
        ("fed/day1 starved/day1", "fed", ["fed", "starved"]),
        ("control/a control/b", None, ["a", "b"]),
    ],
)
def test_the_groups_are_the_folders_beside_the_controls(tmp_path, folders, control, names):
    inputs = [tmp_path / folder / "worm.tif" for folder in folders.split()]
    assert group_names(GroupSettings(group_by="folder", control=control), inputs) == names


def test_a_copied_file_counts_once(tmp_path, out, run, write_centres):
    for name, seed in {"wt/a": 0, "wt/b": 0, "wt/c": 1, "mutant/d": 1, "mutant/e": 2}.items():
        write_centres(f"in/{name}.csv", seed)
    result = run(tmp_path / "in", groups=GroupSettings(group_by="folder"))
    assert result.notes[0].startswith("mutant (n = 1) against wt (n = 1)")
    assert result.notes[1].endswith("the very same data: b, c, d.")


def test_a_reporter_that_a_group_lacks_is_not_said_to_be_alike(
    tmp_path, run, write_coded, write_centres
):
    for number in range(3):
        write_coded(f"in/wt/{number}.ano", number + 1)
        write_centres(f"in/mutant/{number}.csv", number)
    [headline] = run(tmp_path / "in", groups=GroupSettings(group_by="folder")).notes
    assert headline.endswith("GFP was not compared: mutant has it in 0 worms.")
    (tmp_path / "in/wt/2.ano").unlink()
    assert "worms of earlier runs: wt_2." in run(tmp_path / "in").notes[-1]


def test_a_sheet_is_read_as_people_save_it(tmp_path):
    text = "Plate 3\r\n\r\nNote;Genotype ;File name;DAY\r\n;N2; 007;Day 1\r\n;;;\r\n"
    text += '"a;b";n2 ;µ.tif;day1\r\n'
    (tmp_path / "a.csv").write_text(text, "cp1252", newline="")
    book = openpyxl.Workbook()
    for row in text.replace('"a;b"', "").splitlines():
        book.active.append(row.split(";"))
    book.save(tmp_path / "a.xlsx")
    for name in ("a.csv", "a.xlsx"):
        assert io.read_samples(tmp_path / name) == [
            (4, "007", "N2", "day1"),
            (6, "µ.tif", "N2", "day1"),
        ]


def test_a_file_in_two_groups_is_refused(grouped):
    with pytest.raises(InputError, match='"a" in row 2, and in "b" in row 3'):
        grouped("2.tif,a\n2.tif,b")


def test_groups_are_compared_and_remembered(tmp_path, out, run, sparse_worm):
    """Tables that carry their levels: the mutant lacks the first cell, and has the second off."""
    mutant, rows = '=<i>"µ",1', ["file,group"]
    (tmp_path / "in").mkdir()
    for seed in range(10):
        worm, rng = sparse_worm(seed), np.random.default_rng(seed)
        on = (np.arange(70) < 20) & ((np.arange(70) != 1) | (seed < 5))
        level = on * rng.normal(100, 10, 70)
        kinds = {"mean": level, "background": 0 * on, "spill": 0 * on, "level": level, "on": 1 * on}
        features = {f"GFP_{kind}": values for kind, values in kinds.items()}
        nuclei = Nuclei.at(worm.centres, features=features).take(np.arange(seed >= 5, 70))
        io.write_nuclei(nuclei, tmp_path / f"in/{seed}.csv")
        rows.append(f"{seed}.csv,{io.quoted('N2' if seed < 5 else mutant)}")
    sheet = tmp_path / "in/samples.csv"
    sheet.write_text("\n".join(rows), "utf-8")

    result = run(tmp_path / "in", groups=GroupSettings(samples=sheet))
    assert str(result) == "10 named"
    assert result.notes == [
        f"{mutant} (n = 5) against N2 (n = 5): 1 cell switched off, 1 cell lost. "
        "Without a nuclear stain in both groups, exposure and blur could not be checked."
    ]
    table = io.read_csv(out / "summary/comparison.csv")
    assert table[table["differs"]][["cell", "channel", "group"]].to_numpy().tolist() == [
        [worm.names[1], "GFP", mutant],
        [worm.names[0], "presence", mutant],
    ]
    assert "neuron" in set(io.read_csv(out / "summary/comparison_by_tissue.csv")["tissue"])
    cells = io.read_csv(out / "summary/cells.csv")
    assert list(cells.groupby("worm")["group"].first()) == ["N2"] * 5 + [mutant] * 5
    page = result.report.read_text("utf-8")
    assert re.findall("<h2.*?>(.*?)<", page)[:2] == ["What differs", "Level of GFP"]
    assert "<i>" not in page

    shutil.move(sheet, Path(tmp_path, "elsewhere.csv"))
    assert update_summary(out).notes == result.notes
    [turned] = update_summary(out, groups=GroupSettings(control=mutant)).notes
    assert "1 cell switched on, 1 cell gained." in turned


def test_the_nuclear_stain_is_not_compared(out, run, write_coded):
    links = [write_coded("wt/worm.ano", 1), write_coded("mutant/worm.ano", 2)]
    run(links, groups=GroupSettings(group_by="folder"))
    assert set(io.read_csv(out / "summary/comparison.csv")["channel"]) == {"GFP", "presence"}
