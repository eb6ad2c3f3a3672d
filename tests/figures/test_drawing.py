from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import EllipseCollection

import nucleonym as nn
from nucleonym import InputError
from nucleonym.atlas.cells import select_cells
from nucleonym.figures import Expression, FigureSettings, draw, notes_of, save_figure

GROUP = r"$\frac <b>&$ µ"
EXPRESSING = select_cells("intestine, ASE, PHA", nn.Atlas.builtin().names)


@pytest.fixture(scope="module")
def screen(worm):
    """Three worms as they are, and three in which nothing expresses."""
    own = Expression.of(worm).table
    tables = [own.assign(worm=f"wt{n}", group="wild type") for n in range(3)]
    dark = own.copy()
    dark.loc[dark["channel"] == "GFP", ["level", "on"]] = 0.0
    tables += [dark.assign(worm=f"m{n}", group=GROUP) for n in range(3)]
    return Expression(pd.concat(tables), worm)


def texts_of(figure):
    return [" ".join(text.get_text().split()) for text in figure.texts]


def drawn_places(worm, axes):
    """Where the nuclei of the expressing cells are drawn, by name: they come last, in order."""
    [nuclei] = [shapes for shapes in axes.collections if isinstance(shapes, EllipseCollection)]
    names = [name for name in worm.nuclei.names if name in EXPRESSING]
    return dict(zip(names, nuclei.get_offsets()[-len(names) :], strict=True)), nuclei.get_offsets()


def test_a_bent_worm_is_drawn_straight_in_its_outline_from_the_side_and_from_above(worm):
    figure = draw(worm)
    (side, _), (above, _) = views = [drawn_places(worm, axes) for axes in figure.axes[:2]]
    assert side["ASEL"][0] < side["INV5"][0] < side["PHAL"][0]
    assert side["INDL1"][1] > side["INVL1"][1]
    assert above["ASER"][1] > above["ASEL"][1]
    for axes, (_, nuclei) in zip(figure.axes, views, strict=False):
        length, depth = np.ptp(nuclei, axis=0)
        assert length > 10 * depth
        assert axes.patches[0].get_path().contains_points(nuclei).all()
    labels = {text.rstrip("?") for text in texts_of(figure)}
    assert labels & set(worm.atlas.names) == set(EXPRESSING)


def test_findings_are_labelled_in_every_group_by_their_exact_names(screen):
    figure = draw(screen, findings=["INV5", "M", "E", "ADAL@3f9c1e"])
    labels = [text for text in figure.texts if text.get_text() in screen.annotation.atlas.names]
    assert sorted(text.get_text() for text in labels) == ["INV5", "INV5", "M", "M"]
    assert {text.get_fontweight() for text in labels} == {"bold"}
    assert notes_of(figure) == ["No place here: E, ADAL@3f9c1e."]
    assert not set(texts_of(draw(screen, findings=[]))) & set(EXPRESSING)


@pytest.mark.parametrize("kind", ["worm", "heat-map", "lineage", "cell"])
def test_the_legend_counts_the_cells_that_an_ancestor_cannot_name(worm, kind):
    figure = draw(worm, FigureSettings(kind=kind, cells="D"))
    assert "D gives 20 of 81 nuclei (body muscle)" in texts_of(figure)[-1]


def test_the_heat_map_holds_each_level_under_its_labels(screen):
    figure = draw(screen, FigureSettings(kind="heat-map", cells="INV5, ADAL"))
    places = {text.get_text(): text.get_position() for text in figure.texts}
    assert places["ADAL"][1] < places["INV5"][1]
    assert places["wt0"][0] < places["wt2"][0] < places["m0"][0]
    is_dark = figure.axes[0].images[0].get_array()[..., :3].max(axis=2) < 0.5
    assert is_dark.tolist() == [[False] * 6, [True] * 3 + [False] * 3]


def test_the_noise_of_a_dark_reporter_stays_pale(screen):
    noise = np.random.default_rng(0).normal(size=len(screen.table))
    dark = replace(screen, table=screen.table.assign(level=noise, on=0.0))
    figure = draw(dark, FigureSettings(kind="heat-map"))
    assert figure.axes[0].images[0].get_array().min() > 0.3


