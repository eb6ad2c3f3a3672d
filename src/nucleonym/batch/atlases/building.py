"""Building or adapting an atlas from a lab's files, and cross-validating it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from nucleonym.atlas import Atlas, AtlasInfo, TrainingSet, check_specimens
from nucleonym.atlas.features import choose_features
from nucleonym.atlas.numbering import is_numbered
from nucleonym.atlas.specimens import collect_names
from nucleonym.atlas.training_set import FEWEST_NAMES
from nucleonym.batch.atlases.description import given_names
from nucleonym.batch.atlases.rebuilding import has_numbers, keep_if_names_are_lost, with_numbers_of
from nucleonym.batch.atlases.series import (
    BuiltFromSeries,
    read_series,
    series_among,
    try_unseen_series,
)
from nucleonym.batch.atlases.settings import AtlasDescription, Check, LearningSettings
from nucleonym.batch.atlases.specimens import NamedSpecimen, read_for_training
from nucleonym.batch.atlases.trials import Trial, run_trials
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError, PoorFitError
from nucleonym.files import PathLike, check_replaceable
from nucleonym.naming import build_atlas
from nucleonym.naming.discovery import Discovery, discover_cells, transferred_names
from nucleonym.naming.training import build_developing_atlas
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.settings import ReadingSettings

_COVERED = 0.95  # names per nucleus of a typical specimen, from which no cell needs a number
_WELL_NAMED = 0.25  # the least share of a typical specimen's nuclei that then has names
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
    discovery: Discovery | None = None
    """How the atlas's cells were discovered, if the names did not say.

    `training` then has only the specimens that took part.
    """
    name_transfer: str = ""
    """A sentence on the result of taking names from another atlas."""
    replaced: str = ""
    """A sentence on what became of the names of the atlas that was in the output file."""

    @property
    def summary(self) -> str:
        """What was made from what, in a few words."""
        used, total = len(self.training.usable), len(self.specimens)
        count = f"{used} of {total}" if used < total else f"{used}"
        source = "adapted to" if self.base else "from"
        names = given_names(self.atlas)
        numbered = sum(map(is_numbered, names))
        kinds = (len(names) - numbered, "name"), (numbered, "numbered cell")
        cells = " and ".join(f"{n} {kind}{'s' * (n > 1)}" for n, kind in kinds if n)
        return f"{cells}, {source} {count} specimen{'s' * (total > 1)}"


_Built = TypeVar("_Built", BuiltAtlas, BuiltFromSeries)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """How an atlas did on specimens that it had not seen."""

    trials: Sequence[Trial] = ()
    fold_size: int = 1
    """How many specimens were left out at a time."""
    before: Sequence[Trial] = ()
    """The same specimens with the atlas as it was before adapting."""


def learn_atlas(
    sources: Sequence[PathLike | Nuclei],
    output: PathLike | None = None,
    description: AtlasDescription | None = None,
    *,
    learning: LearningSettings | None = None,
    reading: ReadingSettings | None = None,
    base: Atlas | None = None,
    names_from: Atlas | None = None,
    inpaint_from: PathLike | None = None,
    on_progress: Listener = ignore,
) -> BuiltAtlas | BuiltFromSeries:
    """Learn an atlas from three or more specimens with any share of names, down to none.

    Cells that recur and have no name are numbered along the body. Tables of whole series, with a
    time column and traced names, give an atlas that changes with time.

    Args:
        sources: nuclei, or images, masks, tables, projects and folders of these.
        output: the file to write. Only another atlas is ever overwritten, and the new one
            keeps its numbers and names.
        description: the atlas's title, species, units and citation.
        learning: what to learn.
        reading: how to read the files.
        base: an atlas to adapt instead, to one or more named specimens.
        names_from: an atlas whose names go to the numbered cells that it has too.
        inpaint_from: a specimen whose unnamed nuclei hold their places, and get no numbers.
        on_progress: is called with a `Progress` at each step, and cancels by raising.

    Raises:
        InputError: the specimens cannot be used.
        PoorFitError: they have no arrangement of nuclei in common.
    """
    learning, path = learning or LearningSettings(), None if output is None else Path(output)
    earlier = None if path is None else _atlas_to_replace(path)
    if base and learning.features:
        raise InputError("An atlas that is adapted keeps the columns that it has learned.")
    given = (description or AtlasDescription()).model_dump(exclude_none=True)
    given = given if path is None else {"title": path.stem} | given
    info = (base.info if base else AtlasInfo()).model_copy(update=given)
    sources = [sources] if isinstance(sources, str | Path) else sources
    paths = [Path(source) for source in sources if not isinstance(source, Nuclei)]
    if tables := series_among(paths, reading := reading or ReadingSettings()):
        if base or names_from or inpaint_from or learning.features or len(paths) < len(sources):
            raise InputError("Series give a new atlas by themselves, of names and positions only.")
        series = read_series(tables, reading, learning.frame_minutes, portion(on_progress, 0, 0.2))
        frames, titles = [each.frames for each in series], [each.title for each in series]
        atlas = build_developing_atlas(
            frames, info, titles=titles, on_progress=portion(on_progress, 0.2, 1)
        )
        return _saved(BuiltFromSeries(atlas, series), path, earlier)
    specimens = _specimens(sources, paths, reading, portion(on_progress, 0, 0.2))
    complete = read_for_training([Path(inpaint_from)], reading)[0].nuclei if inpaint_from else None
    nuclei, titles = [s.nuclei for s in specimens], [s.title for s in specimens]
    choose_features(nuclei, learning.columns)  # a wrong column is refused before the work
    if numbered_by := base or earlier or names_from:
        nuclei = list(map(numbered_by.with_new_names, nuclei))
    discovery = None
    if not (base or complete or learning.named_only or _names_suffice(nuclei)):
        discovery = discover_cells(nuclei, titles, on_progress=portion(on_progress, 0.2, 0.9))
        nuclei = [discovery.specimens[index] for index in discovery.members]
        titles = [titles[index] for index in discovery.members]

    learned = 0.9 if discovery else 0.3
    on_progress(Progress("Looking for wrong labels", learned))
    training = check_specimens(nuclei, base, titles, learning.columns)
    training_progress = portion(on_progress, learned, 0.96)
    atlas = build_atlas(training, base, info, complete, on_progress=training_progress)
    if discovery:
        atlas = discovery.recorded_in(atlas)
    is_rebuilt = False
    if earlier and has_numbers(earlier):
        with suppress(PoorFitError):  # the earlier atlas is of something else, and its file is kept
            atlas = with_numbers_of(atlas, earlier, on_progress=portion(on_progress, 0.96, 0.98))
            is_rebuilt = True
    built = BuiltAtlas(atlas, specimens, training, base, complete, discovery)
    if names_from:
        built = _with_transferred_names(
            built, names_from, is_rebuilt, portion(on_progress, 0.98, 1)
        )
    return _saved(built, path, earlier)


def _saved(built: _Built, path: Path | None, earlier: Atlas | None) -> _Built:
    if path is not None:
        if earlier:
            built = replace(built, replaced=keep_if_names_are_lost(path, earlier, built.atlas))
        built.atlas.save(path)
    return built


def _atlas_to_replace(path: Path) -> Atlas | None:
    """Return the atlas in the output file, if there is one. Any other file there is refused."""
    found = []

    def objection(path: Path) -> str:
        try:
            found.append(Atlas.load(path))
        except InputError:
            return "is not an atlas" if path.stat().st_size else ""
        return ""

    check_replaceable([path], objection)
    path.parent.mkdir(parents=True, exist_ok=True)
    return found[0] if found else None


def _specimens(
    sources: Sequence[PathLike | Nuclei],
    paths: list[Path],
    reading: ReadingSettings,
    on_progress: Listener,
) -> list[NamedSpecimen]:
    """Return the specimens that are given as nuclei, and then those that are read from files."""
    given = (source for source in sources if isinstance(source, Nuclei))
    specimens = [NamedSpecimen(f"Specimen {n}", nuclei) for n, nuclei in enumerate(given, 1)]
    return specimens + read_for_training(paths, reading, on_progress=on_progress)


def _names_suffice(specimens: Sequence[Nuclei]) -> bool:
    """Return whether the given names align every specimen, and leave no cell unnamed."""
    counts = np.array([len(nuclei) for nuclei in specimens])
    named = np.array([np.count_nonzero(nuclei.names != "") for nuclei in specimens])
    if (named == counts).all():
        return bool(counts.any()) or not specimens
    return bool(
        named.min() >= FEWEST_NAMES
        and np.median(named / counts) >= _WELL_NAMED
        and len(collect_names(specimens)) >= _COVERED * np.median(counts)
    )


def _with_transferred_names(
    built: BuiltAtlas, name_source: Atlas, numbers_are_in_use: bool, on_progress: Listener
) -> BuiltAtlas:
    try:
        if has_numbers(name_source) and not numbers_are_in_use:
            atlas = with_numbers_of(built.atlas, name_source, on_progress=on_progress)
        else:
            names = transferred_names(built.atlas, name_source, on_progress=on_progress)
            atlas = built.atlas.renamed({old: n for old, n in names.items() if not is_numbered(n)})
            atlas = atlas if numbers_are_in_use else replace(atlas, former_names=None)
    except PoorFitError as error:
        return replace(built, name_transfer=str(error))
    own = {name for name in built.atlas.names if not is_numbered(name)}
    transferred = len((set(atlas.names) - own) & set(name_source.names))
    offered, title = len(given_names(name_source)), name_source.info.title
    outcome = f'{transferred} of the {offered} names of "{title}" were transferred.'
    return replace(built, atlas=atlas, name_transfer=outcome)


def cross_validate(
    built: BuiltAtlas | BuiltFromSeries, check: Check = "quick", *, on_progress: Listener = ignore
) -> CrossValidation:
    """Name usable specimens, shuffled and turned, each with an atlas made without it.

    The quick check takes up to ten, spread over the list, and leaves out about a tenth of all
    specimens at a time. Labels that look wrong are scored as they stand, and results that nobody
    corrected are not scored. An atlas whose cells were discovered is not scored either, since it
    has its consistency. Series are left out whole, and a few frames of each are named.
    """
    if isinstance(built, BuiltFromSeries):
        tried = [] if check == "none" else try_unseen_series(built, check == "quick", on_progress)
        return CrossValidation(tried)
    if built.discovery:
        return CrossValidation()
    chosen, size = [i for i in built.training.usable if not built.specimens[i].uncorrected], 1
    if check == "none" or not chosen:
        return CrossValidation()
    if check == "quick" and len(chosen) > _QUICK_TRIALS:
        count = _QUICK_TRIALS_OF_MANY if len(chosen) > _MANY else _QUICK_TRIALS
        size = min(round(len(chosen) / 10), count)
        chosen = [chosen[i * len(chosen) // count] for i in range(count)]
    on_progress(Progress("Checking the atlas", 0.0))

    def without(fold: list[int]) -> Atlas:
        rest, calibration = built.training.without(fold), built.atlas.calibration
        return build_atlas(rest, built.base, None, built.inpaint_from, calibration=calibration)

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
