"""`nucleonym annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nucleonym import batch
from nucleonym.batch.settings import RunSettings, ScreenSettings
from nucleonym.cli.common import (
    AtlasOption,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)

if TYPE_CHECKING:
    from nucleonym.batch.screens.run import Outcome


@settings_as_options
def annotate(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT",
            readable=False,  # One unreadable file must not stop the rest.
            help="Images, masks, tables of centres, VANO links, or folders of them.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    settings: ScreenSettings,
    where: RunSettings,
    atlas: AtlasOption = None,
) -> None:
    """Name and measure the nuclei of one worm or many.

    For worm.tif this writes worm.names.csv and worm.labels.tif; for a table, only the first. It
    ends with tables of all worms in summary/, and report.html. Run it again to carry on: finished
    worms are skipped, and corrections are kept and taken into the summary.
    """
    with reporting_errors(), progress_bar() as on_progress:
        screen = batch.run_screen(
            inputs,
            output,
            settings,
            load_atlas(atlas),
            jobs=where.jobs,
            scheduler=where.scheduler,
            on_progress=on_progress,
            on_outcome=_print_outcome,
        )
    for note in screen.notes:
        typer.echo(note)
    if len(screen.outcomes) > 1 or not screen.failures:
        typer.echo(f"{screen}. The results are in {output}; start with {screen.report.name}.")
    if screen.failures:
        raise typer.Exit(1)


def _print_outcome(outcome: "Outcome") -> None:
    worm, quality = outcome.worm, outcome.worm.quality
    if outcome.status == "failed":
        typer.echo(f"Error: {worm.failure}", err=True)
    elif outcome.status != "unchanged" and quality is not None:
        corrected = "corrections kept; " if outcome.status == "corrected" else ""
        counts = f"{quality.named} of {quality.nuclei} nuclei named"
        line = f"{worm.name}: {corrected}{counts}, {quality.expected_accuracy:.1%} expected right."
        typer.echo(" ".join([line, *worm.notes]))
