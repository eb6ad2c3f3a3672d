"""Colours that tell each tube from those beside it, above it and below it."""

import numpy as np
import pandas as pd
from napari.utils.colormaps import Colormap
from scipy import sparse
from skimage.color import rgb2lab

from nucleonym.tubes import Tubes
from nucleonym.tubes.neighbours import nearest

# No white or grey, which are left for the selection and the image.
PALETTE = Colormap(
    [
        *("#ff4040", "#30e8f0", "#ffee30", "#4070ff", "#40e040", "#ff50e0"),
        *("#ff9820", "#009878", "#a040f0", "#ffb0b8", "#8c8c10", "#a8b8ff"),
    ],
    name="tubes",
)

_NEAREST = 9  # segments in a slice, the tube's own among them
_DISTINCT = 50  # the distance in CIELAB beyond which two colours are not confused


def neighbour_shades(tubes: Tubes, kept: pd.Series) -> pd.Series:
    """Return each tube's place in `PALETTE`, from 0 to 1, indexed by its id.

    Tubes in `kept` keep their shade. Each of the others in turn takes the colour that is least
    like those of its neighbours or, if several are unlike them all, the least used.
    """
    ids, tube_of = np.unique(tubes.ids, return_inverse=True)
    count = len(PALETTE.colors)
    colours = (kept.reindex(ids) * (count - 1)).round().fillna(-1).to_numpy(int, copy=True)
    lab = rgb2lab(PALETTE.colors[:, :3])
    likeness = (1 - np.linalg.norm(lab[:, None] - lab, axis=-1) / _DISTINCT).clip(0)
    likeness = np.vstack([likeness, np.zeros(count)])  # The last row is for no colour yet.
    uses = np.bincount(colours[colours >= 0], minlength=count)
    closeness = _closeness(tubes, tube_of, np.flatnonzero(colours[tube_of] < 0))
    for tube in np.flatnonzero(colours < 0):
        row = slice(*closeness.indptr[tube : tube + 2])
        clashes = closeness.data[row] @ likeness[colours[closeness.indices[row]]]
        taken = (uses > 0) & (len(ids) <= count)  # A few tubes can each have their own.
        colours[tube] = np.lexsort([uses, clashes, taken])[0]
        uses[colours[tube]] += 1
    return pd.Series(colours / (count - 1), ids)


def _closeness(tubes: Tubes, tube_of: np.ndarray, rows: np.ndarray) -> sparse.csr_array:
    """Return (tubes, tubes) weights that grow as the segments `rows` come near to other tubes."""
    segments, count = tubes.segments, tube_of.max() + 1
    reaches = segments.widths + np.abs(segments.elongations) + tubes.spacing / 8
    levels, positions = segments.levels, segments.positions
    weights = sparse.csr_array((count, count))
    for step, wanted in ((-1, 1), (0, _NEAREST), (1, 1)):
        own = rows[(levels[rows] + step >= 0) & (levels[rows] + step <= levels[-1])]
        found = nearest(
            segments, positions[own], levels[own] + step, wanted, (reaches[own], reaches)
        )
        own, others = np.repeat(own, wanted)[found.ravel() >= 0], found[found >= 0]
        gaps = np.abs(positions[own] - positions[others]) / (reaches[own] + reaches[others])
        near = 1 / np.maximum(gaps, 0.7) ** 4
        weights += sparse.csr_array((near, (tube_of[own], tube_of[others])), (count, count))
    return (weights + weights.T).tocsr()
