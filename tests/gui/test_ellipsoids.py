import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from nucleonym.gui.ellipsoids import Ellipsoids
from nucleonym.nuclei import Nuclei


@pytest.fixture
def nuclei():
    axes = Rotation.random(2, random_state=0).as_matrix()
    return Nuclei.at([[5, 9, 9], [50, 50, 50]], radii=[6, 4, 3], axes=axes, voxel_size=[2, 1, 1])


def level(nuclei, row, points):
    """1 on the surface of a nucleus."""
    offsets = (points - nuclei.centres[row]) * nuclei.voxel_size
    return np.linalg.norm(offsets @ nuclei.axes[row].T / nuclei.radii[row], axis=1)


def test_the_mesh_lies_on_each_physical_ellipsoid(nuclei):
    vertices, faces, rows = Ellipsoids.of(nuclei).mesh(np.arange(2))
    for row in range(2):
        np.testing.assert_allclose(level(nuclei, row, vertices[rows == row]), 1, atol=1e-5)
    assert (np.ptp(rows[faces], axis=1) == 0).all()


@pytest.mark.parametrize("axis", range(3))
def test_outlines_are_where_the_slice_cuts(nuclei, axis):
    position = nuclei.centres[0, axis] + 1
    rows, corners = Ellipsoids.of(nuclei).sections(axis, position)
    assert rows.tolist() == [0]
    touching = (corners[0] + np.roll(corners[0], 1, axis=0)) / 2
    np.testing.assert_allclose(level(nuclei, 0, touching), 1)
    assert (corners[..., axis] == position).all()
