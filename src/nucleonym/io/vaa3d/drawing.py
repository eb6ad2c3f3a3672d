"""Making what VANO needs and a result may lack: a grid of voxels, masks and an 8-bit image."""

import numpy as np

from nucleonym.atlas.alignment import spacing
from nucleonym.errors import InputError
from nucleonym.io.guards import shape_text
from nucleonym.nuclei import Nuclei

_MAX_DRAWN_VOXELS = 5 * 10**8
_LEAST_SPACING, _DRAWN_SPACING = 5.0, 12.0  # voxels from a nucleus to its nearest neighbour
_GREY = 200


def grid_transform(nuclei: Nuclei) -> tuple[float, np.ndarray]:
    """Return the scale and then the z, y, x shift that turn centres into usable voxel indices.

    They are 1 and 0 if the centres will do. Centres in µm are too close for whole voxels, and
    others are negative or far from the origin.
    """
    centres, gap = nuclei.centres, _spacing(nuclei.centres)
    fits = centres.min() > -0.5 and (centres.max(axis=0) + gap).prod() < _MAX_DRAWN_VOXELS
    if fits and gap >= _LEAST_SPACING:
        return 1.0, np.zeros(3)
    scale = float(f"{_DRAWN_SPACING / gap:.1g}")
    return scale, np.ceil(_DRAWN_SPACING - scale * centres.min(axis=0))


def enclosing_shape(nuclei: Nuclei) -> tuple[int, ...]:
    """Return the shape of a grid that reaches from the origin to beyond the last nucleus."""
    shape = np.ceil(nuclei.centres.max(axis=0).clip(0) + _spacing(nuclei.centres) + 1)
    if shape.prod() > _MAX_DRAWN_VOXELS:
        raise InputError(
            f"VANO needs an image, and one around these centres would have "
            f"{shape_text([f'{length:.0f}' for length in shape])} voxels. Export them as .apo."
        )
    return tuple(shape.astype(int).tolist())


def check_in_voxels(nuclei: Nuclei, shape: tuple[int, ...]) -> None:
    """Refuse centres that are plainly not voxels of an image of this shape."""
    centres = nuclei.centres.round()
    if outside := np.count_nonzero(((centres < 0) | (centres >= shape)).any(axis=1)):
        fault = f"{outside} of the {len(nuclei)} lie outside its {shape_text(shape)} voxels"
    elif _spacing(nuclei.centres) < 2:
        fault = "most are within two voxels of another"
    else:
        return
    raise InputError(f"VANO needs centres in the voxels of the image, and {fault}.")


def draw_masks(nuclei: Nuclei, shape: tuple[int, ...]) -> np.ndarray:
    """Draw a ball for each nucleus, of its own size where known.

    The nearer centre wins an overlap.
    """
    centres, step = nuclei.centres, nuclei.voxel_size
    gap = _spacing(nuclei.physical)
    radii = np.nan_to_num(np.cbrt(nuclei.radii.prod(axis=1)), nan=0.4 * gap)
    rows = np.zeros(shape, np.uint16)  # each voxel's nucleus, counted from 1
    for row, radius in enumerate(radii.clip(0.2 * gap, gap)):
        low = np.ceil(centres[row] - radius / step).clip(0, shape).astype(int)
        high = np.floor(centres[row] + radius / step + 1).clip(0, shape).astype(int)
        box = tuple(map(slice, low, high))
        voxels, owners = np.moveaxis(np.mgrid[box], 0, -1), rows[box]
        distance = np.linalg.norm((voxels - centres[row]) * step, axis=-1)
        rival = np.linalg.norm((voxels - centres[owners.astype(int) - 1]) * step, axis=-1)
        owners[(distance <= radius) & ((owners == 0) | (distance < rival))] = row + 1
    ids = np.append(0, nuclei.ids).astype(np.uint16)
    for plane in rows:
        plane[:] = ids[plane]
    return rows


def draw_image(masks: np.ndarray) -> np.ndarray:
    return (masks > 0) * np.uint8(_GREY)


def as_8_bit(image: np.ndarray) -> np.ndarray:
    """Return each channel stretched over 0 to 255, since VANO takes a wider type for masks."""
    if image.dtype.kind in "ui" and 0 <= image.min() <= image.max() <= 255:
        return image.astype(np.uint8, copy=False)
    channels = image.reshape(-1, *image.shape[-3:])
    narrow = np.zeros(channels.shape, np.uint8)
    for channel, planes in zip(channels, narrow, strict=True):
        sample = channel.flat[:: channel.size // 10**6 | 1].astype(float)
        finite = sample[np.isfinite(sample)]
        if not finite.size:
            continue
        low, high = np.quantile(finite, [0, 0.9999])  # a hot pixel must not darken the rest
        span = high - low or finite.max() - low or 1
        for plane, target in zip(channel, planes, strict=True):
            target[:] = np.nan_to_num((plane - low) * (255 / span)).clip(0, 255).round()
    return narrow.reshape(image.shape)


def _spacing(points: np.ndarray) -> float:
    """Return the `spacing` of points, also if there is only one or several lie at one place."""
    distinct = np.unique(points, axis=0)
    return spacing(distinct) if len(distinct) > 1 else _DRAWN_SPACING
