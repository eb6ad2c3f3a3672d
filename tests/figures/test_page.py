from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager

from nucleonym import fonts
from nucleonym.figures import Expression, FigureSettings, draw, notes_of, save_figure, to_png
from nucleonym.figures.page import Page
from nucleonym.review import overview_picture

KINDS = ["worm", "heat-map", "lineage", "cell"]
LONG = "lin-12(n137) III; him-5(e1467) V; otIs356 [rab-3p::NLS::tagRFP] at 25 °C, plate " * 2


def screen_of(worm, groups=2, worms=3, expressing=30, title="group", channel="GFP"):
    names, rng = np.array(worm.atlas.names), np.random.default_rng(0)
    numbers = np.arange(groups * worms).repeat(len(names))
    on = np.tile(np.isin(names, rng.permutation(names)[:expressing]), groups * worms)
    table = {
        "worm": np.array([f"{title} worm {n}" for n in range(groups * worms)])[numbers],
        "group": np.array([f"{title} {n}" for n in range(groups)])[numbers // worms],
        "cell": np.tile(names, groups * worms),
        "level": rng.normal(size=len(on)) + on * rng.lognormal(9, 1, len(on)),
    }
    about = {"on": on.astype(float), "confidence": 1.0, "channel": channel}
    return Expression(pd.DataFrame(table | about), worm)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "case",
    [
        {"expressing": 0},
        {"expressing": 558},
        {"groups": 1, "worms": 1},
        {"groups": 40, "worms": 2},
        {"groups": 3, "title": LONG, "channel": LONG},
        {"channel": "緑色蛍光", "title": "野生型"},
    ],
    ids=["none", "all", "one worm", "many groups", "long names", "Japanese"],
)
def test_the_defaults_are_fit_for_a_journal(worm, kind, case, assert_fit_for_print):
    figure = draw(screen_of(worm, **case), FigureSettings(kind=kind))
    assert round(figure.get_figwidth() * 25.4) in (89, 183)
    assert_fit_for_print(figure)


@pytest.mark.parametrize("kind", KINDS)
def test_width_height_and_font_can_be_set(worm, kind, assert_fit_for_print):
    screen = screen_of(worm, groups=4)
    narrow = draw(screen, FigureSettings(kind=kind, columns=1, max_height=120))
    assert narrow.get_figwidth() * 25.4 == pytest.approx(89)
    assert_fit_for_print(narrow, max_height=120)
    wide = draw(screen, FigureSettings(kind=kind, width=250, font="dejavu serif", font_size=12))
    assert wide.get_figwidth() * 25.4 == pytest.approx(250)
    assert {text.get_fontname() for text in wide.texts} == {"DejaVu Serif"}
    assert_fit_for_print(wide, sizes=(12, 14))


def test_what_does_not_fit_is_chosen_and_said(worm):
    screen = screen_of(worm, expressing=558)
    figure = draw(screen, FigureSettings(kind="cell"))
    brightest = screen.means("level").max(axis="columns").nlargest(24).index
    cells = set(map(screen.written, worm.atlas.names))
    assert {text.get_text() for text in figure.texts} & cells == set(map(screen.written, brightest))
    assert notes_of(figure)[-1] == "24 of 558 cells are shown: the brightest."
    figure = draw(screen)
    count = len({text.get_text() for text in figure.texts} & cells)
    assert notes_of(figure) == [f"The brightest {count} of 558 cells are labelled."]
    assert "of 40 groups are shown" in " ".join(notes_of(draw(screen_of(worm, 40, 1))))


def test_an_atlas_without_a_lineage_is_drawn_as_a_body(worm):
    others = {name: f"cell {n}" for n, name in enumerate(worm.atlas.names) if name != "M1"}
    screen = screen_of(replace(worm, atlas=worm.atlas.renamed(others)))
    assert "known lineage" in notes_of(draw(screen, FigureSettings(kind="lineage")))[0]


@pytest.mark.filterwarnings("error")
def test_another_font_gives_the_characters_that_the_chosen_one_lacks(worm, tmp_path):
    before = dict(mpl.rcParams), len(font_manager.fontManager.ttflist)
    screen = screen_of(worm, channel="зелёный")
    figure = draw(screen, FigureSettings(font="DejaVu Sans Display", cells="ASEL"))
    [title] = [text for text in figure.texts if "зелёный" in text.get_text()]
    font = font_manager.get_font(font_manager.findfont(title.get_fontproperties()))
    assert font.get_char_index(ord("ё"))
    assert not notes_of(figure)
    to_png(figure, 50)
    save_figure(figure, tmp_path / "figure.pdf")
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()  # which cannot be edited
    assert (dict(mpl.rcParams), len(font_manager.fontManager.ttflist)) == before


@pytest.mark.parametrize("limits", [(-31_000, 95_000), (-0.004, 0.00003), (120, 4095)])
def test_a_short_axis_still_has_two_numbers(limits):
    page = Page(FigureSettings())
    page.ruler(0, 0, 0.5, *limits)
    numbers = [float(text.get_text()) for text in page.finish().texts[:-1]]
    assert len(set(numbers)) >= 2
    assert limits[0] <= min(numbers) < max(numbers) <= limits[1]


@pytest.mark.skipif(not fonts.file_for("緑色蛍光"), reason="needs a Japanese font")
@pytest.mark.filterwarnings("error")
def test_japanese_is_drawn_and_its_font_is_embedded_as_what_it_is(worm, tmp_path):
    figure = draw(screen_of(worm, channel="緑色蛍光"), FigureSettings(cells="ASEL"))
    [title] = [text for text in figure.texts if "緑色蛍光" in text.get_text()]
    file = font_manager.findfont(title.get_fontproperties())
    assert "LastResort" not in file
    assert font_manager.get_font(file).get_char_index(ord("緑"))
    save_figure(figure, tmp_path / "figure.pdf")
    is_postscript = b"CFF " in Path(file).read_bytes()[:1000]
    assert (b"/FontFile2" in (tmp_path / "figure.pdf").read_bytes()) != is_postscript


@pytest.mark.parametrize("titles", [("зел", "кра"), ("緑色", "赤色")])
def test_the_overview_draws_the_letters_of_a_channel_and_not_boxes(worm, titles):
    if not fonts.file_for(titles[0]):
        pytest.skip("needs a Japanese font")
    image = np.zeros((4, 40, 400), np.uint8)
    one, other = (overview_picture(worm, image, reporters={title: image}) for title in titles)
    assert one.tobytes() != other.tobytes()
