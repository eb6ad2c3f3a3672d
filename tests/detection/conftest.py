from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nucleonym import detection
from nucleonym.nuclei import Nuclei


class Phantom(NamedTuple):
    image: np.ndarray
    labels: np.ndarray
    truth: Nuclei


@pytest.fixture(scope="session")
def phantom():
    """30 turned ellipsoids with a radius of about 6, drawn without the project's simulators."""
    rng = np.random.default_rng(0)
    centres = np.indices((2, 3, 5)).reshape(3, -1).T * 20 + 20 + rng.uniform(-2, 2, (30, 3))
    axes = Rotation.from_quat(rng.normal(size=(30, 4))).as_matrix()
    truth = Nuclei.at(centres, radii=[7.5, 6, 5] * rng.uniform(0.9, 1.1, (30, 1)), axes=axes)
    voxels = np.moveaxis(np.indices((60, 81, 124)), 0, -1)
    labels = np.zeros(voxels.shape[:3], np.uint8)
    for id, centre, radii, turn in zip(truth.ids, centres, truth.radii, axes, strict=True):
        box = tuple(slice(at - 10, at + 11) for at in centre.astype(int))
        labels[box][np.linalg.norm((voxels[box] - centre) @ turn.T / radii, axis=-1) <= 1] = id
    stain = np.r_[0, rng.uniform(50, 140, 30)][labels]
    image = rng.poisson(ndimage.gaussian_filter(stain, (1.5, 1, 1)) + 3).astype(np.uint8)
    return Phantom(image, labels, truth)


@pytest.fixture(scope="session")
def evidence(phantom):
    return detection.prepare(phantom.image)


@pytest.fixture(scope="session")
def detect():
    def detect(image, voxel_size=None):
        hypotheses = detection.find_hypotheses(detection.prepare(image, voxel_size))
        return hypotheses.take(detection.thin(hypotheses))

    return detect
