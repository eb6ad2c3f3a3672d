"""The colours of nuclei, on screen and in pictures. All are RGB from 0 to 1."""

import colorsys
import zlib
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.cells import TISSUES, cell_columns
from nucleonym.atlas.features import feature_values, to_ranks
from nucleonym.atlas.specimens import name_key
from nucleonym.measurement.features import intensities_of
from nucleonym.naming.annotation import Annotation
from nucleonym.nuclei import COLOURS


class Level(NamedTuple):
    """Colouring by the level in one channel."""

    channel: str


Colouring = Literal["confidence", "tissue", "name", "measured"] | Level


def _rgb(*codes: str) -> np.ndarray:
    return np.array([list(bytes.fromhex(code)) for code in codes]) / 255


UNNAMED, OFF = _rgb("909090", "5a6068")
# Colour-blind readers tell these apart, and neither ramp has the green of a reporter.
_CONFIDENCE_RAMP = _rgb("e8500a", "f0c842", "c8c8c8", "3a9fd8")
_CONFIDENCE_STOPS = (0.4, 0.8, 0.92, 1.0)
_LEVEL_RAMP = _rgb("b040f0", "ff6080", "ffe040")
_PALETTE = _rgb(
    "e69f00", "f0e442", "00ab7d", "e8500a", "56b4e9", "cc79a7",
    "9467ff", "b2df8a", "a6761d", "ff4fd8", "d0d0d0",
)  # fmt: skip
_DIMMEST, _GREY = 0.2, 0.01  # the least brightness of a colour; what is added to all its parts
TISSUE_COLOURS = dict(zip(TISSUES, _PALETTE, strict=True))


def confidence_colours(confidence: np.ndarray) -> np.ndarray:
    """Return (n, 3) colours for probabilities: from vermilion through yellow to blue."""
    return _on_ramp(confidence, _CONFIDENCE_STOPS, _CONFIDENCE_RAMP)


def nucleus_colours(annotation: Annotation, by: Colouring) -> np.ndarray:
    """Return an (n, 3) colour for each nucleus. A name has the same colour in every specimen."""
    names = annotation.nuclei.names
    if isinstance(by, Level):
        measured = intensities_of(annotation.nuclei)[by.channel]
        on = measured.on == 1
        stops = np.linspace(0, measured.level[on].max(initial=0), len(_LEVEL_RAMP))
        return np.where(on[:, None], _on_ramp(measured.level, stops, _LEVEL_RAMP), OFF)
    if by == "confidence":
        return confidence_colours(annotation.confidence)
    if by == "measured":
        colours = measured_colours(annotation)
        return np.tile(UNNAMED, (len(names), 1)) if colours is None else colours
    if by == "tissue":
        tissues = cell_columns(names, annotation.atlas.names)["tissue"]
        return np.array([TISSUE_COLOURS.get(tissue, UNNAMED) for tissue in tissues])
    return np.array([_name_colour(name) if name else UNNAMED for name in names])


def measured_colours(annotation: Annotation) -> np.ndarray | None:
    """Return the (n, 3) NeuroPAL colours of the nuclei, or None if they or the atlas have none.

    Each is put on the atlas's scale by its rank, as in naming, to compare with `expected_colours`.
    """
    model = annotation.atlas.features
    if model is None or not set(COLOURS) <= set(keys := list(map(name_key, model.names))):
        return None
    ranks = to_ranks(feature_values(annotation.nuclei, model.names))
    colours = model.values(ranks)[:, [keys.index(colour) for colour in COLOURS]]
    return None if np.isnan(colours).all() else _brightened(np.nan_to_num(colours))


def expected_colours(atlas: Atlas) -> dict[str, np.ndarray]:
    """Return the colour that an atlas expects for each name; none if it knows no colours."""
    if atlas.colours is None:
        return {}
    return dict(zip(atlas.names, _brightened(atlas.colours), strict=True))


def _brightened(colours: np.ndarray) -> np.ndarray:
    """Return (n, 3) colours of the same hue and order of brightness, of which none is black."""
    colours = colours.clip(0, 1)
    brightest = colours.max(axis=1, keepdims=True)
    return (colours + _GREY) / (brightest + _GREY) * (_DIMMEST + (1 - _DIMMEST) * brightest**0.5)


def _on_ramp(values: np.ndarray, stops: np.ndarray | tuple, ramp: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(values, stops, component) for component in ramp.T])


@cache
def _name_colour(name: str) -> tuple[float, ...]:
    code = zlib.crc32(name.encode())
    return colorsys.hsv_to_rgb(code % 359 / 359, 0.6 + code % 4 / 10, 1 - code % 3 / 10)
