"""A result with its image, as if the animal lay straight: head left and dorsal up."""

from typing import NamedTuple

import numpy as np

from nucleonym.naming.annotation import Annotation
from nucleonym.naming.registered import in_register
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Straightening
from nucleonym.review.model import Review
from nucleonym.slice_shifts import image_in_register


class Straightened(NamedTuple):
    """A straightened result, with everything in the voxels of the straightened stack."""

    nuclei: Nuclei
    channels: list[np.ndarray]
    labels: np.ndarray | None


def straightened(review: Review) -> Straightened:
    """Return the corrected nuclei, their masks, and every channel that is at hand."""
    annotation, shifts = in_register(review.annotation), review.annotation.slice_shifts
    straightening, masks = Straightening.of(annotation.posture), annotation.masks
    channels = review.specimen.channels if review.specimen else ()
    return Straightened(
        straightening.nuclei(annotation.nuclei),
        [straightening.image(image_in_register(channel, shifts)) for channel in channels],
        None if masks is None else straightening.labels(masks),
    )


def lies_straight(annotation: Annotation) -> bool:
    """Return whether an animal is alone in its image, and within a radius of straight."""
    if not annotation.atlas.body.has_midline or not annotation.fitted:
        return True
    posture = annotation.posture
    chord = np.linspace(posture.centres[0], posture.centres[-1], len(posture.centres))
    bend = np.linalg.norm(posture.centres - chord, axis=1).max()
    return annotation.source.animal is None and bool(bend < posture.radii.max())
