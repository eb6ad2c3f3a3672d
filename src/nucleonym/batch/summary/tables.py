"""The tables that sum up every worm in a results folder."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.atlas.cells import cell_columns
from nucleonym.batch.comparison.findings import Comparison
from nucleonym.batch.results.worms import CELL_COLUMNS, Quality, UnnamedNucleus, Worm
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.gathering import Gathered
from nucleonym.batch.summary.groups import Groups

_OWN_TABLES = (
    *("cells", "worms", "left_out", "volume", "confidence", "missing"),
    *("unnamed", "comparison", "comparison_by_tissue"),
)
# Windows takes these for devices, whatever their suffix.
_DEVICES = (
    *("con", "prn", "aux", "nul"),
    *(f"{port}{n}" for port in ("com", "lpt") for n in range(10)),
)
_HEADER = ",".join(CELL_COLUMNS).encode()


def summary_tables(
    worms: list[Worm], groups: Groups, gathered: Gathered, comparisons: list[Comparison]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each summary table but the tidy one, with its file's stem."""
    yield "worms", _worms_table(worms, groups)
    if any(worm.left_out for worm in worms):
        yield "left_out", _left_out_table(worms)
    if any(worm.unnamed for worm in worms):
        yield "unnamed", _unnamed_table(worms, groups)
    wide = {kind: gathered.cells[kind] for kind in ("confidence", "volume", "missing")}
    levels = (tables["corrected_mean"] for tables in gathered.channels.values())
    wide |= zip(_file_names(list(gathered.channels)), levels, strict=True)
    for name, table in wide.items():
        if not (known := table.dropna(axis="columns", how="all")).empty:
            known = known.astype("Int8") if name == "missing" else known
            yield name, known.reset_index(allow_duplicates=True)
    if comparisons:
        cells = pd.concat([each.cells for each in comparisons], ignore_index=True)
        tissues = pd.concat([each.tissues for each in comparisons], ignore_index=True)
        yield "comparison", _with_facts(cells)
        yield "comparison_by_tissue", tissues.rename(columns={"cell": "tissue"})


def write_tidy_table(
    folder: Path,
    worms: list[Worm],
    groups: Groups,
    labels: CellLabels,
    called_off: dict[str, pd.DataFrame],
    path: Path,
) -> None:
    """Join the worms' own tables, without holding them all. The control's come first.

    `called_off` has, for some channels, a table of cells × worms that is true where `on` is 0.
    """
    ranks = {group: rank for rank, group in enumerate(groups.names)}
    worms = sorted(worms, key=lambda worm: ranks.get(groups.of.get(worm.name, ""), len(ranks)))
    paths = [folder / worm.cells_file for worm in worms]
    # As in `io.write_csv`, Excel's mark for UTF-8 is there only if some text needs it.
    is_ascii = "".join(groups.names).isascii() and all(p.read_bytes().isascii() for p in paths)
    with path.open("wb") as joined:
        joined.write(b"" if is_ascii else codecs.BOM_UTF8)
        joined.write(_HEADER + (b",group\n" if groups.names else b"\n"))
        for worm, own in zip(worms, paths, strict=True):
            off = [(c, cell) for c, t in called_off.items() for cell in t.index[t[worm.name]]]
            rows = _rows(own, worm, labels, off)
            group = io.quoted(groups.of.get(worm.name, "")).encode()
            joined.write(_with_last_cell(rows, group) if groups.names else rows)


def _rows(path: Path, worm: Worm, labels: CellLabels, off: list[tuple[str, str]]) -> bytes:
    """Return a worm's rows. Those that an earlier release wrote may have fewer columns."""
    header, _, rows = path.read_bytes().partition(b"\n")
    if header.endswith(_HEADER) and not (labels.has_tags(worm) or off):
        return rows
    table = pd.read_csv(path, dtype=str, keep_default_na=False).reindex(columns=CELL_COLUMNS)
    cells = labels.of(worm, list(map(io.unescape, table["cell"])))
    is_off = pd.MultiIndex.from_arrays([table["channel"].map(io.unescape), cells]).isin(off)
    table = table.assign(cell=list(map(io.escape, cells)), on=table["on"].mask(is_off, "0"))
    return table.to_csv(header=False, index=False, lineterminator="\n").encode()


def _with_last_cell(rows: bytes, cell: bytes) -> bytes:
    pieces = rows.split(b'"')  # A line break between quotes does not end its row.
    pieces[::2] = [piece.replace(b"\n", b"," + cell + b"\n") for piece in pieces[::2]]
    return b'"'.join(pieces)


def _with_facts(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each cell's standard name, lineage and tissue beside it."""
    after = list(table.columns).index("cell") + 1
    cells = table.iloc[:, after - 1]
    facts = pd.DataFrame(cell_columns(cells, list(cells)), table.index)
    return pd.concat([table.iloc[:, :after], facts, table.iloc[:, after:]], axis="columns")


def _worms_table(worms: list[Worm], groups: Groups) -> pd.DataFrame:
    def row(worm: Worm) -> dict:
        quality = worm.quality.model_dump() if worm.quality else {}
        about = {"status": worm.status, "input": worm.input, "scene": worm.scene}
        note = worm.failure or " ".join([*worm.notes, *map(str, worm.left_out)])
        return about | quality | {"worm": worm.name, "note": note}

    columns = ["worm", "status", *Quality.model_fields, "input", "scene", "note"]
    table = pd.DataFrame(map(row, worms), columns=columns, dtype=object)
    if table["stage_minutes"].isna().all():
        table = table.drop(columns=["stage_cells", "stage_minutes"])
    return table.assign(group=table["worm"].map(groups.of)) if groups.names else table


def _unnamed_table(worms: list[Worm], groups: Groups) -> pd.DataFrame:
    rows = [(worm.name, *nucleus) for worm in worms for nucleus in worm.unnamed]
    table = pd.DataFrame(rows, columns=["worm", *UnnamedNucleus._fields])
    return table.assign(group=table["worm"].map(groups.of)) if groups.names else table


def _left_out_table(worms: list[Worm]) -> pd.DataFrame:
    rows = [
        (w.input, w.scene, o.kind, o.animal, o.count, *_rounded(o.centre), o.reason)
        for w in worms
        for o in w.left_out
    ]
    columns = ["input", "scene", "kind", "animal", "nuclei", *"zyx", "reason"]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _rounded(centre: tuple[float, ...] | None) -> list[float | None]:
    return [None] * 3 if centre is None else [round(value, 1) for value in centre]


def _file_names(channels: list[str]) -> Iterator[str]:
    """Yield a safe and distinct file name for each channel, whatever the microscope called it."""
    taken = {*_OWN_TABLES, *_DEVICES}
    for channel in channels:
        safe = re.sub(r"[^\w-]+", "_", channel).strip("_-")[:60] or "channel"
        options = chain([safe], (f"{safe}_{number}" for number in count(2)))
        name = next(name for name in options if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name
