"""The figure of docs/expression.md, from made-up levels."""

from pathlib import Path

import numpy as np
import pandas as pd

import nucleonym as nn
from nucleonym.atlas.cells import select_cells
from nucleonym.figures import Expression, draw, to_png

EXPRESSING = {"wild type": "intestine, ASE, PHA, DD, RME", "mutant": "ASE, PHA, DD, RME"}


def main():
    atlas, rng = nn.Atlas.builtin(), np.random.default_rng(0)
    nuclei = nn.Nuclei.at(atlas.sample(rng))
    [example] = nn.annotate(nn.Specimen(nuclei=nuclei), settings=nn.Settings(voxel_size=[0.12] * 3))
    tables = []
    for group, cells in EXPRESSING.items():
        on = np.isin(atlas.names, select_cells(cells, atlas.names))
        for worm in range(6):
            level = on * rng.lognormal(4.5, 0.6, len(on))
            about = {"worm": f"{group} {worm}", "group": group, "channel": "GFP", "confidence": 1}
            tables.append(pd.DataFrame(about | {"cell": atlas.names, "level": level, "on": on}))
    figure = draw(Expression(pd.concat(tables, ignore_index=True), example))
    (Path(__file__).parents[2] / "docs" / "images" / "figure.png").write_bytes(to_png(figure, 150))


if __name__ == "__main__":
    main()