def test_a_cell_plot_shows_the_comparisons_result_or_why_it_is_withheld(screen):
    columns = [
        "cell",
        "measure",
        "differs",
        "change",
        "fdr",
        "log2_fold_change",
        "interval_low",
        "interval_high",
    ]
    rows = [
        ("ASEL", "presence", True, "lost", 0.001, np.nan, np.nan, np.nan),
        ("ASEL", "level", False, "stray light", 0.0007, -3, -4, -2),
        ("ASER", "level", False, "no clear change", 0.054, 0, -1, 1),
        ("PHAL", "level", True, "higher", 0.003, 2, np.nan, np.nan),
        ("PHAR", "level", True, "lower", 0.002, -1, -2, -0.5),
    ]
    tests = pd.DataFrame(rows, columns=columns).assign(group=GROUP, control="wild type")
    compared = replace(screen, comparison=tests.assign(channel="GFP"))
    texts = texts_of(draw(compared, FigureSettings(kind="cell", cells="ASE, PHA")))
    assert [text for text in texts if text in EXPRESSING] == ["PHAR", "PHAL", "ASEL", "ASER"]
    assert [text for text in texts if text.endswith(" n = 3")] == [
        "lower, FDR 0.002 ×0.50 (0.25–0.71), n = 3",
        "higher, FDR 0.003 ×4.0 or beyond, n = 3",
        "withheld: stray light n = 3",
        "no clear change, FDR 0.054 ×1.0 (0.50–2.0), n = 3",
    ]
    other = draw(compared, FigureSettings(kind="cell", cells="ASE", channel="DAPI"))
    assert notes_of(other) == ["These groups were not compared in this channel."]


@pytest.mark.parametrize("kind", ["worm", "heat-map", "lineage"])
def test_a_picture_of_groups_says_which_differences_are_not_findings(screen, kind):
    changes = {"ASEL": "exposure", "ASER": "exposure", "PHAL": "depth", "PHAR": "no clear change"}
    tests = pd.DataFrame({"cell": list(changes), "change": list(changes.values()), "fdr": 0.3})
    tests = tests.assign(group=GROUP, channel="GFP", measure="level", differs=False)
    [note] = notes_of(draw(replace(screen, comparison=tests), FigureSettings(kind=kind)))
    assert note.endswith(f"way: 2 cells of {GROUP} (exposure), 1 cell of {GROUP} (depth).")


def test_one_worm_does_not_stand_for_its_group(screen):
    table = screen.table.assign(group="all")
    table.loc[(table["cell"] == "INV5") & (table["worm"] != "wt0"), "confidence"] = 0.3
    expressing = replace(screen, table=table).in_channel().chosen_cells(None)
    assert "INV5" not in expressing
    assert "INV6" in expressing


def test_each_worm_is_a_dot(screen):
    [axes] = draw(screen, FigureSettings(kind="cell", cells="inv5")).axes
    dots = [each.get_offsets()[:, 0].tolist() for each in axes.collections[::2]]
    assert dots == [[100] * 3, [0] * 3]


def test_a_group_with_a_saturated_level_gets_no_interval(screen):
    table = screen.table.assign(saturated=0.5 * (screen.table["worm"] == "wt0"))
    figure = draw(replace(screen, table=table), FigureSettings(kind="cell", cells="inv5"))
    [bar] = figure.axes[0].containers
    assert bar.lines[0].get_xdata() == [0]
    assert "Triangles: saturated" in texts_of(figure)[-1]


@pytest.mark.parametrize("kind", ["worm", "heat-map", "lineage", "cell"])
def test_users_text_stays_text(screen, kind, tmp_path):
    save_figure(draw(screen, FigureSettings(kind=kind, cells="ASE")), tmp_path / "figure.svg")
    text = "".join(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert GROUP in text
    assert "ASEL" in text
    assert "GFP above background" in text


def test_a_control_character_in_a_name_does_not_break_an_svg_file(screen, tmp_path):
    odd = replace(screen, table=screen.table.assign(group="a\x01b"))
    save_figure(draw(odd), tmp_path / "figure.svg")
    assert "ab (6 worms)" in ElementTree.parse(tmp_path / "figure.svg").getroot().itertext()


def test_doubtful_names_are_not_taken_for_a_lack_of_expression(screen):
    doubtful = replace(screen, table=screen.table.assign(confidence=0.2))
    assert "No cell has a sure name" in notes_of(draw(doubtful))[0]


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
    with pytest.raises(InputError, match="Only a micrograph"):
        draw(worm, FigureSettings(worm="worm 1"))
    with pytest.raises(InputError, match=r'"DejaVu Sanz" is not installed\. Try DejaVu Sans'):
        draw(worm, FigureSettings(font="DejaVu Sanz"))
    with pytest.raises(InputError, match="too large for a width of 89 mm"):
        draw(worm, FigureSettings(font_size=20, columns=1))
    with pytest.raises(InputError, match="no levels"):
        draw(replace(worm, nuclei=worm.nuclei.replace(features={})))
