"""The tables that sum up every worm in a results folder."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.atlas.cells import cell_columns
from nucleonym.batch.results.worms import CELL_COLUMNS, Quality, Worm
from nucleonym.batch.summary.cell_labels import CellLabels
from nucleonym.batch.summary.findings import Findings
from nucleonym.batch.summary.gathering import Gathered
from nucleonym.batch.summary.groups import Groups

_OWN_TABLES = (
    *("cells", "worms", "left_out", "volume", "confidence", "missing"),
    *("comparison", "comparison_by_tissue"),
)
# Windows takes these for devices, whatever their suffix.
_DEVICES = (
    *("con", "prn", "aux", "nul"),
    *(f"{port}{n}" for port in ("com", "lpt") for n in range(10)),
)
_HEADER = ",".join(CELL_COLUMNS).encode()


def summary_tables(
    worms: list[Worm], groups: Groups, gathered: Gathered, findings: Findings | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table but the tidy one, with its file's stem."""
    yield "worms", _worms_table(worms, groups)
    if any(worm.left_out for worm in worms):
        yield "left_out", _left_out_table(worms)
    observed = gathered.observed
    wide = {"confidence": observed.confidence, "volume": gathered.volume}
    wide |= {"missing": observed.missing}
    wide |= zip(_file_names(list(observed.levels)), observed.levels.values(), strict=True)
    for name, table in wide.items():
        if not (known := table.dropna(axis="columns", how="all")).empty:
            known = known.astype("Int8") if name == "missing" else known
            yield name, known.reset_index(allow_duplicates=True)
    if findings is not None:
        yield "comparison", _with_facts(findings.cells)
        yield "comparison_by_tissue", findings.tissues.rename(columns={"cell": "tissue"})


def write_tidy_table(
    folder: Path, worms: list[Worm], groups: Groups, labels: CellLabels, path: Path
) -> None:
    """Join the worms' own tables, without holding them all. The control's come first."""
    ranks = {group: rank for rank, group in enumerate(groups.names)}
    worms = sorted(worms, key=lambda worm: ranks.get(groups.of.get(worm.name, ""), len(ranks)))
    paths = [folder / worm.cells_file for worm in worms]
    # As in `io.write_csv`, Excel's mark for UTF-8 is there only if some text needs it.
    is_ascii = "".join(groups.names).isascii() and all(p.read_bytes().isascii() for p in paths)
    with path.open("wb") as joined:
        joined.write(b"" if is_ascii else codecs.BOM_UTF8)
        joined.write(_HEADER + (b",group\n" if groups.names else b"\n"))
        for worm, own in zip(worms, paths, strict=True):
            rows = _rows(own, worm, labels)
            group = io.quoted(groups.of.get(worm.name, "")).encode()
            joined.write(_with_last_cell(rows, group) if groups.names else rows)


def _rows(path: Path, worm: Worm, labels: CellLabels) -> bytes:
    if not labels.has_tags(worm):
        return path.read_bytes().partition(b"\n")[2]
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table["cell"] = list(map(io.escape, labels.of(worm, list(map(io.unescape, table["cell"])))))
    return table.to_csv(header=False, index=False, lineterminator="\n").encode()


def _with_last_cell(rows: bytes, cell: bytes) -> bytes:
    pieces = rows.split(b'"')  # A line break between quotes does not end its row.
    pieces[::2] = [piece.replace(b"\n", b"," + cell + b"\n") for piece in pieces[::2]]
    return b'"'.join(pieces)


def _with_facts(table: pd.DataFrame) -> pd.DataFrame:
    """With each cell's standard name, lineage and tissue beside it."""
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
    """A harmless and distinct file name for each channel, whatever the microscope called it."""
    taken = {*_OWN_TABLES, *_DEVICES}
    for channel in channels:
        safe = re.sub(r"[^\w-]+", "_", channel).strip("_-")[:60] or "channel"
        options = chain([safe], (f"{safe}_{number}" for number in count(2)))
        name = next(name for name in options if name.casefold() not in taken)
        taken.add(name.casefold())
        yield name
