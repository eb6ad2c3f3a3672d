"""`nucleonym figure`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym import batch, figures
from nucleonym.cli.common import reporting_errors, settings_as_options
from nucleonym.figures.settings import FigureSettings
from nucleonym.files import check_replaceable


@settings_as_options
def figure(
    results: Annotated[
        Path,
        typer.Argument(
            metavar="RESULTS", help="A results folder, or one worm's .names.csv or project."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="An .svg, .pdf or .png file.")
    ],
    settings: FigureSettings,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace FILE if it exists.")
    ] = False,
) -> None:
    """Draw which cells express a reporter, in one worm or in a screen's groups."""
    with reporting_errors():
        advice = "Choose another name, or add --overwrite."
        check_replaceable([] if overwrite else [output], advice=advice)
    with reporting_errors(results):
        expression = batch.read_expression(results)
        shown = expression.in_channel(settings.channel)
        drawn = figures.draw(expression, settings)
        output.parent.mkdir(parents=True, exist_ok=True)
        figures.save_figure(drawn, output)
    typer.echo(f"Wrote {output}, which shows {shown.channels[0]}.")
    for note in figures.notes_of(drawn):
        typer.echo(note)
    if settings.channel is None and len(expression.channels) > 2:
        typer.echo(f"--channel chooses among {', '.join(expression.channels)}.")
