import contextlib
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nucleonym import InputError, annotate, io
from nucleonym.io import guards
from nucleonym.io.tables import sheet
from nucleonym.simulation import simulate_worm
from nucleonym.specimen import Specimen

CLEAN = "name,z,y,x\nADAL,1.5,2,3\nK',4,-5,1216\n"
CENTRES = [[1.5, 2, 3], [4, -5, 1216]]
MARKER_HEADER = "##x,y,z,radius,shape,name,comment, color_r,color_g,color_b\n"

SAME_AS_CLEAN = {
    "decimal commas": "name;z;y;x\nADAL;1,5;2;3\nK';4;-5;1216\n",
    "semicolons": CLEAN.replace(",", ";"),
    "quoted decimal commas": 'name,z,y,x\nADAL,"1,5",2,3\nK\',4,-5,1216\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": "name   z   y  x\nADAL   1.5  2  3 \n  K'   4   -5  1216\n",
    "padded": CLEAN.replace(",", " , "),
    "other order and case": "X,Y,Z,Name\n3,2,1.5,ADAL\n1216,-5,4,K'\n",
    "title": "Worm 7, second try; left side\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "repeated header": CLEAN.replace("K'", "name,z,y,x\nK'"),
    "units in titles": CLEAN.replace("z,y,x", "Z (µm),Y [µm],x_um"),
    "full-width brackets": CLEAN.replace("z,y,x", "z（µm）,y（µm）,x（µm）"),
    "row of units": CLEAN.replace("ADAL", ",µm,µm,µm\nADAL"),
    "notes and a total": CLEAN + "Total,5.5,-3,1219\n# checked, twice\nExported on Monday\n",
    "thousands": 'name,z,y,x\nADAL,1.5,2,3\nK\',4,\u22125,"1,216"\n',
    "German thousands": "name;z;y;x\nADAL;1,5;2;3\nK';4;-5;1.216\n",
    "R": '"","name","z","y","x"\n"1","ADAL",1.5,2,3\n"2","K\'",4,-5,1216\n',
    "napari": "index,axis-0,axis-1,axis-2,name\n0,1.5,2.0,3.0,ADAL\n1,4.0,-5.0,1216.0,K'\n",
    "napari, 4D": "index,axis-0,axis-1,axis-2,axis-3,label\n0,1,1.5,2,3,ADAL\n1,1,4,-5,1216,K'\n",
    "scikit-image": "label,centroid-0,centroid-1,centroid-2,name\n1,1.5,2,3,ADAL\n2,4,-5,1216,K'\n",
    "Fiji": " ,Label,Area,X,Y,Slice\n1,ADAL,9,3,2,2.5\n2,K',9,1216,-5,5\n3,Min,9,3,-5,2.5\n",
    "MorphoLibJ": "Label,Centroid.X,Centroid.Y,Centroid.Z,Cell\n1,3,2,1.5,ADAL\n2,1216,-5,4,K'\n",
}

