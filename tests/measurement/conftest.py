import pytest

from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="session")
def worm():
    return simulate_worm(scale=0.4)
