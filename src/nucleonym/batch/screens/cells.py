"""A worm's rows of the tidy table, and the levels that are kept for when its image is away."""

from pathlib import Path

import pandas as pd

from nucleonym import io
from nucleonym.batch.measurement import LEVELS, measure_nuclei
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener
from nucleonym.specimen import Specimen

_CELL_COLUMNS = [
    *("worm", "cell", "id", "z", "y", "x", "confidence", "pinned"),
    *("voxels", "volume", "volume_unit", "channel", *LEVELS),
]
# Names and ids can change. A mask with the same centre and size is the same mask.
_MASK = ["z", "y", "x", "voxels"]
_CENTRE_DIGITS = dict.fromkeys("zyx", 3)
_KEPT_COLUMNS = ["fingerprint", *_MASK, "volume", "volume_unit", "channel", *LEVELS]


def measure_cells(
    annotation: Annotation, specimen: Specimen | None, kept: pd.DataFrame, on_progress: Listener
) -> pd.DataFrame:
    """One row per nucleus and channel. Without the specimen, levels are those that were `kept`."""
    cells = annotation.table[["id", "name", "z", "y", "x", "confidence", "pinned"]]
    cells = cells.rename(columns={"name": "cell"}).round(_CENTRE_DIGITS | {"confidence": 4})
    if annotation.labels is None:
        return cells
    nuclei, unit = annotation.nuclei, annotation.source.unit
    channels = (specimen.channels, specimen.channel_names) if specimen else ((), ())
    measured = measure_nuclei(nuclei, annotation.labels, *channels, on_progress=on_progress)
    cells = cells.merge(measured, on="id")
    voxel, volume_unit = (nuclei.voxel_size.prod(), "um3") if unit else (1.0, "voxels")
    if specimen is None and len(kept):
        voxel, volume_unit = (kept["volume"] / kept["voxels"]).iloc[0], kept["volume_unit"].iloc[0]
        cells = cells.merge(kept[["channel"]].drop_duplicates(), how="cross")
        cells = cells.merge(kept[[*_MASK, "channel", *LEVELS]], on=[*_MASK, "channel"], how="left")
    return cells.assign(volume=cells["voxels"] * voxel, volume_unit=volume_unit)


def write_cells(cells: pd.DataFrame, worm: str, path: Path) -> None:
    named = cells[cells["cell"] != ""].assign(worm=worm)
    io.write_csv(named.reindex(columns=_CELL_COLUMNS), path)


def write_levels(cells: pd.DataFrame, fingerprint: str, kept: pd.DataFrame, path: Path) -> None:
    """Keep the levels of every mask that the image has had, so that undoing an edit loses none."""
    levels = cells.assign(fingerprint=fingerprint).reindex(columns=_KEPT_COLUMNS)
    levels = levels.dropna(subset="mean")
    if len(kept):
        same_channels = kept["channel"].isin(levels["channel"]) | levels.empty
        levels = pd.concat([levels, kept[same_channels]])
    io.write_csv(levels.drop_duplicates([*_MASK, "channel"]), path)


def read_levels(path: Path | None, fingerprint: str) -> pd.DataFrame:
    """The rows of a table of levels or of cells, less those known to be of other data."""
    if path is None:
        return pd.DataFrame(columns=_KEPT_COLUMNS)
    text = dict.fromkeys(["fingerprint", "channel"], io.unescape)
    table = pd.read_csv(path, converters=text).round(_CENTRE_DIGITS)
    table = table.reindex(columns=_KEPT_COLUMNS, fill_value="").dropna(subset="mean")
    own = table["fingerprint"].isin(["", fingerprint]) | (not fingerprint)
    return table[own].drop_duplicates([*_MASK, "channel"])
