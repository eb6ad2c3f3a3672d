"""`nucleonym annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nucleonym import batch
from nucleonym.batch.settings import GroupSettings, RunSettings, ScreenSettings
from nucleonym.cli.common import (
    AtlasOption,
    OutputOption,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)

if TYPE_CHECKING:
    from nucleonym.batch import Outcome


@settings_as_options
def annotate(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT",
            readable=False,  # One unreadable file must not stop the rest.
            help="Images, masks, tables of centres, VANO links, projects, or folders of them.",
        ),
    ],
    output: OutputOption,
    settings: ScreenSettings,
    groups: GroupSettings,
    where: RunSettings,
    atlas: AtlasOption = None,
) -> None:
    """Name and measure the nuclei of one worm or many.

    For worm.tif this writes worm.names.csv and worm.labels.tif; for a table, only the first. It
    ends with tables of all worms in summary/, and report.html. Run it again to carry on: finished
    worms are skipped, and corrections are kept and taken into the summary.
    """
    with reporting_errors(), progress_bar() as on_progress:
        result = batch.run_screen(
            inputs,
            output,
            settings,
            load_atlas(atlas),
            groups=groups,
            jobs=where.jobs,
            scheduler=where.scheduler,
            on_progress=on_progress,
            on_outcome=_print_outcome,
        )
    for note in result.notes:
        typer.echo(note)
    if len(result.failures) < len(result.outcomes):
        typer.echo(f"{result}. The results are in {output}; start with {result.report.name}.")
    if result.failures:
        raise typer.Exit(1)


def _print_outcome(outcome: "Outcome") -> None:
    worm, quality = outcome.worm, outcome.worm.quality
    if outcome.status == "failed":
        typer.echo(f"Error: {worm.failure}", err=True)
    elif quality is not None and (outcome.status != "unchanged" or worm.notes):
        state = {"named": "", "corrected": "corrections kept; "}.get(
            outcome.status, f"{outcome.status}; "
        )
        stain = f" in {quality.stain}" if quality.stain else ""
        counts = f"{quality.named} of {quality.nuclei} nuclei named{stain}"
        line = f"{worm.name}: {state}{counts}, {quality.expected_accuracy:.1%} expected right."
        stage = [f"Stage: {quality.stage}."] * bool(quality.stage)
        typer.echo(" ".join([line, *stage, *worm.notes]))
        for part in worm.left_out:
            typer.echo(f"{worm.specimen}: {part}")
