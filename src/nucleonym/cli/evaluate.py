"""`nucleonym evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nucleonym.cli.common import (
    AtlasOption,
    fail,
    load_atlas,
    progress_bar,
    reporting_errors,
    settings_as_options,
)
from nucleonym.settings import NamingSettings, ReadingSettings

if TYPE_CHECKING:
    from nucleonym.batch.trials import Trial


@settings_as_options
def evaluate(
    truths: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRUTH...",
            help="Tables of true names and centres, corrected projects, or folders of these. "
            "Give an image (or masks, with --labels) beside its table to score that instead.",
        ),
    ],
    naming: NamingSettings,
    reading: ReadingSettings,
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

    from nucleonym.batch.atlas_building import Recipe
    from nucleonym.batch.atlas_report import describe_names
    from nucleonym.batch.named_specimens import read_for_scoring
    from nucleonym.batch.trials import (
        check_scores_path,
        describe_accuracy,
        run_trials,
        write_scores,
    )

    with reporting_errors(), progress_bar() as on_progress:
        if output:
            check_scores_path(output)
        specimens = read_for_scoring(truths, reading.voxel_size, on_progress=on_progress)
        model = Recipe.of(specimens).atlas if leave_one_out else load_atlas(atlas)
        trials = run_trials(specimens, model, naming.method, reading, on_progress=on_progress)
    typer.echo("\n".join(map(_line, trials)))
    for section in describe_names(trials) if len(trials) > 1 else []:
        typer.echo(f"\n{section}")
    typer.echo(f"\nAccuracy: {describe_accuracy(trials)}")
    if output:
        with reporting_errors(output):
            write_scores(trials, output)


def _line(trial: "Trial") -> str:
    line = f"{trial.accuracy:6.1%}  {trial.right.sum():>4} of {len(trial.right)}  {trial.title}"
    if trial.detection_f1 is not None:
        line += f"  (detection F1 {trial.detection_f1:.3f})"
    return f"{line}  Refused: {trial.refusal}" if trial.refusal else line
