"""Checking that masks or centres that were made elsewhere lie on an image's nuclei."""

import numpy as np

from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei

LEAST_CENTRED = 0.25
"""The `share_centred` that masks on their own image reach, and those on another image do not.

On real worms it is 0.8 for tight masks and 0.4 for loose ones that touch. Chance gives up to 0.1.
"""

_SAMPLED = 150


def share_centred(nuclei: Nuclei, masks: Masks | None, radius: float, image: np.ndarray) -> float:
    """Return the share of nuclei that are brighter where they lie than when shifted along any axis.

    `radius` is physical, and of a typical nucleus.
    """
    if masks is not None and image.shape != masks.shape:
        return 0.0
    reach = radius / nuclei.voxel_size
    steps = np.diag(np.maximum(np.rint(0.6 * reach), 1))
    shifts = np.vstack([np.zeros(3), steps, -steps])[:, None]
    ball = np.argwhere(np.ones((5, 5, 5))) / 2 - 1
    ball = ball[np.linalg.norm(ball, axis=1) <= 1] * reach
    sample, centred = nuclei.take(np.arange(0, len(nuclei), len(nuclei) // _SAMPLED + 1)), []
    for id, centre in zip(sample.ids.tolist(), sample.centres, strict=True):
        inside = (
            masks.coordinates(masks.voxels(id)) if masks and id in masks.runs else centre + ball
        )
        voxels = np.rint(inside + shifts).astype(int).clip(0, np.array(image.shape) - 1)
        means = image[tuple(voxels.transpose(2, 0, 1))].mean(axis=1)
        centred.append(means[0] > means[1:].max())
    return float(np.mean(centred))


def alignment_notes(
    nuclei: Nuclei, masks: Masks, channels: tuple[np.ndarray, ...]
) -> tuple[str, ...]:
    """Return a warning if no channel shows the nuclei of these masks.

    It is no refusal, because an image of a sparse or dark reporter alone looks the same.
    """
    if not channels:
        return ()
    radius = float(np.median(np.cbrt(nuclei.radii.prod(axis=1))))
    if any(share_centred(nuclei, masks, radius, image) >= LEAST_CENTRED for image in channels):
        return ()
    return (
        "No channel of the image shows nuclei where the masks lie. Unless it holds only a "
        "reporter, it is another specimen's or has been moved, and the levels mean nothing.",
    )
