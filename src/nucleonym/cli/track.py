"""`nucleonym track`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nucleonym import batch
from nucleonym.atlas.info import BUILTIN_ATLASES
from nucleonym.batch.recordings.settings import TrackingSettings
from nucleonym.batch.settings import RunSettings
from nucleonym.cli.common import (
    OutputOption,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)

if TYPE_CHECKING:
    from nucleonym.batch import RecordingOutcome


@settings_as_options
def track(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT",
            readable=False,  # One unreadable file must not stop the rest.
            help="Time series of images or masks, folders of volumes, tables with a time column, "
            "or folders of these.",
        ),
    ],
    output: OutputOption,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="STACK|TABLE|PROJECT",
            help="The same animal as a colour stack, a named table or a corrected project. Its "
            "names go to the tracks.",
        ),
    ] = None,
    atlas: Annotated[
        Path | None,
        typer.Option(
            metavar="|".join(["FILE", *BUILTIN_ATLASES]),
            help="The atlas that names the reference, or else the tracks by their positions; by "
            "default adult-head.",
        ),
    ] = None,
    *,
    settings: TrackingSettings,
    where: RunSettings,
) -> None:
    """Follow every nucleus of a recording through time, and name its trace.

    For movie.tif this writes movie.tracks.csv, the traces as a table and a heat map, and
    movie.recording, which napari opens for correction. Run it again to carry on: finished work is
    skipped, and corrections are kept and taken into the exports.
    """
    with reporting_errors(), progress_bar() as on_progress:
        result = batch.track_all(
            inputs,
            output,
            settings,
            None if atlas is None else load_atlas(atlas),
            reference=reference,
            jobs=where.jobs,
            scheduler=where.scheduler,
            on_progress=on_progress,
            on_outcome=_print_outcome,
        )
    for note in result.notes:
        typer.echo(note)
    statuses = Counter(outcome.status for outcome in result.outcomes)
    if set(statuses) != {"failed"}:
        counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
        typer.echo(f"{counts}. The results are in {output}.")
    if "failed" in statuses:
        raise typer.Exit(1)


def _print_outcome(outcome: "RecordingOutcome") -> None:
    states = {"tracked": "", "corrected": "corrections kept; "}
    start = f"{outcome.name}: {states.get(outcome.status, f'{outcome.status}; ')}"
    is_failure = outcome.status == "failed"
    line = " ".join([outcome.message, *outcome.notes])
    typer.echo(("Error: " if is_failure else start) + line, err=is_failure)
