"""A table of cells × worms as pictures, with what the report needs to label them."""

import io
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from nucleonym.atlas.cells import TISSUES, cell_columns

COLOURS = ("#1b1444", "#21918c", "#fde725")
"""The colours of the lowest, middle and highest values."""
MISSING_COLOUR = "#b9bec6"


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a heat map, with one pixel per row and cell."""

    title: str
    rows: list[str]
    png: bytes
    values: bytes
    """The values of the block, row by row, as little-endian float32."""


@dataclass(frozen=True)
class HeatMap:
    """A heat map whose cells are grouped by tissue, and whose worms are split into blocks."""

    cells: list[str]
    tissues: list[tuple[str, int]]
    """Each tissue, and how many consecutive cells it has."""
    high: float
    blocks: list[Block]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        groups: dict[str, list[str]],
        counted: pd.DataFrame,
        high: float | None = None,
    ) -> "HeatMap":
        """Draw the worms of each group, and the groups' means of the `counted` values.

        The colours span 0 to `high`, or the 99.5th percentile.
        """
        names = list(table.index)
        tissue = dict(zip(names, cell_columns(names, names)["tissue"], strict=True))
        table = table.loc[sorted(names, key=lambda name: (*TISSUES, "").index(tissue[name]))]
        parts = [(title, table[worms]) for title, worms in groups.items() if worms]
        if len(parts) > 1:
            means = {title: counted[part.columns].mean(axis="columns") for title, part in parts}
            parts.insert(0, ("Means of the groups", pd.DataFrame(means, table.index)))
        high = high or _upper_limit(table.to_numpy())
        runs = groupby(table.index, tissue.__getitem__)
        tissues = [(name, len(list(run))) for name, run in runs]
        return cls(list(table.index), tissues, high, [_block(*part, high) for part in parts])


def _block(title: str, table: pd.DataFrame, high: float) -> Block:
    values = np.ascontiguousarray(table.to_numpy("<f4").T)
    known = np.isfinite(values)
    levels = np.where(known, values / high, 0).clip(0, 1) * 255
    dark, middle, bright = COLOURS
    picture = ImageOps.colorize(Image.fromarray(levels.astype("u1")), dark, bright, middle)
    picture.paste(MISSING_COLOUR, mask=Image.fromarray(~known))
    png = io.BytesIO()
    picture.save(png, "png")
    return Block(title, list(table.columns), png.getvalue(), values.tobytes())


def _upper_limit(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.percentile(positive, 99.5)) if len(positive) else 1.0
