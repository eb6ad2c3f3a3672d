from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import nucleonym as nn
from nucleonym.atlas.cells import select_cells
from nucleonym.simulation import Bend


@pytest.fixture(scope="session")
def worm():
    """Bent, upside down and tail first, with a stain and a reporter."""
    atlas = nn.Atlas.builtin()
    straight = atlas.sample(np.random.default_rng(0))
    result = nn.annotate_points(Bend.of(straight, np.linspace(0, 3, 50), roll=2).apply(straight))
    on = np.isin(result.nuclei.names, select_cells("intestine, ASE, PHA", atlas.names)).astype(
        float
    )
    features = {
        f"{channel}_{kind}": calls if kind == "on" else 100 * calls
        for channel, calls in {"DAPI": np.ones_like(on), "GFP": on}.items()
        for kind in ("mean", "background", "spill", "level", "on")
    }
    return replace(result, nuclei=result.nuclei.replace(features=features))


@pytest.fixture
def assert_fit_for_print():
    def check(figure, sizes=(5, 7), max_height=240):
        """No text overlaps another, leaves the page or is out of the journal's sizes."""
        renderer = FigureCanvasAgg(figure).get_renderer()
        texts = [text for text in figure.texts if text.get_text()]
        boxes = [text.get_window_extent(renderer) for text in texts]
        for text, box in zip(texts, boxes, strict=True):
            assert box.count_overlaps(boxes) == 1, text
            assert figure.bbox.count_contains(box.corners()) == 4, text
            assert sizes[0] <= text.get_fontsize() <= sizes[1]
        assert figure.get_figheight() * 25.4 <= max_height

    return check
