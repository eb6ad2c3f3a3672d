"""Cutting a small square section through each cell of a worm, in the animal's own orientation."""

from typing import NamedTuple

import numpy as np

from nucleonym.compiled import kernel
from nucleonym.naming.annotation import Annotation
from nucleonym.review.snapshot import Item, Snapshot

SIDE = 32
"""The pixels along each side of a crop. A multiple of 8 keeps crops apart in a JPEG."""
_SPACINGS_ACROSS = 3.5  # which shows a nucleus with its nearest neighbours


class Sections(NamedTuple):
    """Where a worm's crops lie: on each nucleus, and where each lacking cell is expected."""

    items: list[Item]
    """For each crop, the id of its nucleus or the name of its lacking cell."""
    centres: np.ndarray
    """(n, 3) z, y, x in voxels."""
    steps: np.ndarray
    """(n, 2, 3) the voxels from one pixel to the next below (ventral) and right (posterior)."""
    width: float
    """The physical length of a crop's side."""

    @classmethod
    def of(cls, annotation: Annotation) -> "Sections":
        """Lay out the crops of a worm. Where no atlas fits, they lie in the image's planes."""
        nuclei, atlas, size = annotation.nuclei, annotation.atlas, annotation.nuclei.voxel_size
        lacking = sorted({*annotation.missing, *annotation.absent} if annotation.fitted else ())
        expected = annotation.expected[[atlas.index(name) for name in lacking]]
        centres = np.vstack([nuclei.centres, expected])
        if annotation.fitted:
            transform = annotation.transform
            in_atlas = transform.to_atlas(centres)
            spacing = annotation.atlas_at_stage.spacing * transform.scale(in_atlas, size)
            # QR makes the two directions orthonormal, and keeps the body's axis as it is.
            frames, lengths = np.linalg.qr(
                size[:, None] * (transform.jacobians(in_atlas) @ -atlas.body.axes[:2].T)
            )
            signs = np.sign(np.diagonal(lengths, axis1=1, axis2=2))
            directions = (frames * signs[:, None]).mT[:, ::-1]
        else:
            spacing = 2 * Snapshot.of(annotation).radius
            directions = np.broadcast_to(np.eye(3)[1:], (len(centres), 2, 3))
        width = _SPACINGS_ACROSS * spacing
        return cls(
            [*nuclei.ids.tolist(), *lacking], centres, directions * width / SIDE / size, width
        )


def sample(channel: np.ndarray, centres: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return (n, SIDE, SIDE) crops of a (z, y, x) channel, with NaN beyond the image."""
    if not channel.dtype.isnative or channel.dtype in (np.float16, bool):
        channel = channel.astype(np.float32)
    crops = np.empty((len(centres), SIDE, SIDE), np.float32)
    corners = centres - steps.sum(axis=1) * (SIDE - 1) / 2
    _interpolate(np.asarray(channel), corners, np.ascontiguousarray(steps), crops)
    return crops


@kernel
def _interpolate(
    image: np.ndarray, corners: np.ndarray, steps: np.ndarray, crops: np.ndarray
) -> None:
    """Fill `crops` by trilinear interpolation. It is several times as quick as scipy's."""
    depth, height, width = image.shape
    for n in range(len(crops)):
        for row in range(SIDE):
            for column in range(SIDE):
                z = corners[n, 0] + row * steps[n, 0, 0] + column * steps[n, 1, 0]
                y = corners[n, 1] + row * steps[n, 0, 1] + column * steps[n, 1, 1]
                x = corners[n, 2] + row * steps[n, 0, 2] + column * steps[n, 1, 2]
                if not (-1 < z < depth and -1 < y < height and -1 < x < width):
                    crops[n, row, column] = np.nan
                    continue
                z, y, x = max(z, 0.0), max(y, 0.0), max(x, 0.0)
                z0, y0, x0 = np.uint32(z), np.uint32(y), np.uint32(x)
                z1 = np.uint32(min(z + 1, depth - 1))
                y1 = np.uint32(min(y + 1, height - 1))
                x1 = np.uint32(min(x + 1, width - 1))
                z, y, x = z - z0, y - y0, x - x0
                near = (1 - y) * ((1 - x) * image[z0, y0, x0] + x * image[z0, y0, x1])
                near += y * ((1 - x) * image[z0, y1, x0] + x * image[z0, y1, x1])
                far = (1 - y) * ((1 - x) * image[z1, y0, x0] + x * image[z1, y0, x1])
                far += y * ((1 - x) * image[z1, y1, x0] + x * image[z1, y1, x1])
                crops[n, row, column] = (1 - z) * near + z * far
