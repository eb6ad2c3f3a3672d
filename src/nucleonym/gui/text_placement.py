"""Which texts can be written on the canvas without touching each other."""

import numpy as np
from napari.components import ViewerModel

from nucleonym.gui import camera

CAPTIONS_KEY = "nucleonym captions"
"""The metadata key of a layer's (k,) captions and their (k, 3) world places. Names avoid them."""
LINE_PIXELS = 15

_LETTER_PIXELS, _GAP_PIXELS = 11, 12
_LINES_AWAY = (1, -1, 2, -2, 3, -3)  # where a text beside its place is tried
_MOST_TEXTS = 150


def is_hard_to_read(viewer: ViewerModel, texts: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return whether each text touches a caption, or an edge that could cut AVAL to AVA."""
    halves = _halves(texts)
    touches = (abs(pixels) + halves > np.divide(viewer.canvas.size, 2)).any(axis=1)
    for layer in viewer.layers:
        if layer.visible and CAPTIONS_KEY in layer.metadata:
            captions, places = layer.metadata[CAPTIONS_KEY]
            gaps = abs(pixels[:, None] - camera.world_on_screen(viewer, places))
            touches |= (gaps < halves[:, None] + _halves(captions)).all(axis=2).any(axis=1)
    return touches


def without_overlaps(texts: np.ndarray, pixels: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Return the texts, with "" for each that would touch one of a lower `rank`."""
    lines = line_shifts(texts, pixels, rank, np.zeros(len(texts), bool))
    return np.where(np.isnan(lines), "", texts)


def line_shifts(
    texts: np.ndarray,
    pixels: np.ndarray,
    rank: np.ndarray,
    beside: np.ndarray,
    may_shift: bool = False,
) -> np.ndarray:
    """Return how many lines each text moves down so that it touches no other; NaN to leave it out.

    Those that are `beside` their place go above or below it, and the rest move by a line if they
    `may_shift`.
    """
    rows = np.flatnonzero(texts != "")
    rows = rows[np.argsort(rank[rows], kind="stable")]
    on_place = (0, 1, -1) if may_shift else (0,)
    lines = np.array([line for row in rows for line in (_LINES_AWAY if beside[row] else on_place)])
    rows = np.repeat(rows, np.where(beside[rows], len(_LINES_AWAY), len(on_place)))
    places = pixels[rows] + np.outer(lines, [LINE_PIXELS, 0])
    halves = _halves(texts[rows])
    shifts, free = np.full(len(texts), np.nan), np.arange(len(rows))
    for _ in range(_MOST_TEXTS):
        if not len(free):
            break
        best = free[0]
        shifts[rows[best]] = lines[best]
        apart = (abs(places[free] - places[best]) >= halves[free] + halves[best]).any(axis=1)
        free = free[apart & (rows[free] != rows[best])]
    return shifts


def _halves(texts: np.ndarray) -> np.ndarray:
    """Return (n, 2) half the height and half the width of each text, in pixels."""
    widths = [_LETTER_PIXELS * len(text) + _GAP_PIXELS for text in texts]
    return np.column_stack([np.full(len(texts), LINE_PIXELS), widths]) / 2
