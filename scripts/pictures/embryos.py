"""The pictures of docs/embryos.md."""

import numpy as np
import pandas as pd

import nucleonym as nn
from nucleonym import figures
from nucleonym.simulation import sample_embryo, simulate_embryo
from scripts.pictures.screenshots import IMAGES, finish, laptop_viewer, save, settle


def lineage():
    """Draw a reporter that rises with time in the gut and the pharynx, from twelve embryos."""
    rng, tables = np.random.default_rng(0), []
    for cells in (6, 8, 14, 24, 28, 46, 55, 87, 100, 150, 185, 195):
        result = nn.annotate_points(sample_embryo(cells, rng).centres, nn.Atlas.builtin("embryo"))
        table = result.table.rename(columns={"name": "cell"})
        is_on = table["descendant_tissues"].str.contains("pharynx|intestine") & (cells > 40)
        level = is_on * result.stage.minutes * rng.lognormal(0, 0.1, len(table))
        tables.append(table.assign(worm=str(cells), group="", channel="GFP", level=level, on=is_on))
    expression = figures.Expression(pd.concat(tables, ignore_index=True), result)
    figure = figures.draw(expression, figures.FigureSettings(kind="lineage"), findings=[])
    (IMAGES / "embryo-lineage.png").write_bytes(figures.to_png(figure, 160))


def main():
    lineage()
    stack = simulate_embryo(cells=(12, 90, 28))
    with laptop_viewer() as viewer:
        viewer.add_image(stack.image, name="embryos", scale=stack.voxel_size, units="µm")
        _, dock = viewer.window.add_plugin_dock_widget("nucleonym", "Segment and name")
        dock.atlas.choose_builtin("embryo")
        dock.run()
        finish(dock.jobs)
        viewer.dims.ndisplay = 3
        settle(1)
        save("named-embryos")
