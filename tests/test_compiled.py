import numpy as np
import pytest

from nucleonym.compiled import inner_products


@pytest.mark.parametrize("rows", [0, 1, 72, 73, 1000])
def test_products_in_blocks_equal_the_whole_product(rows):
    rng = np.random.default_rng(rows)
    left, right = rng.normal(size=(3, rows, 60)), rng.normal(size=(rows, 60))
    np.testing.assert_allclose(inner_products(left, right), left.mT @ right, atol=1e-9)
