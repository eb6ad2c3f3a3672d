"""Naming specimens whose true names are known, with an atlas that has not seen them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nucleonym import io, naming
from nucleonym.atlas import Atlas
from nucleonym.batch import evaluation
from nucleonym.batch.named_specimens import NamedSpecimen
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError, PoorFitError
from nucleonym.nuclei import Nuclei, as_voxel_size
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.settings import Method, ReadingSettings

_SCORE_COLUMNS = ["specimen", "accuracy", "right", "named", "detection_f1", "refusal"]


@dataclass(frozen=True, eq=False)
class Trial:
    """How the n named nuclei of one specimen fared."""

    title: str
    true_names: np.ndarray
    right: np.ndarray
    """(n,) whether each got its true name."""
    given_names: np.ndarray | None = None
    """(n,) what each was called, if the input was centres."""
    detection_f1: float | None = None
    """If the input was an image or masks."""
    refusal: str = ""
    """Why nothing was named, which counts as all wrong."""

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


@dataclass(frozen=True)
class NameRecord:
    """How one name fared over several trials."""

    name: str
    right: int
    seen: int
    confused_with: str
    """The wrong name that its nucleus got most often, or ""."""


def run_trial(
    specimen: NamedSpecimen,
    atlas: Atlas,
    method: Method = "auto",
    reading: ReadingSettings | None = None,
    *,
    on_progress: Listener = ignore,
) -> Trial:
    """Name the specimen's image or masks, or else its centres, shuffled and turned."""
    try:
        if specimen.volume is None:
            return _from_centres(specimen, atlas, method, on_progress)
        return _from_volume(specimen, atlas, method, reading or ReadingSettings(), on_progress)
    except PoorFitError as error:
        names = specimen.nuclei.names[specimen.nuclei.names != ""]
        return Trial(specimen.title, names, np.zeros(len(names), bool), refusal=str(error))


def run_trials(
    specimens: Sequence[NamedSpecimen],
    atlas: Atlas | Callable[[int], Atlas],
    method: Method = "auto",
    reading: ReadingSettings | None = None,
    *,
    on_progress: Listener = ignore,
) -> list[Trial]:
    """Name each specimen with `atlas`, or with what that returns for the specimen's position."""
    finished: list[int] = []

    def report(_: Progress | None = None) -> None:
        done, total = len(finished), len(specimens)
        on_progress(Progress(f"Naming specimen {done + 1} of {total}", done / total))

    def run(index: int) -> Trial:
        report()
        unseen = atlas(index) if callable(atlas) else atlas
        trial = run_trial(specimens[index], unseen, method, reading, on_progress=report)
        finished.append(index)
        return trial

    # One image at a time already fills the cores, and much of the memory.
    one_by_one = any(specimen.volume for specimen in specimens)
    positions = range(len(specimens))
    return list(map(run, positions)) if one_by_one else in_threads(run, positions)


def least_reliable(trials: Sequence[Trial], count: int = 10) -> list[NameRecord]:
    """The names that most surely go wrong, worst first, in the specimens that were named."""
    spelling: dict[str, str] = {}
    seen: Counter[str] = Counter()
    wrong: defaultdict[str, list[str]] = defaultdict(list)
    for trial in (trial for trial in trials if not trial.refusal):
        for row, name in enumerate(trial.true_names):
            name = spelling.setdefault(name.casefold(), name)
            seen[name] += 1
            if not trial.right[row]:
                wrong[name].append("" if trial.given_names is None else trial.given_names[row])
    # The 2 keeps a name that was seen once from topping the list.
    worst = sorted(wrong, key=lambda name: (-len(wrong[name]) / (seen[name] + 2), name))[:count]
    return [
        NameRecord(name, seen[name] - len(wrong[name]), seen[name], _commonest(wrong[name]))
        for name in worst
    ]


def describe_accuracy(trials: Sequence[Trial]) -> str:
    """The paper's three figures: mean, median and standard deviation over specimens."""
    shares = np.array([trial.accuracy for trial in trials])
    if len(shares) == 1:
        return f"{shares[0]:.1%} named right"
    return (
        f"{shares.mean():.1%} named right (mean of {len(shares)} specimens; "
        f"median {np.median(shares):.1%}, sd {shares.std(ddof=1):.1%})"
    )


def check_scores_path(path: Path) -> None:
    """Refuse a file that holds anything but earlier scores, such as a table of true names."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(1000).strip()
        if header not in ("", ",".join(_SCORE_COLUMNS)):
            raise InputError(f"{path} exists and is not a table of scores. Choose another name.")


def write_scores(trials: Sequence[Trial], path: Path) -> None:
    """One CSV row per specimen."""
    rows = [
        (t.title, t.accuracy, t.right.sum(), len(t.right), t.detection_f1, t.refusal)
        for t in trials
    ]
    io.write_csv(pd.DataFrame(rows, columns=_SCORE_COLUMNS), path)


def _commonest(names: list[str]) -> str:
    return max(filter(None, names), key=names.count, default="")


def _from_centres(
    specimen: NamedSpecimen, atlas: Atlas, method: Method, on_progress: Listener
) -> Trial:
    # Seeded by the specimen, so that its score does not depend on what else is scored.
    rng = np.random.default_rng(np.abs(specimen.nuclei.centres).sum().view(np.uint64))
    truth = evaluation.shuffled_and_turned(specimen.nuclei, rng)
    unnamed = truth.replace(names=np.full(len(truth), "", object))
    given = naming.annotate_points(unnamed, atlas, method, on_progress=on_progress).nuclei.names
    named = truth.names != ""
    right = evaluation.same_names(given, truth.names)
    return Trial(specimen.title, truth.names[named], right[named], given[named])


def _from_volume(
    specimen: NamedSpecimen,
    atlas: Atlas,
    method: Method,
    reading: ReadingSettings,
    on_progress: Listener,
) -> Trial:
    assert specimen.volume is not None
    read = io.read_specimen(specimen.volume, **reading.model_dump())
    annotate = naming.annotate_labels if reading.labels else naming.annotate_image
    volume = read.masks if reading.labels else read.image
    assert volume is not None
    found: Nuclei = annotate(volume, read.voxel_size, atlas, method, on_progress=on_progress).nuclei
    truth = specimen.nuclei.replace(voxel_size=as_voxel_size(read.voxel_size))
    named = truth.names != ""
    right = evaluation.named_right(found, truth)
    f1 = evaluation.detection_f1(found, truth)
    return Trial(specimen.title, truth.names[named], right[named], detection_f1=f1)
