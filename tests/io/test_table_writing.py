import csv
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nucleonym import InputError, Nuclei, io

AWKWARD = ["=1+1", "+A1", "-x", "@SUM(A1)", "'=x", 'a,"b"', "a;=2", "<b>µ", "a\nb", "NA", "1E5"]
TEXT = st.text("'\"=+-@,;|\t\r\n #.1Eaµ<", max_size=6)


@st.composite
def some_nuclei(draw, names):
    ids = draw(st.lists(st.integers(1, 2**40), min_size=1, max_size=5, unique=True))

    def column(values):
        return [draw(values) for _ in ids]

    coordinate = st.integers(-2_000_000, 2_000_000).map(lambda n: n / 1000) | st.integers(0, 999)
    return Nuclei.at(
        column(st.tuples(coordinate, coordinate, coordinate)),
        ids=ids,
        names=column(names.map(str.strip)),
        pinned=column(st.booleans()),
    )


def assert_same(read, written):
    for column in ("ids", "names", "centres", "pinned"):
        assert getattr(read, column).tolist() == getattr(written, column).tolist()


def test_all_real_tables_are_written_again_byte_for_byte(real_data, tmp_path):
    paths = [*real_data.glob("l1-tables/train/*"), *real_data.glob("l1-tables/dev/*")]
    assert len(paths) == 200
    for path in paths:
        table = io.read_table(path)
        assert len(table.nuclei) == 558
        io.write_table(table, tmp_path / path.name)
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".xlsx", ".apo", ".ano.ano.txt"])
@given(data=st.data())
def test_nuclei_read_back_as_written_and_after_any_change(scratch, suffix, data):
    names = TEXT
    if suffix in (".apo", ".ano.ano.txt"):
        names = st.text("'=+-@;| /.1Eaµ<", max_size=6)
    elif suffix == ".xlsx":  # XML turns a carriage return into a line feed
        names = TEXT.filter(lambda text: "\r" not in text)
    path = scratch / f"worm{suffix}"
    first, second = data.draw(some_nuclei(names)), data.draw(some_nuclei(names))
    io.write_nuclei(first, path)
    assert_same(io.read_table(path).nuclei, first)

    io.write_nuclei(second, path, source=path)
    read = io.read_table(path).nuclei
    assert_same(read.take(read.ids.argsort()), second.take(second.ids.argsort()))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".apo"])
def test_radii_are_written_in_the_unit_of_the_centres(tmp_path, suffix):
    nuclei = Nuclei.at(np.eye(3)[:2], radii=[[8, 4, 2], [np.nan] * 3], voxel_size=0.5)
    io.write_nuclei(nuclei, tmp_path / f"w{suffix}")
    radii = io.read_nuclei(tmp_path / f"w{suffix}", voxel_size=0.5).radii
    expected = [4, 4, 4] if suffix == ".apo" else [8, 4, 2]
    np.testing.assert_allclose(radii, [expected, [np.nan] * 3], rtol=1e-3)


def test_edits_touch_only_their_own_cells_of_a_vano_table(saved, vano_text):
    path = saved(vano_text, "w.ano.ano.txt")
    edited = Nuclei.at(
        [[1, 2, 4], [2, 3, 6.5], [9, 8, 7]],
        ids=[7, 5, 3],
        names=["ADAR", "F", "Z4"],
        pinned=[False, True, False],
    )
    io.write_nuclei(edited, path, source=path)
    assert path.read_text() == (
        "7,7,ADAR,,1,4,2,200.00,90.50, 8.25,113,9000.00\n"
        "1,3,*NOUSE*AVAL,*NOUSE*,2,1,1,20.00, 9.50, 1.25,12,100.00\n"
        "5,5,F,*FIX**MANUAL*,2,6.5,3,180.00,70.00, 6.00,0,0.00\n"
        "2,2,*NOUSE*,,3,2,4,150.00,60.00, 5.00,905,7000.00\n"
        "9,9,F10,*MANUAL*,0,5,0, 2.00, 0.02, 0.15,14,28.00\n"
        "3,3,Z4,,9,7,8,0,0,0,0,0\n"
    )


