"""A worms × cells table as a picture, with what the report needs to label it."""

import io
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from nucleonym.atlas.cell_classes import CELL_CLASSES, cell_class

COLOURS = ("#1b1444", "#21918c", "#fde725")
"""Of the lowest, middle and highest values."""
MISSING_COLOUR = "#b9bec6"
_STRONGEST = 12


@dataclass(frozen=True)
class HeatMap:
    """One pixel per worm and cell, with the cells grouped by tissue."""

    title: str
    worms: list[str]
    cells: list[str]
    tissues: list[tuple[str, int]]
    """Each tissue, and how many consecutive cells it has."""
    low: float
    high: float
    png: bytes
    values: bytes
    """The table itself, row by row, as little-endian float32."""
    strongest: dict[str, float]
    """The cells with the highest median over the worms."""

    @classmethod
    def of(cls, title: str, table: pd.DataFrame, limits: tuple | None = None) -> "HeatMap":
        """Draw a cells × worms table. By default the colours span 0 to its 99.5th percentile."""
        cells = sorted(table.index, key=lambda name: CELL_CLASSES.index(cell_class(name)))
        values = np.ascontiguousarray(table.loc[cells].to_numpy("<f4").T)
        known = np.isfinite(values)
        low, high = limits or (0.0, _upper_limit(values[known]))
        levels = np.where(known, (values - low) / (high - low), 0).clip(0, 1) * 255
        dark, middle, bright = COLOURS
        picture = ImageOps.colorize(Image.fromarray(levels.astype("u1")), dark, bright, middle)
        picture.paste(MISSING_COLOUR, mask=Image.fromarray(~known))
        png = io.BytesIO()
        picture.save(png, "png")
        medians = table.dropna(how="all").median(axis="columns")
        return cls(
            title=title,
            worms=list(table.columns),
            cells=cells,
            tissues=[(tissue, len(list(run))) for tissue, run in groupby(cells, cell_class)],
            low=low,
            high=high,
            png=png.getvalue(),
            values=values.tobytes(),
            strongest={} if limits else medians.nlargest(_STRONGEST).to_dict(),
        )


def _upper_limit(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.percentile(positive, 99.5)) if len(positive) else 1.0
