"""Named specimens as arrays with one column per name, cleared of what looks wrong."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.shapes import measured_shapes
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

_WRONG_SPECIMEN = 2.2  # times the usual specimen's scatter
_WRONG_LABEL = 5.0  # times the name's usual scatter


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return name.strip().casefold()


def collect_names(specimens: Sequence[Nuclei]) -> tuple[str, ...]:
    """Every name, sorted, each in its most common spelling."""
    counts = Counter(name.strip() for specimen in specimens for name in specimen.names)
    spellings = {name_key(name): name for name, _ in reversed(counts.most_common()) if name}
    return tuple(spellings[key] for key in sorted(spellings))


def tabulate(specimens: Sequence[Nuclei], names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(specimens, names, 3) physical centres and shapes; NaN where a specimen lacks a name."""
    column_of = {name_key(name): column for column, name in enumerate(names)}
    centres = np.full((len(specimens), len(names), 3), np.nan)
    shapes = centres.copy()
    for index, specimen in enumerate(specimens):
        row_of: dict[int, int] = {}
        for row, name in enumerate(specimen.names):
            if not (key := name_key(name)):
                continue
            where = f"Specimen {index + 1}, row {row + 1}"
            if key not in column_of:
                raise InputError(f"{where}: the atlas has no name {name!r}.")
            if row_of.setdefault(column_of[key], row) != row:
                raise InputError(f"{where}: the name {name!r} is used twice.")
        if not row_of:
            raise InputError(f"Specimen {index + 1} has no names.")
        columns, rows = list(row_of), list(row_of.values())
        centres[index, columns] = specimen.physical[rows]
        shapes[index, columns] = measured_shapes(specimen)[rows]
    return centres, shapes


def local_scatter(aligned: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """(specimens, n) how far each nucleus is from where its neighbours put it, in spacings."""
    neighbours = KDTree(typical).query(typical, min(9, len(typical)))[1][:, 1:]
    displacements = np.ma.masked_invalid(aligned - typical)
    local = [d - np.ma.median(d[neighbours], axis=1).filled(0) for d in displacements]
    return np.linalg.norm(np.ma.stack(local).filled(np.nan), axis=2) / spacing(typical)


def wrong_specimens(scatter: np.ndarray) -> np.ndarray:
    """Which specimens disagree with the rest as a whole."""
    overall = np.nanquantile(scatter, 0.75, axis=1)
    return overall > max(_WRONG_SPECIMEN * np.median(overall), 1.0)


def wrong_labels(scatter: np.ndarray) -> np.ndarray:
    """(specimens, n) which nuclei lie much further out than their name ever does."""
    usual = np.ma.median(np.ma.masked_invalid(scatter), axis=0).filled(0)
    return scatter > np.maximum(_WRONG_LABEL * np.maximum(usual, np.median(usual)), 1.5)
