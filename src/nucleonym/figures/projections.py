"""Maximum projections of one animal's straightened image, from the side and from above."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path

from nucleonym import io, measurement
from nucleonym.errors import InputError
from nucleonym.figures.anatomy import AXES, VIEWS, Anatomy, own_anatomy, to_anatomy
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.registered import in_register
from nucleonym.posture import Straightening
from nucleonym.slice_shifts import image_in_register
from nucleonym.specimen import Specimen

_BODY_MARGIN = 1.2  # in spacings beyond the outermost nuclei


class Projection(NamedTuple):
    """One animal's channels in one of the `VIEWS`."""

    channels: dict[str, np.ndarray]
    """(rows, columns) grey levels by the channel's title; NaN where nothing of it was imaged."""
    extent: tuple[float, float, float, float]
    """The anatomical coordinates of the edges, in the order that `imshow` takes."""


def own_specimen(annotation: Annotation, specimen: Specimen | None) -> Specimen:
    """Return the image that a result was named in: `specimen`, or else its file, read again."""
    source = annotation.source
    if specimen is None:
        if source.channel is None and not measurement.intensities_of(annotation.nuclei):
            raise InputError('These nuclei have no image. The kind "worm" draws them without one.')
        if source.path is None:
            raise InputError("The image is in no file. In Python, give it to draw as specimen.")
        if not source.path.exists():
            raise InputError(f"The image {source.path} is away. A micrograph needs it.")
        specimen = io.read_source(source)
    own = specimen.matching(source.fingerprint) if source.fingerprint else specimen
    if own is None or not own.channels:
        raise InputError("That is not the image in which these nuclei were named.")
    return own


def project(
    annotation: Annotation, specimen: Specimen, titles: Iterable[str]
) -> tuple[Anatomy, dict[str, Projection]]:
    """Return an animal's body, and the projections of these channels in each of the `VIEWS`.

    Around a slender body the image is left out, since other animals or its own coils may lie there.
    """
    slices, annotation = annotation.slice_shifts, in_register(annotation)
    body, stack = own_anatomy(annotation), Straightening.of(annotation.posture)
    scales = np.diag(to_anatomy(annotation)[::-1])[::-1]  # for z, y and x
    places = {
        axis: (start + stack.step * np.arange(count)) * scale
        for axis, start, count, scale in zip(
            AXES[::-1], stack.origin, stack.shape, scales, strict=True
        )
    }
    hidden = stack.image(np.broadcast_to(np.uint8(1), specimen.channels[0].shape)) == 0
    if annotation.atlas.body.has_midline:
        for axis, view in enumerate(VIEWS):
            grid = np.stack(np.meshgrid(places["along"], places[VIEWS[view]]), axis=-1)
            inside = Path(body.outline(view, _BODY_MARGIN)).contains_points(grid.reshape(-1, 2))
            hidden |= np.expand_dims(~inside.reshape(grid.shape[:2]), axis)

    by_title = dict(zip(channel_titles(specimen), specimen.channels, strict=True))
    views = {
        v: Projection({}, (*_edges(places["along"]), *_edges(places[up])[::-1]))
        for v, up in VIEWS.items()
    }
    for title in titles:
        if title not in by_title:
            raise InputError(f'The image has no channel "{title}", only {", ".join(by_title)}.')
        centres = stack.posture.centres + stack.posture.voxel_size * channel_shift(
            annotation, title
        )
        shifted = replace(stack, posture=replace(stack.posture, centres=centres))
        straight = shifted.image(image_in_register(by_title[title], slices)).astype(np.float32)
        straight[hidden] = np.nan
        for axis, view in enumerate(VIEWS):
            views[view].channels[title] = np.fmax.reduce(straight, axis=axis)
    return body, views


def channel_shift(annotation: Annotation, title: str) -> tuple[int, int, int]:
    """Return the z, y, x voxels by which a channel lies beside the nuclei's masks."""
    return annotation.channels.get(title, measurement.Channel()).shift


def channel_titles(specimen: Specimen) -> list[str]:
    """Return what the tables call each of a specimen's channels."""
    return list(measurement.channel_titles(specimen.channel_names, len(specimen.channels)))


def _edges(centres: np.ndarray) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2
    return centres[0] - half, centres[-1] + half
