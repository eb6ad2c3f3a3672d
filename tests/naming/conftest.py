import numpy as np
import pytest

from nucleonym import Atlas, Nuclei
from nucleonym.batch.evaluation import shuffled_and_turned


@pytest.fixture(scope="package")
def worm():
    """Named centres drawn from the built-in atlas, shuffled and turned."""
    atlas, rng = Atlas.builtin(), np.random.default_rng(0)
    return shuffled_and_turned(Nuclei.at(atlas.sample(rng), names=atlas.names), rng)
