import base64
import dataclasses
import html
import re

import numpy as np
import pandas as pd
import tifffile

from nucleonym import Nuclei, io
from nucleonym.atlas.cells import written_names
from nucleonym.batch import list_worms


def test_the_tables_agree_with_each_other(out, run, write_link, write_centres):
    run(write_link("007.ano"))
    run([write_link("worm10.ano"), write_centres("worm2.csv")])
    cells = pd.read_csv(out / "summary/cells.csv", dtype={"worm": str})
    assert list(cells["worm"].unique()) == ["007", "worm2", "worm10"]
    wide = pd.read_csv(out / "summary/channel_1.csv", index_col="cell")
    facts = ["standard_name", "lineage", "tissue"]
    assert list(cells.groupby("cell").first().loc["ADAL", facts]) == [
        "ADAL",
        "AB.plapaaaapp",
        "neuron",
    ]
    long = cells[cells["channel"] == "channel 1"]
    expected = long.pivot(index="cell", columns="worm", values="corrected_mean")
    assert list(wide.columns) == ["007", "worm10"]
    assert np.allclose(wide, expected.loc[wide.index], rtol=1e-6)
    assert pd.read_csv(out / "summary/confidence.csv", index_col="cell").shape == (70, 3)
    assert list(pd.read_csv(out / "summary/worms.csv")["status"]) == ["automatic"] * 3


def test_the_report_is_one_file_with_the_worst_first(
    tmp_path, out, run, write_centres, sparse_worm
):
    io.write_nuclei(Nuclei.at(sparse_worm(1).centres[6:]), tmp_path / "partial.csv")
    (tmp_path / "spoilt.csv").write_text("z,y,x\n1,2,")
    page = run([write_centres("good.csv"), tmp_path / "partial.csv", tmp_path / "spoilt.csv"])
    page = page.report.read_text()
    assert [worm.name for worm in list_worms(out)] == ["spoilt", "partial", "good"]
    assert re.findall(r'data-name="(\w+)"', page) == ["partial", "good"]
    assert page.index("spoilt.csv") < page.index("data-name")
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))

    cells = re.findall("<span>(.*?)</span>", page)
    worms = re.findall(r"<div>(\w+)</div>", page)
    values = np.frombuffer(base64.b64decode(re.search('plain">(.*?)<', page)[1]), "<f4")
    table = pd.read_csv(out / "summary/confidence.csv", index_col="cell")
    assert set(cells) - set(table.index)  # The page has AMsoL where the table has AMSOL.
    expected = table.rename(written_names(table.index)).loc[list(map(html.unescape, cells)), worms]
    assert np.allclose(1 - values.reshape(2, -1).T, expected, atol=1e-6, equal_nan=True)


def test_users_text_stays_text(tmp_path, out, run, sparse_atlas, imaged_worm):
    name, stem, channel = "=1+1</script><b>µ", "=A1,<i>'x'", "../<u>cells"
    atlas = dataclasses.replace(sparse_atlas, names=(name, *sparse_atlas.names[1:]))
    metadata = {"axes": "CZYX", "Channel": {"Name": ["Cells", channel]}}
    image = np.stack([imaged_worm.image, imaged_worm.reporter])
    tifffile.imwrite(tmp_path / "image.ome.tif", image, metadata=metadata)
    io.write_labels(imaged_worm.labels, tmp_path / "masks.tif")
    (tmp_path / f"{stem}.ano").write_text("GRAYIMG=image.ome.tif\nMASKIMG=masks.tif\n")
    screen = run(tmp_path, atlas=atlas)

    assert not re.search("<[biu]>[µ'c]", screen.report.read_text())
    assert "&lt;u&gt;cells" in screen.report.read_text()
    tables = {path.name: pd.read_csv(path, dtype=str) for path in (out / "summary").iterdir()}
    assert {"Cells_2.csv", "u_cells.csv", "cells.csv"} < set(tables)
    for table in tables.values():
        assert not any(str(cell).startswith("=") for cell in [*table.columns, *table.values.flat])
    cells = io.read_csv(out / "summary/cells.csv")
    assert name in set(cells["cell"])
    assert set(cells["worm"]) == {stem}


def test_a_summary_table_that_the_user_extended_is_kept(out, run, write_centres):
    source = write_centres("worm.csv")
    run(source)
    (out / "summary/worms.csv").write_text("worm,genotype\nworm,daf-2\n")
    assert run(source).notes == ["Your version of summary/worms.csv is kept as worms.edited-1.csv."]
    assert "daf-2" in (out / "summary/worms.edited-1.csv").read_text()
    assert run(source).notes == []


def test_a_worm_whose_table_is_deleted_leaves_the_summary(out, run, write_centres):
    kept = write_centres("kept.csv")
    run([kept, write_centres("dropped.csv")])
    (out / "dropped.names.csv").unlink()
    run(kept)
    assert list(pd.read_csv(out / "summary/worms.csv")["worm"]) == ["kept"]
