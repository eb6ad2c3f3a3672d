"""The one page that shows how a screen went."""

import base64
from collections.abc import Iterable
from pathlib import Path

import jinja2

from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.heat_map import COLOURS, MISSING_COLOUR, HeatMap


def write_report(path: Path, folder: Path, worms: list[Worm], heat_maps: Iterable[HeatMap]) -> None:
    """Write a page that needs no other file. Pictures are read one at a time, as it is written."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["level"] = lambda value: f"{value:.3g}" if value < 100 else f"{value:,.0f}"
    page = environment.get_template("report.html.jinja").stream(
        title=folder.name,
        failed=[worm for worm in worms if worm.failure],
        worms=[worm for worm in worms if not worm.failure],
        picture=lambda worm: (folder / worm.picture_file).read_bytes(),
        heat_maps=heat_maps,
        colours=COLOURS,
        missing_colour=MISSING_COLOUR,
    )
    page.dump(str(path), encoding="utf-8")
