"""An atlas in plain words, for the command and the atlas browser alike."""

from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.atlas.numbering import is_numbered
from nucleonym.batch.atlases.trials import check_table_path

CELL_COLUMNS = ["cell", "along", "presence", "consistency"]


def given_names(atlas: Atlas) -> list[str]:
    """Return the names that nuclei can get, which leaves out in-painted placeholders."""
    placeholders = set(atlas.info.inpainted)
    return [name for name in atlas.names if name not in placeholders]


def describe_atlas(atlas: Atlas) -> dict[str, str]:
    """Return the facts that an atlas has, by caption."""
    info, numbered = atlas.info, sum(map(is_numbered, atlas.names))
    expected = atlas.calibration.with_features if atlas.calibration.specimens else None
    facts = {
        "Title": info.title,
        "Species": info.species,
        "Names": f"{len(given_names(atlas))}",
        "Numbered": f"{numbered} of these" if numbered else "",
        "In-painted": f"{len(info.inpainted)} nuclei without names" if info.inpainted else "",
        "Specimens": f"{info.specimens}",
        "Stages": _describe_stages(atlas),
        "Consistency": f"{atlas.consistency.overall:.1%}" if atlas.consistency else "",
        "Features": ", ".join(atlas.features.names) if atlas.features else "",
        "Accuracy": f"{expected.accuracy:.0%} in cross-validation, given the pose"
        if expected and not atlas.consistency
        else "",
        "Modes": f"{len(atlas.modes)}",
        "Sizes": f"known for {np.isfinite(atlas.radii).all(axis=1).sum() or 'no'} nuclei",
        "Extent": " × ".join(f"{length:.4g}" for length in np.ptp(atlas.mean, axis=0)),
        "Units": info.units,
        "Orientation": info.orientation,
        "Citation": info.citation,
    }
    return {caption: fact for caption, fact in facts.items() if fact}


def _describe_stages(atlas: Atlas) -> str:
    if (course := atlas.development) is None:
        return ""
    cells = f"{course.counts[0]:.0f} to {course.counts.max():.0f} cells"
    return f"{cells}, over {course.times[-1]:.0f} minutes"


def cell_table(atlas: Atlas) -> pd.DataFrame:
    """Return a table of `CELL_COLUMNS` with a row for each name, and NaN for what is unknown."""
    along = atlas.mean @ -atlas.body.axes[0]
    consistency = np.array(atlas.consistency.cells, float) if atlas.consistency else np.nan
    columns = atlas.names, (along - along.min()) / np.ptp(along), atlas.presence, consistency
    table = pd.DataFrame(dict(zip(CELL_COLUMNS, columns, strict=True)))
    return table[~table["cell"].isin(atlas.info.inpainted)]


def write_cells(atlas: Atlas, path: Path) -> None:
    """Write `cell_table` as CSV. The only file that it may replace is an earlier such table."""
    check_table_path(path, CELL_COLUMNS, "an atlas's cells")
    io.write_csv(cell_table(atlas).round(3), path)
