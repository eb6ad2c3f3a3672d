"""`nucleonym evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from nucleonym.cli.common import (
    AtlasOption,
    fail,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)
from nucleonym.settings import Settings


@settings_as_options
def evaluate(
    truths: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRUTH",
            help="Tables of true names and centres, corrected projects, or folders of these. "
            "Give an image (or masks, with --labels) beside its table to score that instead.",
        ),
    ],
    settings: Settings,
    atlas: AtlasOption = None,
    leave_one_out: Annotated[
        bool,
        typer.Option("--leave-one-out", help="Name each with an atlas built from all the others."),
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the scores as CSV."),
    ] = None,
) -> None:
    """Name specimens whose true names are known, and report the share that is right.

    Centres are shuffled and turned at random first. In an image or masks, a name is right if it
    goes to a nucleus centred within about one radius of the true centre.
    """
    if atlas and leave_one_out:
        fail("--leave-one-out builds its own atlases, so it cannot go with --atlas.")

    from nucleonym.atlas import Atlas, check_specimens
    from nucleonym.batch import atlases
    from nucleonym.naming import build_atlas

    with reporting_errors(), progress_bar() as on_progress:
        if output:
            atlases.check_scores_path(output)
        given = atlases.read_for_scoring(
            truths,
            settings.reading.voxel_size,
            columns=settings.reading.columns,
            on_progress=on_progress,
        )
    for section in atlases.describe_origin(given):
        typer.echo(f"{section}\n")
    if not (specimens := [specimen for specimen in given if not specimen.uncorrected]):
        fail("There are no true names to score against. Correct these results first.")

    with reporting_errors(), progress_bar() as on_progress:
        if leave_one_out:
            titles = [specimen.title for specimen in specimens]
            training = check_specimens([specimen.nuclei for specimen in specimens], None, titles)
            calibration = build_atlas(training).calibration

        def unseen(index: int) -> Atlas:
            return build_atlas(training.without([index]), calibration=calibration)

        model = unseen if leave_one_out else load_atlas(atlas)
        trials = atlases.run_trials(specimens, model, settings, on_progress=on_progress)
    typer.echo("\n".join(map(atlases.describe_trial, trials)))
    for section in atlases.describe_names(trials) if len(trials) > 1 else []:
        typer.echo(f"\n{section}")
    typer.echo(f"\nAccuracy: {atlases.describe_accuracy(trials)}")
    if output:
        with reporting_errors(output):
            atlases.write_scores(trials, output)
