"""A worm's rows of the tidy table, and the levels that are kept for when its image is away."""

from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.atlas.cells import cell_columns
from nucleonym.batch.measurement import LEVELS, level_table
from nucleonym.batch.results.worms import CELL_COLUMNS
from nucleonym.naming.annotation import Annotation

# Names and ids can change. A mask with the same centre and size is the same mask.
_MASK = ["z", "y", "x", "voxels"]
_CENTRE_DIGITS = dict.fromkeys("zyx", 3)
_CALLS = dict.fromkeys(["on", "marked"], "Int8")
_KEPT_COLUMNS = ["fingerprint", *_MASK, "volume", "volume_unit", "channel", *LEVELS]


def cell_table(annotation: Annotation) -> pd.DataFrame:
    """Return one row per nucleus and channel, with the levels that the nuclei carry."""
    nuclei = annotation.nuclei
    columns = {"id": nuclei.ids, "cell": nuclei.names}
    columns |= cell_columns(nuclei.names, annotation.atlas.names)
    columns |= dict(zip("zyx", nuclei.centres.T, strict=True))
    columns |= {"confidence": annotation.confidence.round(4), "pinned": nuclei.pinned}
    cells = pd.DataFrame(columns).round(_CENTRE_DIGITS)
    cells = cells.merge(level_table(nuclei, annotation.masks), on="id")
    if annotation.masks is None:
        return cells
    voxel, unit = (nuclei.voxel_size.prod(), "um3") if annotation.source.unit else (1.0, "voxels")
    return cells.assign(volume=cells["voxels"] * voxel, volume_unit=unit)


def with_kept_levels(annotation: Annotation, kept: pd.DataFrame) -> pd.DataFrame:
    """Return the `cell_table`, with the levels and the voxel size that were `kept` of its masks."""
    cells = cell_table(annotation).drop(columns=["channel", *LEVELS], errors="ignore")
    cells = cells.drop_duplicates("id").merge(kept[["channel"]].drop_duplicates(), how="cross")
    cells = cells.merge(kept[[*_MASK, "channel", *LEVELS]], on=[*_MASK, "channel"], how="left")
    first = kept.iloc[0]
    voxel = first["volume"] / first["voxels"]
    cells = cells.assign(volume=cells["voxels"] * voxel, volume_unit=first["volume_unit"])
    return _with_present_calls(cells, annotation)


def _with_present_calls(cells: pd.DataFrame, annotation: Annotation) -> pd.DataFrame:
    """Follow the user's thresholds and marks, which may have changed since the levels were kept."""
    own = level_table(annotation.nuclei, annotation.masks)
    if "channel" not in own:
        return cells
    own = cells[["id", "channel"]].merge(own, how="left")
    given = {title: each.given_threshold for title, each in annotation.channels.items()}
    threshold = cells["channel"].map(given).astype(float).fillna(cells["threshold"])
    excess = cells["corrected_mean"] - threshold
    automatic = excess.gt(0).astype(float).where(excess.notna(), own["on"].fillna(cells["on"]))
    return cells.assign(marked=own["marked"], on=own["marked"].fillna(automatic))


def write_cells(cells: pd.DataFrame, worm: str, path: Path) -> None:
    named = cells[cells["cell"] != ""].assign(worm=worm)
    io.write_csv(named.reindex(columns=CELL_COLUMNS).astype(_CALLS), path)


def write_levels(cells: pd.DataFrame, fingerprint: str, kept: pd.DataFrame, path: Path) -> None:
    """Keep the levels of every mask that the image has had, so that undoing an edit loses none."""
    levels = cells.assign(fingerprint=fingerprint).reindex(columns=_KEPT_COLUMNS)
    levels = levels.dropna(subset="mean")
    if len(kept):
        same_channels = kept["channel"].isin(levels["channel"]) | levels.empty
        levels = pd.concat([levels, kept[same_channels]])
    io.write_csv(levels.drop_duplicates([*_MASK, "channel"]), path)


def read_levels(path: Path, fingerprint: str) -> pd.DataFrame:
    """Return the kept levels of the data with this fingerprint, or all if that is not known."""
    if not path.exists():
        return pd.DataFrame(columns=_KEPT_COLUMNS)
    table = io.read_csv(path, text=("fingerprint", "channel")).round(_CENTRE_DIGITS)
    table = table.reindex(columns=_KEPT_COLUMNS).dropna(subset=["mean", "voxels"])
    own = (table["fingerprint"] == fingerprint) | (not fingerprint)
    return table[own].drop_duplicates([*_MASK, "channel"])
