import dataclasses

import numpy as np
import pytest

from nucleonym import Atlas, Nuclei, annotate_labels
from nucleonym.review import Review
from nucleonym.simulation import simulate_worm
from nucleonym.specimen import Specimen


@pytest.fixture(scope="session")
def tail_atlas():
    """The 48 hindmost nuclei, which solve ten times faster than a whole worm."""
    whole, rng = Atlas.builtin(), np.random.default_rng(0)
    along = whole.mean[:, 2]
    rows = np.argsort(abs(along - along[whole.index("PHAL")]))[:48]
    names = np.array(whole.names, object)[rows]
    return Atlas.train([Nuclei.at(whole.sample(rng)[rows], names=names) for _ in range(40)])


@pytest.fixture(scope="session")
def tail(tail_atlas):
    centres = tail_atlas.sample(np.random.default_rng(1))
    return simulate_worm(nuclei=Nuclei.at(centres, names=tail_atlas.names), scale=0.6)


@pytest.fixture(scope="session")
def annotation(tail, tail_atlas):
    pins = dict(zip(tail.nuclei.ids.tolist()[::4], tail.nuclei.names[::4], strict=True))
    named = annotate_labels(tail.labels, tail.voxel_size, tail_atlas, pins=pins)
    unpinned = named.nuclei.replace(pinned=np.zeros(len(named.nuclei), bool))
    return dataclasses.replace(named, nuclei=unpinned)


@pytest.fixture
def review(annotation, tail):
    return Review(annotation, Specimen((tail.image,)), title="tail")


@pytest.fixture
def points(annotation):
    """A review without masks or image."""
    return Review(dataclasses.replace(annotation, masks=None), title="tail")


@pytest.fixture(scope="session")
def fingerprint():
    """Everything about a review's state, in a form that compares with ==."""

    def plain(value):
        if dataclasses.is_dataclass(value):
            passing = ("edit", "last_solution", "atlas")
            fields = (f.name for f in dataclasses.fields(value) if f.name not in passing)
            return {name: plain(getattr(value, name)) for name in fields}
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, tuple):
            return [plain(each) for each in value]
        if isinstance(value, np.ndarray):
            return value.tolist() if value.dtype == object else (value.shape, value.tobytes())
        return value

    return lambda review: plain(review.now)
