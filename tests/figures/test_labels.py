from itertools import combinations

import numpy as np
from matplotlib.path import Path

from nucleonym.figures import FigureSettings
from nucleonym.figures.labels import Label, draw_row
from nucleonym.figures.page import Page


def test_each_leader_can_be_followed_from_its_label_to_its_own_cell():
    page, rng = Page(FigureSettings()), np.random.default_rng(0)
    points = np.column_stack([np.repeat([2.0, 2.1, 5.0], 6), rng.uniform(0.1, 0.9, 18)])
    draw_row(page, [Label(str(n)) for n in range(18)], points, (0, 7), 1.0, upward=False)
    figure = page.finish()
    leaders = figure.artists[0].get_segments()
    assert not any(Path(a).intersects_path(Path(b), False) for a, b in combinations(leaders, 2))
    starts = {leader[-1, 0]: leader[0].tolist() for leader in leaders}
    assert [starts[text.get_position()[0]] for text in figure.texts[:18]] == points.tolist()
