"""Naming specimens whose true names are known, with an atlas that has not seen them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import io, pipeline
from nucleonym.atlas import Atlas
from nucleonym.batch import evaluation
from nucleonym.batch.atlases.specimens import NamedSpecimen
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming import Annotation
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.settings import ReadingSettings, Settings
from nucleonym.specimen import Specimen

_SCORE_COLUMNS = ["specimen", "accuracy", "right", "named", "detection_f1", "refusal"]


@dataclass(frozen=True, eq=False)
class Trial:
    """How the n named nuclei of one specimen fared."""

    title: str
    true_names: np.ndarray
    right: np.ndarray
    """(n,) whether each nucleus got its true name."""
    given_names: np.ndarray | None = None
    """(n,) the name that each nucleus got, if the input was centres."""
    detection_f1: float | None = None
    """The F1 score of finding the nuclei, if the input was an image or masks."""
    refusal: str = ""
    """Why nothing was named, which counts as all wrong."""

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


def run_trials(
    specimens: Sequence[NamedSpecimen],
    atlas: Atlas | Callable[[int], Atlas],
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> list[Trial]:
    """Name each specimen with `atlas`, or with what that returns for the specimen's position.

    Its image or masks are named if it has any, or else its centres, shuffled and turned.
    """
    finished: list[int] = []
    chosen = settings or Settings()

    def report(_: Progress | None = None) -> None:
        done, total = len(finished), len(specimens)
        on_progress(Progress(f"Naming specimen {done + 1} of {total}", done / total))

    @lru_cache(1)  # the animals of one image follow each other
    def annotated(volume: Path, unseen: Atlas) -> list[Annotation]:
        if len(io.stack_scenes(volume, chosen.reading.scene)) > 1:
            raise InputError(f"{volume} holds several images. Choose one with --scene.")
        return pipeline.annotate(volume, unseen, chosen, on_progress=report)

    def run(index: int) -> Trial:
        report()
        unseen = atlas(index) if callable(atlas) else atlas
        specimen = specimens[index]
        try:
            if specimen.volume is None:
                trial = _from_centres(specimen, unseen, chosen, report)
            else:
                trial = _from_results(specimen, annotated(specimen.volume, unseen))
        except PoorFitError as error:
            names = specimen.nuclei.names[specimen.nuclei.names != ""]
            trial = Trial(specimen.title, names, np.zeros(len(names), bool), refusal=str(error))
        finished.append(index)
        return trial

    # One image at a time already fills the cores, and much of the memory.
    one_by_one = any(specimen.volume for specimen in specimens)
    positions = range(len(specimens))
    return list(map(run, positions)) if one_by_one else in_threads(run, positions)


def check_scores_path(path: Path) -> None:
    """Refuse a file that holds anything but earlier scores, such as a table of true names."""
    check_table_path(path, _SCORE_COLUMNS, "scores")


def check_table_path(path: Path, columns: Sequence[str], content: str) -> None:
    """Refuse a file that is not empty, and not a table with these columns."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(1000).strip()
        if header not in ("", ",".join(columns)):
            raise InputError(f"{path} exists and is not a table of {content}. Choose another name.")


def write_scores(trials: Sequence[Trial], path: Path) -> None:
    """Write the trials as CSV, with one row for each specimen."""
    rows = [
        (t.title, t.accuracy, t.right.sum(), len(t.right), t.detection_f1, t.refusal)
        for t in trials
    ]
    io.write_csv(pd.DataFrame(rows, columns=_SCORE_COLUMNS), path)


def _from_centres(
    specimen: NamedSpecimen, atlas: Atlas, settings: Settings, on_progress: Listener
) -> Trial:
    # Seeded by the specimen, so that its score does not depend on what else is scored.
    rng = np.random.default_rng(np.abs(specimen.nuclei.centres).sum().view(np.uint64))
    truth = evaluation.shuffled_and_turned(specimen.nuclei, rng)
    given = np.full(len(truth), "", object)
    unnamed = Specimen(nuclei=truth.replace(names=given.copy()))
    settings = settings.model_copy(update={"reading": ReadingSettings()})  # centres are physical
    for result in pipeline.annotate(unnamed, atlas, settings, on_progress=on_progress):
        given[np.searchsorted(truth.ids, result.nuclei.ids)] = result.nuclei.names
    named = truth.names != ""
    right = evaluation.same_names(given, truth.names)
    return Trial(specimen.title, truth.names[named], right[named], given[named])


def _from_results(specimen: NamedSpecimen, results: list[Annotation]) -> Trial:
    truth = specimen.nuclei.replace(voxel_size=results[0].nuclei.voxel_size)
    # Of several animals, the table is of the one whose nuclei lie on its centres.
    f1 = [evaluation.detection_f1(result.nuclei, truth) for result in results]
    right = evaluation.named_right(results[np.argmax(f1)].nuclei, truth)
    named = truth.names != ""
    return Trial(specimen.title, truth.names[named], right[named], detection_f1=max(f1))
