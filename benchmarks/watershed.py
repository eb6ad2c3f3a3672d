"""The peer that only segments: Laplacian of Gaussian, peaks and a watershed."""

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed


def log_watershed(image, sigma=4, voxel_size=(1, 1, 1), threshold=0.5, min_distance=4):
    """Masks. `sigma` is physical, and the foreground is above `threshold` of Otsu's level."""
    image = np.asarray(image, np.float32)
    sigmas = sigma / np.asarray(voxel_size, float)
    response = -ndimage.gaussian_laplace(image, sigmas)
    smooth = ndimage.gaussian_filter(image, sigmas / 2)
    black = np.median(smooth[::4, ::4, ::4])
    foreground = smooth > black + threshold * (threshold_otsu(smooth[::2, ::2, ::2]) - black)
    peaks = peak_local_max(
        response * foreground, min_distance, threshold_abs=0, exclude_border=False
    )
    seeds = np.zeros(image.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-response, seeds, mask=foreground)


def log_peaks(image, sigma, voxel_size, threshold):
    """(n, 3) peaks of the response above `threshold` of its highest. `sigma` is physical."""
    image, sigmas = np.asarray(image, np.float32), sigma / np.asarray(voxel_size, float)
    response = -sum(
        width**2 * ndimage.gaussian_filter(image, sigmas, order)
        for width, order in zip(sigmas, 2 * np.eye(3, dtype=int), strict=True)
    )
    return peak_local_max(response, threshold_rel=threshold, exclude_border=False)
