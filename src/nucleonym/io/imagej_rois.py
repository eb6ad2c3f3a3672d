"""Writing nuclei as a set of regions for ImageJ's ROI Manager."""

import re
import zipfile

import numpy as np
from skimage.measure import find_contours, label

from nucleonym.files import PathLike, atomic_path
from nucleonym.io.libraries import exchange_library
from nucleonym.masks import Masks
from nucleonym.nuclei import Nuclei

with exchange_library("writes ImageJ's regions"):
    from roifile import ROI_TYPE, ImagejRoi

# Matches what is unsafe in the name of a zip's member.
_LEADS_ELSEWHERE = re.compile(r"^/|\.\.|[\\:\x00-\x1f]")


def write_rois(nuclei: Nuclei, masks: Masks | None, path: PathLike, *, is_plain: bool) -> None:
    """Write a region for each nucleus, called by its name, or else "#" and its id.

    It is the outline of its mask in the slice through its centre, or else a point at its centre.
    `is_plain` says that the stack has one channel. Otherwise the regions lie in every channel.
    """
    members: set[str] = set()
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for id, name, centre in zip(nuclei.ids.tolist(), nuclei.names, nuclei.centres, strict=True):
            voxels = np.empty((0, 3)) if masks is None else masks.coordinates(masks.voxels(id))
            roi, z = _outline(voxels, centre[0]) if len(voxels) else _point(centre)
            roi.name, roi.props = name or f"#{id}", f"id: {id}\n"
            # With the position of a hyperstack, a plain stack shows all regions in every slice.
            roi.position, roi.z_position = (z + 1, 0) if is_plain else (0, z + 1)
            member = _LEADS_ELSEWHERE.sub("_", roi.name)
            members.add(member := f"{member} #{id}" if member in members else member)
            # A ZipInfo has a fixed date, so that the same result gives the same bytes.
            archive.writestr(zipfile.ZipInfo(f"{member}.roi"), roi.tobytes(), zipfile.ZIP_DEFLATED)


def _point(centre: np.ndarray) -> tuple[ImagejRoi, int]:
    """Return a point and its slice. ImageJ counts points from the middle of the first pixel."""
    roi = ImagejRoi.frompoints(centre[None, :0:-1])
    roi.roitype = ROI_TYPE.POINT
    return roi, max(round(centre[0]), 0)


def _outline(voxels: np.ndarray, depth: float) -> tuple[ImagejRoi, int]:
    """Return the outline of the largest piece of a mask in its slice nearest to `depth`."""
    z = int(voxels[np.abs(voxels[:, 0] - depth).argmin(), 0])
    pixels = voxels[voxels[:, 0] == z, 1:]
    corner = pixels.min(axis=0) - 1
    section = np.zeros(pixels.max(axis=0) - corner + 2, bool)
    section[*(pixels - corner).T] = True
    pieces = label(section)
    largest = pieces == np.bincount(pieces[section]).argmax()
    # Contours come from the top down, so the first is the outer one and not that of a hole.
    contour = find_contours(largest, 0.5, fully_connected="high")[0][:-1]
    # ImageJ counts outlines from the corner of the first pixel.
    roi = ImagejRoi.frompoints((contour + corner + 0.5)[:, ::-1])
    roi.roitype = ROI_TYPE.POLYGON
    return roi, z
