"""The entry points that link segments into tubes, or measure tubes that are already linked."""

from typing import Any

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.progress import Listener, ignore, portion
from nucleonym.tubes.assignment import assign
from nucleonym.tubes.dot_size import TypicalDot
from nucleonym.tubes.dots import find_dots
from nucleonym.tubes.drift import Drift, find_drift
from nucleonym.tubes.fragments import merge_fragments
from nucleonym.tubes.graph import candidate_links
from nucleonym.tubes.necks import split_at_necks, split_at_waists
from nucleonym.tubes.neighbours import Neighbours
from nucleonym.tubes.result import Tubes
from nucleonym.tubes.segments import Segments, SliceGeometry, as_stack, from_masks, from_points
from nucleonym.tubes.settings import Polarity, TubeSettings
from nucleonym.tubes.spectral import trace
from nucleonym.tubes.spectrum import Spectrum

_CANDIDATES = 5  # links from each segment to each of the next levels
_CLOSEST = 0.1  # pixels between neighbouring points; the link model allows as much for rounding


def link_tubes(
    segments: ArrayLike,
    method: str = "assignment",
    *,
    axis: int = 0,
    voxel_size: ArrayLike | None = None,
    dots: Polarity | None = None,
    on_progress: Listener = ignore,
    **options: Any,
) -> Tubes:
    """Link the 2D segments of a stack into 3D tubes.

    Args:
        segments: 3D masks whose ids count per slice, a binary mask, or (n, 3) points in voxel
            indices. With `dots`, a raw image.
        method: "assignment", which adapts to the stack, or "spectral", the paper's method.
        axis: The axis along which the slices follow each other.
        voxel_size: Physical size of a voxel, in the order of the input's axes.
        dots: Find "bright" or "dark" dots first. "auto" finds either, but leaves masks as they are.
        on_progress: Told of each step; it may cancel by raising.
        options: Other fields of `TubeSettings`.
    """
    try:
        settings = TubeSettings.model_validate({"method": method, **options})
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"Cannot use {fault['loc'][0]}={fault['input']!r}. {fault['msg']}."
        ) from error
    found, typical = _find_segments(segments, axis, voxel_size, dots, settings, on_progress)
    if typical:
        on_progress = portion(on_progress, 0.7, 1)
    neighbours = Neighbours.of(found)
    spacing = neighbours.spacing
    if spacing < _CLOSEST and (neighbours.rows >= 0).any():
        raise InputError(
            f"Neighbouring points are only about {spacing:.1g} pixels apart. "
            "Give voxel indices, not lengths."
        )
    drift = Drift.none(found)
    if settings.remove_drift:
        drift = find_drift(found, spacing, portion(on_progress, 0.15, 0.35))
    reach, searching = settings.max_gap + 1, portion(on_progress, 0.35, 0.45)
    links = candidate_links(found, drift, spacing, reach, _CANDIDATES, on_progress=searching)
    spectra: tuple[Spectrum, ...] = ()
    linking = portion(on_progress, 0.45, 1)
    if settings.method == "spectral":
        chosen, spectra = trace(found, drift, spacing, settings, linking)
    else:
        chosen, drift = assign(found, neighbours, drift, links, settings, linking)
    chains = chosen.chains(len(found))
    if found.runs is not None:
        chains = merge_fragments(found, drift, links, chains)
        if settings.split_stacked and typical and typical.depth:
            chains = split_at_waists(found, chains)
        elif settings.split_stacked:
            chains = split_at_necks(found, drift, chains)
    longest_first = np.argsort(-np.bincount(chains), kind="stable")
    ids = np.argsort(longest_first)[chains] + 1
    dot_radius = typical.radius if typical else None
    return Tubes(found, ids, drift, spacing, settings, spectra, dot_radius)


def measure_tubes(
    labels: ArrayLike,
    *,
    axis: int = 0,
    voxel_size: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> Tubes:
    """Measure masks that are already linked, such as a saved result, and keep their ids."""
    found = from_masks(labels, axis, voxel_size, on_progress=portion(on_progress, 0, 0.5))
    ids = found.values_in(np.asarray(labels)).astype(np.int64)
    spacing = Neighbours.of(found).spacing
    drift = find_drift(found, spacing, portion(on_progress, 0.5, 1))
    return Tubes(found, ids, drift, spacing, TubeSettings(), corrected=True)


def _find_segments(
    data: ArrayLike,
    axis: int,
    voxel_size: ArrayLike | None,
    dots: Polarity | None,
    settings: TubeSettings,
    on_progress: Listener,
) -> tuple[Segments, TypicalDot | None]:
    """Return the segments of points, masks or a raw image, and a raw image's typical dot."""
    if np.shape(data)[1:] == (3,):
        return from_points(data, axis, voxel_size), None
    geometry, typical = SliceGeometry.of(axis, voxel_size), None
    stack = as_stack(data, geometry.axis)
    if dots is not None and not (dots == "auto" and detection.holds_masks(stack)):
        finding, on_progress = portion(on_progress, 0, 0.7), portion(on_progress, 0.7, 1)
        stack, typical = find_dots(stack, geometry.aspect, dots, settings.dot_radius, finding)
    masks = np.moveaxis(stack, 0, geometry.axis)
    return from_masks(masks, axis, voxel_size, on_progress=portion(on_progress, 0, 0.15)), typical
