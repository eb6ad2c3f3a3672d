import numpy as np
import pytest

from nucleonym.products import dot_products


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dot_products_are_numpy_s_for_any_shape_and_layout(dtype):
    rng = np.random.default_rng(0)
    for rows, columns, length in rng.integers(0, 40, (60, 3)):
        left = rng.normal(size=(rows, length)).astype(dtype)
        right = rng.normal(size=(length, columns)).T
        products = dot_products(left, right)
        assert products.dtype == dtype
        np.testing.assert_allclose(products, left @ right.T, atol=1e-4)


def test_rows_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="3 and 4"):
        dot_products(np.ones((2, 3)), np.ones((2, 4)))
