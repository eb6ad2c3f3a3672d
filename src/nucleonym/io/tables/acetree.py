"""AceTree's tables, whose x and y count pixels and whose z counts planes."""

import csv
import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.text import read_text

_TABLE = re.compile(r"CD(.+)\.csv")


def companion_files(table: Path) -> list[Path]:
    """Return the AuxInfo file of an AceTree table, if it is there. It is no specimen."""
    name = _TABLE.fullmatch(table.name)
    return list(filter(Path.is_file, [table.with_name(f"{name[1]}AuxInfo.csv")] if name else []))


def voxel_proportions(table: Path) -> np.ndarray | None:
    """Return the z, y, x steps of an AceTree table in pixels, if its AuxInfo file gives them."""
    for file in companion_files(table):
        with suppress(InputError, OSError, csv.Error, KeyError, TypeError, ValueError):
            step = float(next(csv.DictReader(read_text(file).splitlines()), {})["zpixres"])
            if 0 < step < math.inf:
                return np.array([step, 1, 1])
    return None
