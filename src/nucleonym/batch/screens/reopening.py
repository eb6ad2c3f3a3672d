"""Opening a scene's worms: the user's work, and the other animals of the automatic result."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from nucleonym import io, naming, pipeline, review
from nucleonym.animal_numbers import KnownAnimal, recognise
from nucleonym.atlas import identity
from nucleonym.batch.results.automatic import AutomaticResult
from nucleonym.batch.results.checksums import InputChecksum, same_content
from nucleonym.batch.results.files import is_there
from nucleonym.batch.results.record import Record
from nucleonym.batch.screens.jobs import Job
from nucleonym.errors import InputError, describe_failure
from nucleonym.review import NAMES_SUFFIX, PROJECT_SUFFIX, Review
from nucleonym.review.files.baseline import shared_atlas
from nucleonym.specimen import Specimen, animal_name


class Reading(NamedTuple):
    """A scene's input as it is now, or the `problem` with reading it."""

    specimen: Specimen | None = None
    checksum: InputChecksum | None = None
    problem: InputError | None = None


@dataclass
class OpenWorm:
    """A worm to be exported. Its review has the specimen only if it was made on that."""

    name: str
    review: Review
    work: list[Path]
    """The user's files that hold its corrections, the one that counts first."""
    is_elsewhere: bool = False
    """Whether the first of `work` is a project saved elsewhere than under the worm's own name."""


def open_worms(
    job: Job,
    record: Record,
    reading: Reading,
    automatic: AutomaticResult,
    edited: dict[str, list[Path]],
    *,
    is_new: bool,
) -> list[OpenWorm]:
    """Open every worm of a scene. `is_new` says that `reading` has only just been named."""
    worms = [
        OpenWorm(name, review.open_results(job.folder / (name + NAMES_SUFFIX), image=False), files)
        for name, files in edited.items()
    ]
    for worm in worms:
        _attach(worm.review, record, reading)
    notes = list(_add_other_projects(worms, job, record, reading))

    # An animal that no atlas fitted is only there to be worked on.
    results = [result for result in automatic.results if result.fitted or not worms]
    corrected = [KnownAnimal.of(worm.review.annotation) for worm in worms]
    pairs = recognise(corrected, list(map(KnownAnimal.of, results)))
    numbers = [
        (results[pairs[index]] if index in pairs else worm.review).source.animal
        for index, worm in enumerate(worms)
    ]
    for result in (each for index, each in enumerate(results) if index not in pairs.values()):
        numbers.append(result.source.animal)
        worms.append(OpenWorm("", Review(result, reading.specimen if is_new else None), []))
    _give_names(worms, numbers, automatic, job.name)

    for worm in worms:
        if not (worm.work or is_new):
            if prior := record.priors.get(worm.name):
                worm.review = Review(naming.with_mirrored_prior(worm.review.annotation, prior))
            _attach(worm.review, record, reading)
        if corrected:
            worm.review.notes += _keep_as_corrected(worm, record, job.folder)
        worm.review.notes += notes + list(_describe(worm, reading, job))
    return sorted(worms, key=lambda worm: io.natural_order(worm.name))


def _attach(opened: Review, record: Record, reading: Reading) -> None:
    """Give a review the input, if it was made on that."""
    if reading.specimen is None:
        return
    # A result without a fingerprint is of whichever file the scene was named in.
    is_replaced = record.original and not same_content(record.original, reading.checksum)
    if is_replaced and not opened.source.fingerprint:
        alone = (record.checksum_of(io.FileSet(p.path)) for p in reading.specimen.source.parts)
        is_replaced = not any(same_content(record.original, each) for each in alone)
    if opened.source.fingerprint or (reading.specimen.channels and not is_replaced):
        review.attach_if_own(opened, reading.specimen)
    elif not is_replaced:
        opened.specimen = reading.specimen


def _add_other_projects(
    worms: list[OpenWorm], job: Job, record: Record, reading: Reading
) -> Iterator[str]:
    """Add a worm for each animal whose project lies elsewhere, and yield notes on the projects."""
    followed = {worm.project: job.folder / worm.names_file for worm in record.worms}
    for path in job.other_projects(record):
        is_namesake = path.stem in (job.files.name, io.input_stem(job.input))
        try:
            # While a project is out of reach, its last export stands in for it.
            source = path if is_there(path) else followed.get(path, path)
            opened = review.open_results(source, image=False)
        except InputError as error:
            if path in followed:
                raise
            yield from [f"A project was not used. {describe_failure(error, path)}"] * is_namesake
            continue
        is_linked = job.input == path or opened.source.path in job.files.paths
        _attach(opened, record, reading)
        if path not in followed and not (opened.specimen if reading.specimen else is_linked):
            yield from [f"{path} was made on other data."] * (is_linked or is_namesake)
        elif any(worm.review.source.time != opened.source.time for worm in worms):
            yield f"{path} is of another time point, and was not used."
        elif same := [
            w for w in worms if pipeline.same_animal(w.review.annotation, opened.annotation)
        ]:
            same[0].work += filter(is_there, [path])
        elif opened.now.corrected or not record.recipe:
            state = "" if is_there(path) else f", which is gone. They are kept in {source.name}"
            opened.notes.append(f"It has the corrections of {path}{state}.")
            worms.append(OpenWorm("", opened, [path], is_elsewhere=True))


def _give_names(
    worms: list[OpenWorm], numbers: list[int | None], automatic: AutomaticResult, scene: str
) -> None:
    """Name each worm after its number, or after an unused one if a user's file has that name."""
    used = [number or 1 for number in [*numbers, *(known.number for known in automatic.known)]]
    unused = (animal_name(scene, number) for number in count(max(used, default=1) + 1))
    for worm, number in zip(worms, numbers, strict=True):
        taken, name = {other.name for other in worms}, animal_name(scene, number)
        if not worm.name:
            worm.name = next(n for n in unused if n not in taken) if name in taken else name


def _keep_as_corrected(worm: OpenWorm, record: Record, folder: Path) -> list[str]:
    """Follow any renaming of the atlas's cells, and say what else of the run was not used."""
    unused, own = [], worm.review.annotation.atlas
    if record.atlas not in (None, identity.checksum(own)):
        asked = shared_atlas(str(record.atlas), folder)
        if names := identity.new_names(own, asked):
            worm.review.take_renamed_atlas(own.renamed(names))
        if not identity.differ_only_in_names(own, asked):
            unused.append(f'The atlas of this run, "{asked.info.title}" ({record.atlas}), was')
    if record.recipe and record.recipe.settings != record.settings.for_naming():
        unused.append("The settings of this run were")
    return [f"{what} not used, since corrections keep it as it was named." for what in unused]


def _describe(worm: OpenWorm, reading: Reading, job: Job) -> Iterator[str]:
    for other in worm.work[1:]:
        counts = worm.work[0]
        is_passed_over = counts.suffix == PROJECT_SUFFIX or other.parent != job.folder
        if is_passed_over and is_there(counts) and other.stat().st_mtime > counts.stat().st_mtime:
            yield f"{other} was changed later, and was not used: {counts.name} is what counts."
    if reading.problem:
        yield f"Its input was not read. {reading.problem}"
    elif worm.review.specimen is None:
        way = f"move {' and '.join(path.name for path in worm.work)} away and " * bool(worm.work)
        yield (
            f"Its input has changed: {job.input.name} does not hold the data that were named, and "
            f"was not used. To name it, {way}run the batch again."
        )
