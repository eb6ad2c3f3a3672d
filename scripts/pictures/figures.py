"""The pictures of docs/figures.md, from a simulated screen whose mutant has a dark intestine."""

import io
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from nucleonym import batch
from nucleonym.atlas.cells import select_cells
from nucleonym.figures import FigureSettings, draw, to_png
from nucleonym.simulation import simulate_worm
from nucleonym.simulation.worm_optics import photograph

EXPRESSING = {"wild type": "intestine, ASE, PHA, DD, RME", "mutant": "ASE, PHA, DD, RME"}
PICTURES = {
    "figure": FigureSettings(),
    "figure-micrograph": FigureSettings(kind="micrograph", worm="wild type 1"),
    "figure-cells": FigureSettings(kind="cell", cells="INV5, IND8, ASEL", columns=2),
}
WORMS, SCALE = 6, 0.6


def write_worm(path, seed, cells):
    worm, rng = simulate_worm(seed, scale=SCALE), np.random.default_rng(seed)
    on = np.isin(worm.nuclei.names, select_cells(cells, worm.nuclei.names))
    levels = np.r_[0, on * rng.lognormal(4.5, 0.3, len(on))].astype("f4")
    channels = np.stack([worm.image, photograph(levels[worm.labels], SCALE, rng)])
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", worm.voxel_size, strict=True)}
    path.parent.mkdir(exist_ok=True)
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(path, channels, metadata=metadata | sizes)


def named_screen(folder):
    """Write the screen's images to a folder, name them, and return the results folder."""
    for number, (group, cells) in enumerate(EXPRESSING.items()):
        for worm in range(1, WORMS + 1):
            write_worm(folder / group / f"{group} {worm}.ome.tif", WORMS * number + worm, cells)
    groups = batch.GroupSettings(group_by="folder")
    batch.run_screen([folder / group for group in EXPRESSING], folder / "results", groups=groups)
    return folder / "results"


def main():
    with tempfile.TemporaryDirectory() as folder:
        expression = batch.read_expression(named_screen(Path(folder)))
        for name, settings in PICTURES.items():
            picture = Image.open(io.BytesIO(to_png(draw(expression, settings), 170)))
            path = Path(__file__).parents[2] / "docs" / "images" / f"{name}.png"
            picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(path)


if __name__ == "__main__":
    main()
