"""Building or adapting an atlas from a lab's files, and cross-validating it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from nucleonym.atlas import Atlas, AtlasInfo, TrainingSet, build_atlas, check_specimens
from nucleonym.batch.atlases.description import given_names
from nucleonym.batch.atlases.settings import AtlasDescription, Check
from nucleonym.batch.atlases.specimens import NamedSpecimen, read_for_training
from nucleonym.batch.atlases.trials import Trial, run_trials
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion

_QUICK_TRIALS = 10
# Reading and training on many specimens leaves less of the ten seconds that building may take.
_MANY, _QUICK_TRIALS_OF_MANY = 50, 6


@dataclass(frozen=True, eq=False)
class BuiltAtlas:
    """An atlas, with all that went into it."""

    atlas: Atlas
    specimens: Sequence[NamedSpecimen]
    training: TrainingSet
    base: Atlas | None = None
    """The atlas that was adapted, if any."""
    inpaint_from: Nuclei | None = None

    @property
    def summary(self) -> str:
        """What was made from what, in a few words."""
        used, total = len(self.training.usable), len(self.specimens)
        count = f"{used} of {total}" if used < total else f"{used}"
        source = "adapted to" if self.base else "from"
        return f"{len(given_names(self.atlas))} names, {source} {count} specimen{'s' * (total > 1)}"


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """How an atlas did on specimens that it had not seen."""

    trials: Sequence[Trial] = ()
    fold_size: int = 1
    """How many specimens were left out at a time."""
    before: Sequence[Trial] = ()
    """The same specimens with the atlas as it was before adapting."""


def build_from_files(
    paths: Sequence[Path],
    output: Path,
    description: AtlasDescription | None = None,
    *,
    base: Atlas | None = None,
    inpaint_from: Path | None = None,
    voxel_size: ArrayLike | None = None,
    on_progress: Listener = ignore,
) -> BuiltAtlas:
    """Make the atlas and write it. Only another atlas is ever overwritten."""
    if output.is_file() and output.stat().st_size:
        try:
            Atlas.load(output)
        except InputError:
            raise InputError(f"{output} is not an atlas. Choose another name.") from None
    specimens = read_for_training(paths, voxel_size, on_progress=portion(on_progress, 0, 0.5))
    complete = read_for_training([inpaint_from], voxel_size)[0].nuclei if inpaint_from else None
    on_progress(Progress("Looking for wrong labels", 0.5))
    training = check_specimens([s.nuclei for s in specimens], base, [s.title for s in specimens])
    given = (description or AtlasDescription()).model_dump(exclude_none=True)
    info = (base.info if base else AtlasInfo()).model_copy(update={"title": output.stem} | given)
    atlas = build_atlas(training, base, info, complete, on_progress=portion(on_progress, 0.6, 1))
    output.parent.mkdir(parents=True, exist_ok=True)
    atlas.save(output)
    return BuiltAtlas(atlas, specimens, training, base, complete)


def cross_validate(
    built: BuiltAtlas, check: Check = "quick", *, on_progress: Listener = ignore
) -> CrossValidation:
    """Name usable specimens, shuffled and turned, each with an atlas made without it.

    The quick check takes up to ten, spread over the list, and leaves out about a tenth of all
    specimens at a time. Labels that look wrong are scored as they stand, and results that nobody
    corrected are not scored.
    """
    chosen, size = [i for i in built.training.usable if not built.specimens[i].uncorrected], 1
    if check == "none" or not chosen:
        return CrossValidation()
    if check == "quick" and len(chosen) > _QUICK_TRIALS:
        count = _QUICK_TRIALS_OF_MANY if len(chosen) > _MANY else _QUICK_TRIALS
        size = min(round(len(chosen) / 10), count)
        chosen = [chosen[i * len(chosen) // count] for i in range(count)]
    on_progress(Progress("Checking the atlas", 0.0))

    def without(fold: list[int]) -> Atlas:
        return build_atlas(built.training.without(fold), built.base, None, built.inpaint_from)

    folds = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    shared = in_threads(without, folds) if size > 1 else []

    def unseen(position: int) -> Atlas:
        return shared[position // size] if shared else without(folds[position])

    specimens, share = [built.specimens[index] for index in chosen], 0.5 if built.base else 1.0
    trials = run_trials(specimens, unseen, on_progress=portion(on_progress, 0, share))
    if built.base is None:
        return CrossValidation(trials, size)
    before = run_trials(specimens, built.base, on_progress=portion(on_progress, share, 1))
    return CrossValidation(trials, size, before)
