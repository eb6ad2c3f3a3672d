import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import nucleonym as nn
from nucleonym import InputError, io, review
from nucleonym.cli import app
from nucleonym.simulation import simulate_head
from nucleonym.stated_columns import format_columns, parse_columns

NAMES, CENTRES = ["ADAL", "K'"], [[1.5, 2, 3], [4, -5, 1216]]
ODD = "Neurone,Tiefe,Zeile,Spalte\nADAL,1.5,2,3\nK',4,-5,1216\n"
TITLES = "name=Neurone, z=Tiefe, y=Zeile, x=Spalte"
PLACES = "name=#1, z=#2, y=#3, x=#4"


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def head():
    return simulate_head().nuclei


def neuropal_id_csv(head, version):
    """Return the text that a version of NeuroPAL_ID would export for these neurons."""
    (z, y, x), blank = head.centres.T, [""] * len(head)
    colours = {c.capitalize(): head.features[c] for c in ("red", "green", "blue")} | {"White": z}
    groups = [
        {"User ID": head.names, "User Confidence": np.ones(len(head))}
        | ({} if version == "old" else {"Emphasized?": np.zeros(len(head), int)})
        | {"Auto ID": head.names[::-1], "Auto Confidence": np.full(len(head), 0.5)},
        {"Real X (um)": x, "Real Y (um)": y, "Real Z (um)": z},
        {"Internal X (px)": x * 3, "Internal Y (px)": y * 3, "Internal Z (slice)": z.round()},
        {f"{'Real' if version == 'old' else 'Z-Scored'} {c}": v for c, v in colours.items()},
        {"Estimated GFP": x, "Max GFP": y, "Normalized GFP": z},
    ]
    if version == "old":
        del groups[2]
    if version == "aligned":
        groups.append({"Aligned X (um)": y, "Aligned Y (um)": z, "Aligned Z (um)": x})
        groups.append({f"Aligned {colour}": x for colour in ("Red", "Green", "Blue")})
    columns = [pair for group in groups for pair in (*group.items(), ("", blank))][:-1]
    rows = zip(*([title, *map(str, values)] for title, values in columns), strict=True)
    above = ["Body,Age,Sex,Strain,Notes", "Head,Adult,XX,OH15262,", ""]
    above += [] if version == "old" else ["Threshold,Otsu", "3.5,2.25", "", ""]
    return "\n".join([*above, *map(",".join, rows)]) + "\n"


@pytest.mark.parametrize("version", ["old", "current", "aligned", "retitled"])
def test_neuropal_id_is_read_with_the_users_names_and_its_colours(head, tmp_path, version):
    text = neuropal_id_csv(head, version)
    if version == "retitled":
        text = text.replace("User ID", "name").replace("Real ", "")
    specimen = io.read_specimen(written(tmp_path / "head.csv", text))
    assert specimen.nuclei.names.tolist() == head.names.tolist()
    assert np.array_equal(specimen.nuclei.centres, head.centres)
    assert specimen.source.unit == "µm"
    for colour in ("red", "green", "blue"):
        assert np.array_equal(specimen.nuclei.features[colour], head.features[colour])


def test_a_user_id_elsewhere_is_not_a_name(tmp_path):
    nuclei = nn.read_nuclei(written(tmp_path / "a.csv", "User ID,z,y,x\nkim,1,2,3\nkim,4,5,6\n"))
    assert nuclei.names.tolist() == ["", ""]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (ODD, TITLES),
        (ODD, {"Name": "neurone", "Z": "TIEFE", "y": "Zeile", "x": "#4"}),
        (ODD, PLACES),
        ("Worm 7\n\n" + ODD.replace(",", "\t"), PLACES),
        (ODD.partition("\n")[2], PLACES),
        (ODD.replace(",", ";").replace(".", ",").partition("\n")[2], PLACES),
        (ODD.replace("Zeile,Spalte", "y,x"), "z=Tiefe; name=Neurone"),
        (ODD.replace("Tiefe,Zeile,Spalte", "x,y,z"), "z=x, x=z, name=Neurone"),
        (ODD.replace("Tiefe", '"Depth (um, rough)"'), TITLES.replace("Tiefe", "Depth (um, rough)")),
        (ODD.replace("Tiefe,Zeile,Spalte", "0,1,2"), "name=Neurone, z=0, y=1, x=2"),
    ],
)
def test_the_user_says_which_columns_hold_what(tmp_path, text, columns):
    nuclei = nn.read_nuclei(written(tmp_path / "a.csv", text), columns=columns)
    assert (nuclei.names.tolist(), nuclei.centres.tolist()) == (NAMES, CENTRES)


def test_stated_colours_displace_those_with_the_title(tmp_path):
    path = written(tmp_path / "a.csv", "red,z,y,x,ch3\n1,1,2,3,7\n2,4,5,6,8\n")
    features = nn.read_nuclei(path, columns="red=ch3").features
    assert {k: v.tolist() for k, v in features.items()} == {"table_red": [1, 2], "red": [7, 8]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("", r"--columns .* Its titles are Neurone, Tiefe, Zeile, Spalte\."),
        (TITLES.replace("Tiefe", "Teife"), 'no column "Teife". Its titles are Neurone'),
        ("z=Tiefe, y=Zeile", "has no x column"),
        ("z=#2, y=#3, x=#9", 'no column "#9"'),
        ("z=Tiefe, y=#2, x=Spalte", "#2 is given twice"),
        ("z=Neurone, y=Zeile, x=Spalte", 'z is "ADAL", which is not a number'),
        ("depth=Tiefe", 'cannot hold "depth"'),
        ("z=#0", "counted from #1"),
        ("Tiefe", "Give the columns as in"),
    ],
)
def test_columns_that_do_not_fit_are_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        io.read_specimen(written(tmp_path / "a.csv", ODD), columns=columns)