def test_a_table_gains_names_and_keeps_its_title_columns_and_dialect(saved):
    path = saved("Worm 7\r\nX;Y;Slice;GFP\r\n3,5;2;1;0,50\r\n\r\n6;5;4;007\r\n")
    nuclei = io.read_nuclei(path)
    nuclei.names[:], nuclei.pinned[1], nuclei.centres[1, 0] = ["ADAL", "=x"], True, 3.5
    io.write_nuclei(nuclei, path, source=path)
    assert path.read_bytes() == (
        b"Worm 7\r\nX;Y;Slice;GFP;name;pinned\r\n3,5;2;1;0,50;ADAL;\r\n\r\n6;5;4,5;007;'=x;True\r\n"
    )


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".apo"])
def test_a_vano_table_survives_a_trip_through_another_format(saved, vano_text, tmp_path, suffix):
    other, back = tmp_path / f"w{suffix}", tmp_path / "back.ano.ano.txt"
    io.write_table(io.read_table(saved(vano_text, "w.ano.ano.txt")), other)
    io.write_table(io.read_table(other), back)

    def values(text):
        return [[*row[:4], *map(float, row[4:])] for row in csv.reader(text.splitlines())]

    assert values(back.read_text()) == values(vano_text)


@pytest.mark.parametrize("ids", [[0, 1], [1, 2]], ids=["its own", "as version 0.1 saved them"])
def test_names_reach_the_right_rows_of_a_table_with_ids_from_zero(saved, ids):
    path = saved("id,z,y,x,GFP\n0,1,2,3,10\n1,4,5,6,20\n")
    io.write_nuclei(Nuclei.at([[1, 2, 3], [4, 5, 6]], ids=ids, names=["A", "B"]), path, source=path)
    assert path.read_text() == "id,z,y,x,GFP,name\n0,1,2,3,10,A\n1,4,5,6,20,B\n"


def test_a_workbook_keeps_its_other_sheets_and_gets_no_formula(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "worm.xlsx"
    book.active.append(["name", "z", "y", "x", "plate"])
    book.active.append(["ADAL", 1, 2, 3.5, "007"])
    book.create_sheet("notes").append(["fixed on Monday"])
    book.save(path)
    io.write_nuclei(Nuclei.at([[1, 2, 3.5]], names="=1+1"), path, source=path)
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book.active[2]] == ["=1+1", 1, 2, 3.5, "007"]
    assert book.active["A2"].data_type == "s"
    assert book["notes"]["A1"].value == "fixed on Monday"


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [
        ("a,b", "w.apo", "cannot hold 'a,b'"),
        ("F3", "w.apo", "not a nucleus"),
        ("a\x01", "w.xlsx", "control characters"),
        ("ADAL", "w.json", "cannot be written in this format"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(saved, name, file, cause):
    path = saved("old", file)
    with pytest.raises(InputError, match=cause):
        io.write_nuclei(Nuclei.at([[1, 2, 3]], names=name), path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_ordinary_names_and_negative_numbers_are_untouched(tmp_path):
    frame = pd.DataFrame(
        {"name": ["K'", "P1/2L", ""], "z": np.float32([-1.1, 0, np.nan]), "n": [-3, 0, 2**60]}
    )
    io.write_csv(frame, tmp_path / "t.csv")
    expected = f"name,z,n\nK',-1.1,-3\nP1/2L,0.0,0\n,,{2**60}\n"
    assert (tmp_path / "t.csv").read_bytes() == expected.encode()


def test_awkward_names_stay_text_in_spreadsheets_and_read_back(tmp_path):
    path = tmp_path / "t.csv"
    io.write_csv(pd.DataFrame({"name": AWKWARD, "z": range(len(AWKWARD)), "y": -1, "x": 0}), path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert '"a;=2"' in path.read_text(encoding="utf-8")
    with path.open(encoding="utf-8-sig", newline="") as stream:
        assert not [row[0] for row in csv.reader(stream) if re.match("[-=+@]", row[0])]
    assert io.read_nuclei(path).names.tolist() == AWKWARD


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@given(rows=st.lists(st.tuples(TEXT, st.floats(-1e300, 1e300)), min_size=1, max_size=4))
def test_any_text_and_number_reads_back_from_a_result_table(scratch, suffix, rows):
    io.write_csv(pd.DataFrame(rows, columns=["name", "=level"]), scratch / f"t{suffix}")
    frame = io.read_csv(scratch / f"t{suffix}")
    names, levels = zip(*rows, strict=True)
    assert tuple(frame["name"]) == names
    # pandas 2 does not parse the last digits.
    assert tuple(frame["=level"]) == pytest.approx(levels, rel=1e-11, abs=0)
