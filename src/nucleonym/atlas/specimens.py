"""Named specimens as arrays with one column per name, cleared of what looks wrong."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import spacing
from nucleonym.atlas.shapes import measured_shapes
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

_WRONG_SPECIMEN = 1.6  # times the usual specimen's scatter
_WRONG_LABEL = 5.0  # times the name's usual scatter
_FAR = 5.0  # spacings; some nuclei really wander nearly this far, and the model must see that
_LEAST_SCATTER = 0.2  # spacings; however alike specimens are, so little is no sign of an error
_PRIOR_SPECIMENS = 5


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
    displacements = aligned - typical
    neighbours = _nearest(typical)[:, 1:]
    local = [d - np.nan_to_num(_median(d[neighbours], axis=1)) for d in displacements]
    return np.linalg.norm(local, axis=2) / spacing(typical)


def usual_scatter(scatter: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """(n,) the scatter to expect of each name, leaning on its neighbours' while it is rare."""
    own = np.nan_to_num(_median(scatter, axis=0))
    others = np.maximum(np.isfinite(scatter).sum(axis=0) - 1, 0)
    nearby = np.quantile(own[_nearest(typical)], 0.7, axis=1)
    blend = (others * own + _PRIOR_SPECIMENS * nearby) / (others + _PRIOR_SPECIMENS)
    return np.maximum(blend, _LEAST_SCATTER)


def wrong_specimens(scatter: np.ndarray) -> np.ndarray:
    """Which specimens disagree with the rest as a whole."""
    overall = _median(scatter, axis=1)
    return overall > _WRONG_SPECIMEN * max(np.median(overall), 2 * _LEAST_SCATTER)


def wrong_labels(scatter: np.ndarray) -> np.ndarray:
    """(specimens, n) which nuclei lie much further out than their name ever does."""
    usual = np.nan_to_num(_median(scatter, axis=0))
    return scatter > np.maximum(_WRONG_LABEL * np.maximum(usual, np.median(usual)), _FAR)


def _nearest(points: np.ndarray) -> np.ndarray:
    """Each point and its eight nearest neighbours."""
    return KDTree(points).query(points, min(9, len(points)))[1]


def _median(values: np.ndarray, axis: int) -> np.ndarray:
    """`np.nanmedian`, several times faster, and silent where there are no values."""
    ordered = np.sort(values, axis=axis)
    count = np.isfinite(ordered).sum(axis=axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, i, axis) for i in ((count - 1) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)
