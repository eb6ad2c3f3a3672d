"""The colours of nuclei, on screen and in pictures. All are RGB from 0 to 1."""

import colorsys
import zlib
from functools import cache
from typing import Literal

import numpy as np

from nucleonym.atlas.cell_classes import CELL_CLASSES, cell_class
from nucleonym.naming.annotation import Annotation

Colouring = Literal["name", "confidence", "cell class"]


def _rgb(*codes: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(code)) for code in codes]) / 255


UNNAMED = _rgb("909090")[0]
# From vermilion through yellow to blue, which colour-blind readers tell apart.
_RAMP = _rgb("e8500a", "f0e442", "3a9fd8")
_RAMP_STOPS = (0.4, 0.8, 1.0)
_PALETTE = _rgb(
    "e69f00", "f0e442", "00ab7d", "e8500a", "56b4e9", "cc79a7",
    "9467ff", "b2df8a", "a6761d", "ff4fd8", "d0d0d0",
)  # fmt: skip
CLASS_COLOURS = dict(zip(CELL_CLASSES, _PALETTE, strict=True))


def confidence_colours(confidence: np.ndarray) -> np.ndarray:
    """(n, 3) for probabilities."""
    return np.column_stack([np.interp(confidence, _RAMP_STOPS, ramp) for ramp in _RAMP.T])


def nucleus_colours(annotation: Annotation, by: Colouring) -> np.ndarray:
    """(n, 3) for each nucleus. A name has the same colour in every specimen."""
    if by == "confidence":
        return confidence_colours(annotation.confidence)
    return np.reshape([_colour(name, by) for name in annotation.nuclei.names], (-1, 3))


@cache
def _colour(name: str, by: Colouring) -> tuple[float, ...]:
    if not name:
        return tuple(UNNAMED)
    if by == "cell class":
        return tuple(CLASS_COLOURS[cell_class(name)])
    code = zlib.crc32(name.encode())
    # Dark enough for a white name to be read on them.
    return colorsys.hsv_to_rgb(code % 359 / 359, 0.7 + code % 4 / 10, 0.8 - code % 3 / 10)
