"""Expression painted on a worm or on the atlas, seen from the side with the head left."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from nucleonym.atlas.alignment import spacing
from nucleonym.figures import style
from nucleonym.figures.expression import Expression, is_sure

_BODY_WIDTH, _TALLEST_BODY = 6.6, 3.0  # inches
_LEADER = 0.3


def draw_body(expression: Expression, labelled: list[str], *, only_where_on: bool) -> Figure:
    """A panel for each group. Doubtful names of a single worm end in a question mark."""
    places, unit = _places(expression)
    radius = 0.42 * spacing(places.to_numpy())
    places -= (places.min() + places.max()) / 2
    length, depth = 2 * (places["along"].max() + radius), 2 * (places["up"].max() + radius)
    zoom = min(_BODY_WIDTH / length, _TALLEST_BODY / depth)
    levels, on = (expression.means(column).reindex(places.index) for column in ("level", "on"))
    colours = style.level_colours(levels)
    shown = places.index.intersection(labelled)
    shown = levels.loc[shown].max(axis="columns").sort_values().index[-2 * style.MOST_LABELS :]
    texts = _texts(expression, shown)
    reach = zoom * depth / 2 + _LEADER + style.label_height(texts.tolist())

    figure = style.new_figure(levels.shape[1] * (2 * reach + 0.5) + 0.6)
    panels = figure.subplots(levels.shape[1], squeeze=False)[:, 0]
    for axes, group in zip(panels, levels, strict=True):
        axes.set(xlim=(-3.5, 3.5), ylim=(-reach - 0.2, reach), aspect=1)
        axes.set_axis_off()
        axes.set_title(style.group_title(expression, group), size=style.NORMAL, loc="left")
        _paint(axes, places * zoom, radius * zoom, levels[group], on[group], colours)
        own = shown[on[group][shown] >= 0.5] if only_where_on else shown
        _label(axes, places.loc[own] * zoom, texts, zoom * depth / 2 + _LEADER)
    _add_scale_bar(panels[-1], -reach - 0.15, length, zoom, unit)
    legend = "Anterior is left and dorsal up."
    if levels.isna().any(axis=None):
        legend += " White: too few levels."
    if only_where_on and not expression.is_measured:
        legend += " Labelled: above Otsu's threshold."
    if len(shown) < len(places.index.intersection(labelled)):
        legend += f" The brightest {len(shown)} of {len(labelled)} cells are labelled."
    panels[-1].text(-3.4, -reach - 0.17, legend, size=style.SMALL, color=style.GREY)
    style.add_colour_bar(figure, panels.tolist(), colours, style.level_title(expression))
    return figure


def _places(expression: Expression) -> tuple[pd.DataFrame, str]:
    """Each cell's place along the body, toward dorsal and across; and their unit."""
    annotation, atlas = expression.annotation, expression.annotation.atlas
    columns = ["along", "up", "across"]
    unit = annotation.source.unit or ("table units" if annotation.masks is None else "pixels")
    if not expression.is_single:
        head, dorsal = atlas.body.axes
        size = np.linalg.norm(annotation.affine[:3, :3] @ head * annotation.nuclei.voxel_size)
        places = size * atlas.mean @ np.column_stack([-head, dorsal, np.cross(head, dorsal)])
        table = pd.DataFrame(places, list(atlas.names), columns)
        return table.drop(list(atlas.info.inpainted)), unit
    named = annotation.nuclei.take(annotation.nuclei.names != "")
    across, ventral, along = annotation.posture.from_input(named.centres).T
    places = np.column_stack([along, -ventral, across])
    return pd.DataFrame(places, named.names, columns), unit


def _texts(expression: Expression, names: pd.Index) -> pd.Series:
    texts = names.to_series()
    if not expression.is_single:
        return texts
    confidence = expression.table.set_index("cell")["confidence"]
    return texts.where(is_sure(confidence[names]), texts + "?")


def _paint(
    axes: Axes,
    places: pd.DataFrame,
    radius: float,
    levels: pd.Series,
    on: pd.Series,
    colours: ScalarMappable,
) -> None:
    """The brightest come last, so that no cell that is off hides one that is on."""
    order = np.argsort(levels.fillna(-np.inf).to_numpy(), kind="stable")
    nuclei = EllipseCollection(
        2 * radius,
        2 * radius,
        0,
        units="xy",
        offsets=places[["along", "up"]].to_numpy()[order],
        offset_transform=axes.transData,
        facecolors=colours.to_rgba(levels.to_numpy()[order]),
        edgecolors=np.where(on.to_numpy()[order] >= 0.5, "black", "#b0b0b0"),
        linewidths=0.25,
    )
    axes.add_collection(nuclei, autolim=False)


def _label(axes: Axes, places: pd.DataFrame, texts: pd.Series, baseline: float) -> None:
    """Dorsal cells are labelled above and ventral ones below, as far as there is room."""
    by_height = places.sort_values("up")
    ventral = np.count_nonzero(by_height["up"] < 0)
    split = int(np.clip(ventral, len(places) - style.MOST_LABELS, style.MOST_LABELS))
    for side, sign in ((by_height[:split], -1), (by_height[split:], 1)):
        points = side[["along", "up"]].to_numpy()
        style.add_labels(axes, points, texts[side.index].tolist(), sign * baseline, sign > 0)


def _add_scale_bar(axes: Axes, height: float, length: float, zoom: float, unit: str) -> None:
    power = 10 ** np.floor(np.log10(length / 6))
    size = power * max(step for step in (1, 2, 5) if step * power <= length / 6)
    axes.plot([3.4 - size * zoom, 3.4], [height] * 2, "k", linewidth=1.5, solid_capstyle="butt")
    axes.text(3.4, height + 0.04, f"{size:g} {unit}", size=style.SMALL, ha="right")
