from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D

import nucleonym as nn
from nucleonym import InputError, measurement
from nucleonym.figures import Expression, FigureSettings, draw, notes_of
from nucleonym.simulation import Bend, simulate_head, simulate_worm

MICROGRAPH = FigureSettings(kind="micrograph")
EXPRESSING = ["ASEL", "DL10", "INV5", "V5R"]


@pytest.fixture(scope="module")
def imaged():
    """A bent and rolled worm, as a mirror image with coarse z steps."""
    atlas = nn.Atlas.builtin()
    straight = atlas.sample(np.random.default_rng(0))
    bent = Bend.of(straight, np.linspace(0, 1, 50), roll=2).apply(straight)
    worm = simulate_worm(nuclei=nn.Nuclei.at(bent, names=atlas.names), scale=0.4)
    levels = np.r_[0, 200 * np.isin(worm.nuclei.names, EXPRESSING)]
    reporter = np.random.default_rng(0).poisson(5 + levels[worm.labels]).astype(np.uint16)
    specimen = nn.Specimen(
        (worm.image[::-2], reporter[::-2]),
        ("DAPI", "GFP"),
        masks=worm.labels[::-2],
        voxel_size=np.multiply(worm.voxel_size, [2, 1, 1]),
    ).replace(source=nn.Specimen().source.replace(unit="µm"))
    [result] = nn.annotate(specimen, settings=nn.Settings(naming={"mirrored": True}))
    return result, specimen


def green_at_the_leaders(figure):
    """How much greener than red the picture is at the end of each leader line."""
    circles = [artist for artist in figure.artists if isinstance(artist, Line2D)]
    tips = np.vstack([each.get_transform().transform(each.get_xydata()) for each in circles])
    for artist in figure.artists:
        artist.set_visible(False)
    (canvas := FigureCanvasAgg(figure)).draw()
    x, y = tips.astype(int).T
    red, green, _, _ = np.asarray(canvas.buffer_rgba(), int)[::-1][y, x].T
    return green - red


def test_each_leader_ends_on_its_glowing_nucleus(imaged, assert_fit_for_print):
    result, specimen = imaged
    figure = draw(result, MICROGRAPH, specimen=specimen)
    assert_fit_for_print(figure)
    assert {text.get_text() for text in figure.texts} & set(result.atlas.names) == set(EXPRESSING)
    assert (green_at_the_leaders(figure) > 50).tolist() == [True] * 4


def test_the_left_side_is_at_the_bottom_from_above_even_in_a_mirror_image(imaged):
    result, specimen = imaged
    above = draw(result, MICROGRAPH, specimen=specimen).axes[3].images[0]  # of the head: ASEL
    left, right, last, first = above.get_extent()
    green = above.get_array()[..., 1]
    rows, _ = np.nonzero(green[:, : green.shape[1] // 3] > 0.5)
    assert np.interp(rows.mean(), [0, len(green)], [first, last]) < -1.5
    assert right - left == pytest.approx(result.posture.length, rel=0.1)


def test_the_scale_bar_is_as_long_as_it_says(imaged):
    result, specimen = imaged
    figure = draw(result, MICROGRAPH, specimen=specimen)
    bar = next(
        each
        for each in figure.artists
        if np.ravel(each.get_linewidth())[0] == 1.5 and not isinstance(each, Line2D)
    )
    ends = bar.get_transform().transform(bar.get_segments()[0])
    length = np.ptp(figure.axes[0].transData.inverted().transform(ends)[:, 0])
    label = next(text.get_text() for text in figure.texts if text.get_text().endswith("µm"))
    assert length == pytest.approx(float(label.split()[0]))


def test_a_shifted_channel_is_shown_where_it_was_measured(imaged):
    result, specimen = imaged
    stain, reporter = specimen.channels
    shifted = specimen.replace(channels=(stain, np.roll(reporter, 9, axis=2)))
    known = replace(result, channels={"GFP": measurement.Channel(shift=(0, 0, 9))})
    assert (green_at_the_leaders(draw(known, MICROGRAPH, specimen=shifted)) > 50).all()
    assert not (green_at_the_leaders(draw(result, MICROGRAPH, specimen=shifted)) > 50).all()


def test_typical_whole_worms_stand_for_their_groups_on_one_scale(imaged, assert_fit_for_print):
    result, specimen = imaged
    own, (stain, reporter) = Expression.of(result).table, specimen.channels
    gains = {"a1": 2.0, "a2": 1.0, "a3": 0.5, "b1": 0.25, "b2": 0.25, "b3": 0.1}
    tables = [own.assign(worm=w, group=w[0], level=own["level"] * g) for w, g in gains.items()]
    tables[3] = tables[3][tables[3]["cell"] < "H"]

    def open_worm(name):
        return result, specimen.replace(channels=(stain, reporter * gains[name]))

    figure = draw(Expression(pd.concat(tables), result, open_worm=open_worm), MICROGRAPH)
    assert_fit_for_print(figure)
    assert {"a: a2", "b: b2"} <= {text.get_text() for text in figure.texts}
    bright, dim = (figure.axes[n].images[0].get_array()[..., 1].max() for n in (0, 4))
    assert (bright, dim) == pytest.approx((1, 0.25), abs=0.05)


def test_a_cell_that_the_screen_calls_off_is_not_labelled(imaged):
    result, specimen = imaged
    own = Expression.of(result, "a")
    table = own.table.assign(on=own.table["on"].mask(own.table["cell"] == "INV5", 0))
    figure = draw(replace(own, table=table), MICROGRAPH, specimen=specimen)
    labels = {text.get_text() for text in figure.texts} & set(result.atlas.names)
    assert labels == set(EXPRESSING) - {"INV5"}


def test_a_head_has_no_inset_and_an_unknown_size_is_in_pixels(assert_fit_for_print):
    head = simulate_head()
    specimen = nn.Specimen(head.channels[-1:], ("RFP",), masks=head.labels)
    [result] = nn.annotate(specimen, atlas=nn.Atlas.builtin("adult-head"))
    figure = draw(result, MICROGRAPH, specimen=specimen)
    assert_fit_for_print(figure)
    assert sum(text.get_text().endswith(" pixels") for text in figure.texts) == 1
    assert "RFP shows all nuclei" in notes_of(figure)[0]


def test_only_the_image_that_was_named_is_shown(imaged, worm):
    result, specimen = imaged
    other = specimen.replace(channels=tuple(channel[::-1] for channel in specimen.channels))
    with pytest.raises(InputError, match="not the image"):
        draw(result, MICROGRAPH, specimen=other)
    with pytest.raises(InputError, match="give it to draw as specimen"):
        draw(result, MICROGRAPH)
