from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import EllipseCollection

import nucleonym as nn
from nucleonym import InputError, measurement
from nucleonym.atlas.cells import select_cells
from nucleonym.figures import Expression, FigureSettings, draw, save_figure
from nucleonym.simulation import Bend

GROUP = r"$\frac <b>&$ µ"
EXPRESSING = select_cells("intestine, ASE, PHA", nn.Atlas.builtin().names)


@pytest.fixture(scope="module")
def worm():
    """Bent, upside down and tail first, with a stain and a reporter."""
    atlas = nn.Atlas.builtin()
    straight = atlas.sample(np.random.default_rng(0))
    result = nn.annotate_points(Bend.of(straight, np.linspace(0, 3, 50), roll=2).apply(straight))
    on = np.isin(result.nuclei.names, EXPRESSING).astype(float)
    features = {
        f"{channel}_{kind}": calls if kind == "on" else 100 * calls
        for channel, calls in {"DAPI": np.ones_like(on), "GFP": on}.items()
        for kind in measurement.Intensities._fields
    }
    return replace(result, nuclei=result.nuclei.replace(features=features))


@pytest.fixture(scope="module")
def screen(worm):
    """Three worms as they are, and three in which nothing expresses."""
    own = Expression.of(worm).table
    tables = [own.assign(worm=f"wt{n}", group="wild type") for n in range(3)]
    dark = own.copy()
    dark.loc[dark["channel"] == "GFP", ["level", "on"]] = 0.0
    tables += [dark.assign(worm=f"m{n}", group=GROUP) for n in range(3)]
    return Expression(pd.concat(tables), worm)


def test_a_bent_worm_is_drawn_straight_with_its_head_left_and_its_back_up(worm):
    axes = draw(worm).axes[0]
    [nuclei] = [shapes for shapes in axes.collections if isinstance(shapes, EllipseCollection)]
    length, depth = np.ptp(nuclei.get_offsets(), axis=0)
    assert length > 10 * depth
    labels = {text.get_text().rstrip("?"): text.get_position() for text in axes.texts}
    assert labels.keys() >= set(EXPRESSING)
    assert "ADAL" not in labels
    assert labels["ASEL"][0] < labels["INV5"][0] < labels["PHAL"][0]
    axes = draw(worm, FigureSettings(cells="DL10, DR10, VL10, VR10")).axes[0]
    heights = {text.get_text()[:4]: text.get_position()[1] for text in axes.texts}
    assert min(heights["DL10"], heights["DR10"]) > 0 > max(heights["VL10"], heights["VR10"])


def test_the_heat_map_holds_each_level_under_its_labels(screen):
    axes = draw(screen, FigureSettings(kind="heat-map", cells="INV5, ADAL")).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["ADAL", "INV5"]
    assert [label.get_text() for label in axes.get_xticklabels()][2:4] == ["wt2", "m0"]
    is_dark = axes.images[0].get_array()[..., :3].max(axis=2) < 0.5
    assert is_dark.tolist() == [[False] * 6, [True] * 3 + [False] * 3]


def test_one_worm_does_not_stand_for_its_group(screen):
    table = screen.table.assign(group="all")
    table.loc[(table["cell"] == "INV5") & (table["worm"] != "wt0"), "confidence"] = 0.3
    expressing = replace(screen, table=table).in_channel().chosen_cells(None)
    assert "INV5" not in expressing
    assert "INV6" in expressing


def test_each_worm_is_a_dot(screen):
    [axes] = draw(screen, FigureSettings(kind="cell", cells="inv5")).axes
    dots = [each.get_offsets()[:, 1].tolist() for each in axes.collections[::2]]
    assert dots == [[100] * 3, [0] * 3]


@pytest.mark.parametrize("kind", ["worm", "heat-map", "lineage", "cell"])
def test_users_text_stays_text(screen, kind, tmp_path):
    save_figure(draw(screen, FigureSettings(kind=kind, cells="ASE")), tmp_path / "figure.svg")
    text = "".join(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert GROUP in text
    assert "ASEL" in text
    assert "GFP above background" in text


def test_the_name_of_the_file_chooses_its_format(worm, tmp_path):
    figure = draw(worm, FigureSettings(kind="cell", cells="ASEL", channel="0"))
    for name, start in (("a.PDF", b"%PDF"), ("a.png", b"\x89PNG")):
        save_figure(figure, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(InputError, match=r"\.svg, \.pdf, \.png"):
        save_figure(figure, tmp_path / "a.tif")


def test_what_cannot_be_drawn_is_said(worm):
    with pytest.raises(InputError, match="only DAPI, GFP"):
        draw(worm, FigureSettings(channel="RFP"))
    with pytest.raises(InputError, match="no levels"):
        draw(replace(worm, nuclei=worm.nuclei.replace(features={})))
