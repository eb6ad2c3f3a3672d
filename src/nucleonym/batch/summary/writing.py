"""Writing the summary of a results folder anew, whole or not at all."""

import filecmp
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from nucleonym import io
from nucleonym.batch.comparison import wording
from nucleonym.batch.results.files import (
    REPORT,
    SUMMARY,
    WrittenFiles,
    is_there,
    locked,
    staged_names,
    staging,
)
from nucleonym.batch.results.listing import list_worms
from nucleonym.batch.results.outline import SUMMARY_STATE
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.blank import against_blank
from nucleonym.batch.summary.cell_labels import CellLabels, cell_labels
from nucleonym.batch.summary.comparing import compare_groups
from nucleonym.batch.summary.contents import Summary
from nucleonym.batch.summary.gathering import gather
from nucleonym.batch.summary.groups import Grouping
from nucleonym.batch.summary.outlining import write_outline
from nucleonym.batch.summary.report.page import write_report
from nucleonym.batch.summary.tables import summary_tables, write_tidy_table
from nucleonym.errors import InputError, listed
from nucleonym.naming.annotation import Annotation
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.review.files.baseline import read_baseline


def summarise(folder: Path, names: set[str], on_progress: Listener = ignore) -> list[str]:
    """Write the tables and the report, and return what the user should be told.

    They cover the worms in `names`, and those of earlier runs that are still there.
    """
    # Runs that share a folder take turns, so that the last to finish sums up them all.
    waiting = Progress("Waiting for another run", 0.0)
    with locked(folder, SUMMARY, lambda: on_progress(waiting)), staging(folder, SUMMARY) as staged:
        worms = [
            worm
            for worm in list_worms(folder)
            if worm.name in names or not worm.failure or is_there(worm.input)
        ]
        in_order = sorted(worms, key=lambda worm: io.natural_order(worm.name))
        named = [worm for worm in in_order if not worm.failure]
        groups = Grouping.stored(folder).groups(in_order)
        labels = cell_labels(folder, named)
        gathered = gather(folder, named, labels, portion(on_progress, 0, 0.5))
        blank = [worm.name for worm in groups.members(named).get(groups.blank, [])]
        gathered, called_off = against_blank(gathered, named, blank)
        example = _example(folder, worms, labels) if groups.names else None
        comparisons, notes = compare_groups(gathered, named, groups, example)
        notes = groups.notes + notes + labels.notes + _describe_handedness(named)

        (staged / SUMMARY).mkdir()
        if named:
            write_tidy_table(
                folder, named, groups, labels, called_off, staged / SUMMARY / "cells.csv"
            )
        for name, table in summary_tables(in_order, groups, gathered, comparisons):
            on_progress(Progress("Writing the summary", 0.6))
            io.write_csv(table, staged / SUMMARY / f"{name}.csv")
        on_progress(Progress("Writing the report", 0.8))
        summary = Summary(folder, worms, groups, gathered, comparisons, example, notes)
        write_report(summary, staged / REPORT)
        write_outline(summary, labels, called_off, staged)
        headlines = [" ".join([wording.headline(c), *wording.caveats(c)]) for c in comparisons]
        return headlines + notes + _replace_summary(staged, folder)


def _example(folder: Path, worms: list[Worm], labels: CellLabels) -> Annotation | None:
    """Return the result of a well named worm, whose atlas stands for them all."""
    fitted = [worm for worm in worms if worm.quality and worm.quality.named]
    best_first = fitted[::-1]
    for worm in sorted(best_first, key=labels.has_tags):
        with suppress(InputError):  # Hidden files may have been lost.
            if (exported := read_baseline(folder, worm.name)) and exported.annotation.fitted:
                return exported.annotation
    return None


def _describe_handedness(worms: list[Worm]) -> list[str]:
    if not (doubtful := [worm.name for worm in worms if worm.has_doubtful_sides]):
        return []
    return [
        f"Left and right may be exchanged in {listed(doubtful)}. To settle it, give --mirrored or "
        "--not-mirrored, or choose one in the Batch dock."
    ]


def _replace_summary(staged: Path, folder: Path) -> list[str]:
    state_path, state = folder / SUMMARY_STATE, WrittenFiles()
    with suppress(FileNotFoundError, ValueError):
        state = WrittenFiles.model_validate_json(state_path.read_bytes())
    fresh = staged_names(staged)
    edited = [name for name in {*fresh, *state.written} if state.is_users(folder, name)]
    obsolete = [name for name in state.written if name not in fresh and name not in edited]
    copies: dict[str, Path] = {}
    try:
        for name in (name for name in fresh if name in edited):
            path = folder / name
            options = (path.with_suffix(f".edited-{number}{path.suffix}") for number in count(1))
            copies[name] = next(option for option in options if not option.exists())
            shutil.copy2(path, copies[name])
        state.publish(staged, folder, state_path, obsolete)
    except OSError:
        for name, copy in copies.items():
            if copy.exists() and filecmp.cmp(folder / name, copy, shallow=False):
                copy.unlink()
        raise
    return [f"Your version of {name} is kept as {copy.name}." for name, copy in copies.items()]
