"""`nucleonym figure`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym import batch, figures
from nucleonym.cli.common import fail, reporting_errors, settings_as_options
from nucleonym.figures.settings import FigureSettings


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
    if output.exists() and not overwrite:
        fail(f"{output} exists. Choose another name, or add --overwrite.")
    with reporting_errors(results):
        expression = batch.read_expression(results)
        shown = expression.in_channel(settings.channel)
        output.parent.mkdir(parents=True, exist_ok=True)
        figures.save_figure(figures.draw(expression, settings), output)
    typer.echo(f"Wrote {output}, which shows {shown.channels[0]}.")
    if settings.channel is None and len(expression.channels) > 2:
        typer.echo(f"--channel chooses among {', '.join(expression.channels)}.")