@given(st.lists(st.text('ab ,;="x', min_size=1).map(str.strip).filter(bool), unique=True))
def test_any_titles_survive_being_written_as_an_option(titles):
    stated = dict(zip(("z", "y", "x", "name"), titles, strict=False))
    assert parse_columns(format_columns(stated)) == stated


def test_a_batch_takes_stated_columns_and_its_exports_keep_the_table(head, tmp_path):
    rows = np.column_stack([head.centres, *(head.features[c] for c in ("red", "green", "blue"))])
    body = "".join(",".join(map(str, row)) + f",{n}\n" for n, row in enumerate(rows))
    (plate := tmp_path / "plate").mkdir()
    written(plate / "odd.csv", "Tiefe,Zeile,Spalte,R,G,B,time\n" + body)
    written(plate / "plain.csv", "z,y,x,red,green,blue,seen\n" + body)
    options = ["--columns", "z=Tiefe,y=Zeile,x=Spalte,red=R,green=G,blue=B,t=", "--export", "xlsx"]
    arguments = ["annotate", str(plate), "-o", str(out := tmp_path / "out"), "--jobs", "1"]
    run = CliRunner().invoke(app, [*arguments, "--atlas", "adult-head", *options])
    assert run.exit_code == 0, run.output
    assert run.output.count("read by its own titles") == 1
    odd, plain = (review.open_results(out / f"{stem}.names.csv") for stem in ("odd", "plain"))
    assert odd.now.nuclei.names.tolist() == plain.now.nuclei.names.tolist()
    assert np.mean(odd.now.nuclei.names == head.names) > 0.7

    review.export(odd, tmp_path / "again.xlsx")
    for book in (out / "odd.names.xlsx", tmp_path / "again.xlsx"):
        assert next(openpyxl.load_workbook(book).active.values)[:3] == ("Tiefe", "Zeile", "Spalte")


def test_a_table_without_a_header_is_exported_with_one(tmp_path):
    table = io.read_table(written(tmp_path / "a.csv", "1,2,3\n4,5,6\n"), columns="z=#1,y=#2,x=#3")
    named = table.nuclei.replace(names=np.array(NAMES, object))
    io.write_nuclei(named, tmp_path / "b.csv", table)
    assert nn.read_nuclei(tmp_path / "b.csv").names.tolist() == NAMES


@pytest.mark.parametrize("title", ["t", "T", "Time", "Time (s)", "time_point", "FRAME"])
def test_several_time_points_are_a_recording_and_one_is_a_specimen(tmp_path, title):
    first = f"{title},name,z,y,x\n7,ADAL,1.5,2,3\n7,K',4,-5,1216\n"
    assert nn.read_nuclei(written(tmp_path / "one.csv", first)).centres.tolist() == CENTRES
    with pytest.raises(InputError, match=r"is a recording.* 2 time points.*--time.*track"):
        nn.annotate(written(tmp_path / "two.csv", first + "8,ADAL,1.5,2,3\n"))


def test_acetree_is_a_recording_of_which_one_time_point_is_read(real_data, tmp_path):
    [path] = io.find_inputs([real_data / "formats" / "acetree"])
    with pytest.raises(InputError, match='is a recording: the column "time"'):
        nn.annotate(path)
    header, *rows = path.read_text().splitlines()
    lines = [header, *(row for row in rows if row.split(",")[2] == "4"), ""]
    assert "ABa" in nn.read_nuclei(written(tmp_path / path.name, "\n".join(lines))).names


@pytest.mark.parametrize("around", ["{}\n```\n", "```csv\n{}\n```", "{}```", "{}\n~~~,\n\n"])
def test_a_markdown_fence_is_passed_over(tmp_path, around):
    sheet = written(tmp_path / "s.csv", around.format("file,group\na.tif,wt\nb.tif,mutant"))
    samples = [(sample.file, sample.group) for sample in io.read_samples(sheet)]
    assert samples == [("a.tif", "wt"), ("b.tif", "mutant")]
    table = written(tmp_path / "t.csv", around.format("z,y,x,name\n1.5,2,3,ADAL\n4,-5,1216,K'"))
    assert nn.read_nuclei(table).names.tolist() == NAMES


@pytest.mark.parametrize("columns", [TITLES, "t="])
def test_a_vaa3d_table_is_read_whatever_was_stated_for_others(tmp_path, columns):
    io.write_nuclei(nn.Nuclei.at(CENTRES, names=NAMES), path := tmp_path / "a.ano.txt")
    assert io.read_specimen(path, columns=columns).nuclei.names.tolist() == NAMES


def test_a_group_is_one_however_its_accents_are_stored(tmp_path):
    sheet = written(tmp_path / "s.csv", "file,group\na.tif,trait\u00e9\nb.tif,traite\u0301\n")
    assert {sample.group for sample in io.read_samples(sheet)} == {"trait\u00e9"}