REFUSED = {
    "": "empty",
    "name,z,y,x\n": "no nuclei",
    "1,2,3\n4,5,6\n": "No row names the columns",
    "name,y,x\nADAL,1,2\n": "row 1 has no z column",
    "index,axis-0,axis-1\n0,1,2\n": "no z column",
    "name,z,y,x,X\nADAL,1,2,3,4\n": '"x" twice',
    "title\n\nname,z,y,x\nADAL,1,2,3\n\nAVAL,4,,6\n": r"row 6 \(AVAL\), y is empty",
    "name,z,y,x\nADAL,1,2,3\nAVAL,NA,NA,NA\n": r'row 3 \(AVAL\), z is "NA"',
    "name,z,y,x\nADAL,1,2,inf\n": 'x is "inf"',
    "name,z,y,x\nADAL,1,5,2,3\n": "Row 2 has 5 cells",
    "name,z,y,x\nADAL,1,2,3\nAVAL,4,5": "cut short",
    'z,y,x,name\n1,2,3,"ADAL\n4,5,6,AVAL\n': "Row 2 has a quote",
    "name\tz\ty\tx\nADAL\t1\t2\t1,216\n": "1,216, which could mean 1.216 or 1216",
    "name\tz\ty\tx\nADAL\t33\t74\t1.216\n": "1.216, which could mean 1.216 or 1216",
    "name;z;y;x\nADAL;1,5;2.5;3\n": "another decimal mark",
    "name,z (nm),y (µm),x (µm)\nADAL,1,2,3\n": "different units",
    "name,z,y,x,pinned\nADAL,1,2,3,maybe\n": 'row 2, pinned is "maybe"',
    "index,axis-0,axis-1,axis-2,axis-3\n0,0,1,2,3\n1,1,4,5,6\n": "one time point",
    "ImageNumber,z,y,x\n1,1,2,3\n2,4,5,6\n": 'differ in "ImageNumber"',
    "index,shape-type,vertex-index,axis-0,axis-1,axis-2\n0,line,0,1,2,3\n": "napari shapes",
    "name,z,y,x\nADAL,1,2,3\n\nadal,4,5,6\n": '"adal" is used twice, in rows 2 and 4',
    "name,z,y,x\nADAL,1,2,3\nAVAL,1,2,3.0\n": r"rows 2 \(ADAL\) and 3 \(AVAL\) are at the same",
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_tables_as_people_save_them_equal_the_clean_one(saved, form):
    nuclei = io.read_nuclei(saved(SAME_AS_CLEAN[form]))
    assert nuclei.names.tolist() == ["ADAL", "K'"]
    assert nuclei.centres.tolist() == CENTRES
    assert nuclei.ids.tolist() == ([0, 1] if "napari" in form else [1, 2])


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_a_refusal_names_the_file_and_the_cause(saved, text):
    with pytest.raises(InputError, match=rf"^worm\.csv: .*{REFUSED[text]}"):
        io.read_nuclei(saved(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@given(note=st.text("aK 1µ³°éüß’–€", max_size=8))
def test_text_is_read_as_excel_saves_it_however_short(scratch, encoding, note):
    path = scratch / "Unicode Text.txt"
    text = f"z (µm)\ty (µm)\tx (µm)\tnote\r\n1\t2\t3\t<{note}>\r\n"
    path.write_bytes(text.encode(encoding))
    assert io.input_kind(path) == "table"
    assert io.read_nuclei(path).features["note"].tolist() == [f"<{note}>"]
    path.write_bytes(text.replace("\t", ",").encode(encoding))
    assert io.read_csv(path.replace(scratch / "t.csv"))["z (µm)"].tolist() == [1]


@given(name=st.text(st.characters(categories=["L", "Sm", "No"]), min_size=1, max_size=3))
def test_utf8_is_never_taken_for_another_encoding(scratch, name):
    (scratch / "worm.csv").write_bytes(f"name,z,y,x\nA{name},1,2,3\n".encode())
    assert io.read_nuclei(scratch / "worm.csv").names.tolist() == [f"A{name}"]


def test_what_is_not_text_is_refused(saved):
    with pytest.raises(InputError, match="not text in UTF-8"):
        io.read_nuclei(saved(bytes(range(256))))


@pytest.mark.parametrize(
    ("text", "ids", "features"),
    [
        pytest.param(
            " \nPosition\n ==== \nPosition X,Position Y,Position Z,Unit,Time,ID,\n"
            "3,2,1.5,µm,1,1,\n1216,-5,4,µm,1,0,\n",
            [1, 0],
            {"Unit": ["µm", "µm"], "Time": [1, 1]},
            id="Imaris",
        ),
        pytest.param(
            "LABEL,ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z\nLabel,Spot ID,Quality,X,Y,Z\n"
            ",,(quality),(micron),(micron),(micron)\nID0,0,7.5,3,2,1.5\nID9,9,,1216,-5,4\n",
            [0, 9],
            {"LABEL": ["ID0", "ID9"], "QUALITY": [7.5, np.nan]},
            id="TrackMate",
        ),
        pytest.param(
            "ImageNumber,ObjectNumber,AreaShape_Center_X,AreaShape_Center_Y,AreaShape_Center_Z\n"
            "1,4,3,2,1.5\n1,6,1216,-5,4\n",
            [4, 6],
            {"ImageNumber": [1, 1]},
            id="CellProfiler",
        ),
        pytest.param(
            "id;z;y;x;Red;plate;GFP;GFP;day\nn1;1,5;2;3;0,25;007;1.216;NA;3.1.2026\n"
            "n2;4;-5;1216;1;12;2;3;4.1.2026\n",
            [1, 2],
            {
                "table_id": ["n1", "n2"],
                "red": [0.25, 1],
                "plate": ["007", "12"],
                "GFP": [1216, 2],
                "GFP (8)": [np.nan, 3],
                "day": ["3.1.2026", "4.1.2026"],
            },
            id="typed by hand",
        ),
        pytest.param(
            "id,name,z,y,x,confidence,pinned,alternative_1,probability_1,tissue,GFP,state\n"
            "1,,1.5,2,3,1,False,,0,,5,\n2,,4,-5,1216,1,False,,0,,6,\n",
            [1, 2],
            {"GFP": [5, 6]},
            id="a result",
        ),
        pytest.param(
            "z,y,x,confidence,lineage\n1.5,2,3,0.5,ABa\n4,-5,1216,1,MS\n",
            [1, 2],
            {"table_confidence": [0.5, 1], "table_lineage": ["ABa", "MS"]},
            id="titles that results use",
        ),
    ],
)
def test_ids_and_further_columns_are_kept(saved, tmp_path, text, ids, features):
    nuclei = io.read_nuclei(saved(text))
    io.write_nuclei(nuclei, tmp_path / "again.csv")
    for read in (nuclei, io.read_nuclei(tmp_path / "again.csv")):
        assert (read.ids.tolist(), read.centres.tolist()) == (ids, CENTRES)
        np.testing.assert_equal({k: v.tolist() for k, v in read.features.items()}, features)


@pytest.mark.parametrize(
    ("name", "header"),
    [("w.marker", ""), ("w.marker", MARKER_HEADER), ("renamed.csv", MARKER_HEADER)],
)
def test_vaa3d_markers_count_from_one(saved, tmp_path, name, header):
    path = saved(header + "4, 3, 2.5, 0, 1, ADAL, , 255,0,0\n#1,1,1\n1217,-4,5,5,1,K',\n", name)
    io.write_nuclei(io.read_specimen(path).nuclei, tmp_path / "again.csv", source=path)
    for nuclei in (io.read_nuclei(path), io.read_nuclei(tmp_path / "again.csv")):
        assert (nuclei.names.tolist(), nuclei.centres.tolist()) == (["ADAL", "K'"], CENTRES)
        assert not nuclei.features


def test_a_result_joins_its_table_on_id(saved):
    centres = simulate_worm(scale=0.2).nuclei.centres
    rows = [f"{row},{z},{y},{x},{2 * row}\n" for row, (z, y, x) in enumerate(centres)]
    (result,) = annotate(saved("ID,z,y,x,GFP\n" + "".join(reversed(rows))))
    table = result.table.sort_values("id")
    assert table["id"].tolist() == list(range(len(centres))) == (table["GFP"] / 2).tolist()
    np.testing.assert_allclose(table[["z", "y", "x"]], centres)


def test_a_result_reads_back_with_only_the_users_own_features(tmp_path):
    worm = simulate_worm(scale=0.2)
    (result,) = annotate(Specimen((worm.image,), ("GFP",), masks=worm.labels))
    assert "GFP_level" in result.table
    io.write_csv(result.table.assign(mCherry_mean=2.0, switched_on=1), tmp_path / "w.names.csv")
    assert list(io.read_nuclei(tmp_path / "w.names.csv").features) == [
        "mCherry_mean",
        "switched_on",
    ]


def test_a_pin_in_a_comment_does_not_travel_as_text(saved):
    nuclei = io.read_nuclei(saved("name,z,y,x,comment\nADAL,1,2,3,*FIX* bright\n"))
    assert (nuclei.pinned[0], nuclei.features["comment"][0]) == (True, "bright")


def test_real_heads_bring_their_colours(real_data):
    nuclei = io.read_nuclei(min(real_data.glob("adult-heads/matched/*.csv")))
    assert {name: values.dtype for name, values in nuclei.features.items()} == dict.fromkeys(
        ["red", "green", "blue"], float
    )


def test_a_missing_file_and_an_old_workbook_are_refused(saved, tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: There is no such file"):
        io.read_nuclei(tmp_path / "gone.csv")
    with pytest.raises(InputError, match=r"Save it as \.xlsx"):
        io.read_nuclei(saved(b"\xd0\xcf\x11\xe0\xa1\xb1", "worm.xls"))


def test_fiji_results_are_text_whose_labels_are_not_names(saved):
    text = " \tLabel\tX\tY\tZ\n1\tworm.tif\t3\t2\t1.5\n2\tworm.tif\t1216\t-5\t4\n"
    nuclei = io.read_nuclei(saved(text, "Results.xls"))
    assert nuclei.centres.tolist() == CENTRES
    assert nuclei.names.tolist() == ["", ""]


def test_f1_is_a_cell_in_all_but_vaa3d_tables(saved, tmp_path):
    nuclei = io.read_nuclei(saved("name,z,y,x\nF1,1,2,3\nF10,4,5,6\n"))
    io.write_nuclei(nuclei, tmp_path / "again.csv")
    assert io.read_nuclei(tmp_path / "again.csv").names.tolist() == ["F1", "F10"]
    with pytest.raises(InputError, match='"F1" marks a row'):
        io.write_nuclei(nuclei, tmp_path / "again.apo")


def test_names_stay_text(saved):
    names = ["NA", "1E5", "007", "None", "TRUE", "P1/2L", "exc GL l", "F", "F11", "#4"]
    rows = "".join(f" {name} ,{-row},0,0\n" for row, name in enumerate(names))
    assert io.read_nuclei(saved("name,z,y,x\n" + rows)).names.tolist() == names


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (("7", "9007199254740993"), [7, 2**53 + 1]),
        (("7.0", "3.0"), [7, 3]),
        *((unusable, [1, 2]) for unusable in (("-1", "1"), "55", "a7", ("", "7"), ("7", "9" * 30))),
    ],
)
def test_ids_are_kept_where_they_are_usable(saved, ids, expected):
    text = f"id,z,y,x\n{ids[0]},1,2,3\n{ids[1]},4,5,6\n"
    assert io.read_nuclei(saved(text)).ids.tolist() == expected


@pytest.mark.parametrize("name", ["w.ano.ano.txt", "w.manual.txt", "w.apo"])
def test_vaa3d_rows_are_z_x_y_with_pins_and_rejects(saved, vano_text, name):
    table = io.read_table(saved(vano_text, name))
    nuclei = table.nuclei
    assert nuclei.names.tolist() == ["ADAL", "F", ""]
    assert nuclei.ids.tolist() == [7, 5, 2]
    assert nuclei.centres.tolist() == [[1, 2, 4], [2, 3, 6], [3, 4, 2]]
    assert nuclei.pinned.tolist() == [True, False, False]
    np.testing.assert_allclose(nuclei.radii, [[3] * 3, [np.nan] * 3, [6] * 3], atol=0.01)
    assert table.row_numbers.tolist() == [1, 3, 4]
    assert not nuclei.features


def test_vaa3ds_own_apo_header(saved):
    text = (
        "##n,orderinfo,name,comment,z,x,y, pixmax,intensity,sdev,volsize,mass,,,, color_r,color_g,"
        "color_b\n4,,ADAL,,1.000,3.000,2.000,0,0,0,113,0,,,,255,0,0\n"
    )
    nuclei = io.read_nuclei(saved(text, "w.apo"))
    assert (nuclei.ids[0], nuclei.names[0], *nuclei.centres[0]) == (4, "ADAL", 1, 2, 3)
    assert not nuclei.features
    assert nuclei.radii[0] == pytest.approx(3, abs=0.01)


def test_a_comma_in_a_vano_comment_does_not_shift_the_centre(saved, vano_text):
    with pytest.raises(InputError, match="Row 3 has 13 cells"):
        io.read_nuclei(saved(vano_text.replace("F,*MANUAL*", "F,see 4,5"), "w.ano.ano.txt"))


def test_a_pinned_column(saved):
    flags = ["True", "FALSE", "1", "0", "yes", ""]
    rows = "".join(f"{row},0,0,{flag}\n" for row, flag in enumerate(flags))
    assert io.read_nuclei(saved("z,y,x,Pinned\n" + rows)).pinned.tolist() == [True, False] * 3


def test_radii_are_physical_longest_first_and_beat_the_volume(saved):
    path = saved("z,y,x,volume,radius_z,radius_y,radius_x\n0,0,0,113.1,2,3,4\n1,0,0,113.1,,,\n")
    radii = io.read_nuclei(path, voxel_size=(8, 1, 1)).radii
    np.testing.assert_allclose(radii, [[16, 4, 3], [6, 6, 6]], atol=0.01)


def test_a_volume_in_another_unit_than_the_centres_is_not_used(saved):
    assert np.isnan(io.read_nuclei(saved("X,Y,Z,Volume (micron^3)\n1,2,3,4.2\n")).radii).all()


def test_only_pins_must_be_unique_and_known_for_naming(saved):
    text = "name,z,y,x,pinned\ncell,1,2,3,\ncell,4,5,6,\nAdal,7,8,9,true\n"
    table = io.read_table(saved(text))
    table.check_names(["ADAL"], pins_only=True)
    with pytest.raises(InputError, match='"Adal" in row 4 is not in the atlas'):
        table.check_names(["AVAL"], pins_only=True)
    with pytest.raises(InputError, match="used twice, in rows 4 and 5"):
        io.read_specimen(saved(text + "ADAL,0,0,0,true\n"))


def test_the_sheet_with_nuclei_is_found_in_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "worm.xlsx"
    book.active.append(["Notes"])
    page = book.create_sheet("worm 1")
    for row in (["Title"], [], ["Name", "X", "Y", "Z"], ["NA", 3, 2, 1.125], ["1E5", "216", -5, 4]):
        page.append(row)
    book.save(path)
    table = io.read_table(path)
    assert table.nuclei.names.tolist() == ["NA", "1E5"]
    assert table.nuclei.centres.tolist() == [[1.125, 2, 3], [4, -5, 216]]
    assert table.row_numbers.tolist() == [4, 5]

    book.copy_worksheet(page)
    book.save(path)
    with pytest.raises(InputError, match="Several sheets"):
        io.read_table(path)


def test_tables_past_the_limits_are_refused(saved, tmp_path, monkeypatch):
    with saved(CLEAN).open("r+b") as sparse:
        sparse.truncate(guards.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="limit is 50 MB"):
        io.read_nuclei(sparse.name)

    monkeypatch.setattr(sheet, "MAX_ROWS", 3)
    assert len(io.read_nuclei(saved(CLEAN + ",,,\n" * 9))) == 2
    with pytest.raises(InputError, match="limit of 3 rows"):
        io.read_nuclei(saved(CLEAN + "AVAL,7,8,9\n"))

    monkeypatch.setattr(guards, "MAX_TABLE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "small.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2000)
    with pytest.raises(InputError, match="and the limit is"):
        io.read_nuclei(tmp_path / "small.xlsx")


@pytest.mark.parametrize("suffix", [".csv", ".apo", ".ano.ano.txt", ".xlsx"])
@given(data=st.data())
def test_a_damaged_table_is_read_or_refused_but_never_crashes(scratch, suffix, data):
    path = scratch / f"worm{suffix}"
    (scratch / "clean.csv").write_text(CLEAN)
    io.write_table(io.read_table(scratch / "clean.csv"), path)
    content = path.read_bytes()
    start, stop = sorted(len(content) * data.draw(st.integers(0, 200)) // 200 for _ in range(2))
    noise = data.draw(st.text(',;\t"\n\r\0 .-e1#éz', max_size=6)).encode()
    path.write_bytes(content[:start] + noise + content[stop:])
    io.is_ours(path)
    with contextlib.suppress(InputError):
        nuclei = io.read_nuclei(path)
        assert np.isfinite(nuclei.centres).all()
        assert len(set(nuclei.ids)) == len(nuclei) > 0


def test_reading_a_table_imports_nothing_heavy(saved):
    code = (
        "import sys; from nucleonym import io; io.is_ours(sys.argv[1]); "
        "io.read_specimen(sys.argv[1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, saved(CLEAN)], text=True).split()
    assert not {"pandas", "scipy", "tifffile", "openpyxl", "PIL", "dask", "numba"} & set(modules)
