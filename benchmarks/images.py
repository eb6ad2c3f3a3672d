"""The real images, and degraded copies of the one worm that has true names."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage

from benchmarks.common import AHA, DATA
from nucleonym.detection import measure_masks
from nucleonym.nuclei import Nuclei

WITHIN = 7
"""One mean radius of aha-1, in the physical units of its truth and of every copy's."""


class Case(NamedTuple):
    """An image, the voxel size to hand over with it (or None), and its truth."""

    image: np.ndarray
    voxel_size: tuple[float, float, float] | None
    truth: Nuclei


def aha():
    table = pd.read_csv(DATA / "l1-images" / "aha-1_truth.csv")
    truth = Nuclei.at(table[["z", "y", "x"]], ids=table["id"], names=table["name"])
    return Case(tifffile.imread(AHA), None, truth)


def true_masks():
    """Those of aha-1."""
    return tifffile.imread(AHA.with_name("aha-1_masks.tif"))


def ada():
    """The image of the second worm, which has no truth."""
    return tifffile.imread(DATA / "l1-images" / "ada-2a.tif")


def embryos():
    """The mouse embryos of BBBC050, with the centroids of their masks as truth."""
    voxel_size = (2.18, 1, 1)
    for path in sorted((DATA / "nuclei-images").glob("*_masks.tif")):
        image = tifffile.imread(path.with_name(path.name.replace("_masks", "")))
        yield Case(image, voxel_size, measure_masks(tifffile.imread(path), voxel_size)[1])


def every_third_slice(case):
    size = (3, 1, 1)
    truth = Nuclei.at(case.truth.centres / size, names=case.truth.names, voxel_size=size)
    return Case(case.image[::3].copy(), size, truth)


def every_third_slice_uncalibrated(case):
    return every_third_slice(case)._replace(voxel_size=None)


def flipped_and_transposed(case):
    """z and x reversed, then y and x exchanged: a mirror image."""
    centres = case.truth.centres.copy()
    centres[:, ::2] = np.array(case.image.shape[::2]) - 1 - centres[:, ::2]
    image = case.image[::-1, :, ::-1].transpose(0, 2, 1).copy()
    return Case(image, None, case.truth.replace(centres=centres[:, [0, 2, 1]]))


def noisy_and_fading(case):
    """16 bits with an offset, fading to 40% with depth, with shot noise and read noise."""
    rng = np.random.default_rng(0)
    image = np.empty(case.image.shape, np.uint16)
    for z, fading in enumerate(np.linspace(1, 0.4, len(image))):
        photons = rng.poisson(0.5 * fading * case.image[z])
        image[z] = (400 + 20 * photons + rng.normal(0, 60, photons.shape)).clip(0)
    return case._replace(image=image)


def shrunk(case, factor=2.5):
    """Smoothed against aliasing, and resampled."""
    smooth = ndimage.gaussian_filter(case.image, (factor - 1) / 2, output=np.float32)
    image = ndimage.zoom(smooth, 1 / factor, order=1).round().astype(case.image.dtype)
    size = (np.array(case.image.shape) - 1) / (np.array(image.shape) - 1)
    truth = Nuclei.at(case.truth.centres / size, names=case.truth.names, voxel_size=size)
    return Case(image, None, truth)


DEGRADATIONS = {
    "every third slice": every_third_slice,
    "every third slice, no voxel size": every_third_slice_uncalibrated,
    "flipped and transposed": flipped_and_transposed,
    "noisy 16-bit with fading": noisy_and_fading,
    "shrunk 2.5 times": shrunk,
}


def aha_copies():
    """Pairs of a title and a case: aha-1 as it is, then each degraded copy."""
    original = aha()
    yield "aha-1", original
    for title, degrade in DEGRADATIONS.items():
        yield title, degrade(original)
