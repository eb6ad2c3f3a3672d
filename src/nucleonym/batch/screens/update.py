"""Bringing the results of one specimen up to date."""

from itertools import count
from pathlib import Path

from nucleonym import io, pipeline, review
from nucleonym.batch.results.checksums import InputChecksum, stamp
from nucleonym.batch.results.files import is_there, staged_names, staging
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.results.worms import WormResult
from nucleonym.batch.screens.inputs import RESULT_FILE, is_project
from nucleonym.batch.screens.jobs import Job, Outcome
from nucleonym.batch.screens.projects import import_projects
from nucleonym.batch.screens.reopening import reopen_worms
from nucleonym.batch.screens.worm_files import WormToWrite, stage_worm
from nucleonym.batch.screens.worm_names import animal_name
from nucleonym.errors import InputError, OutputError, PoorFitError, describe_failure
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.specimen import Specimen


def attempt(job: Job, on_progress: Listener = ignore) -> list[Outcome]:
    """Do the job. Any error becomes its outcome."""
    on_progress(Progress("Reading", 0.0))
    try:
        if str(job.input) != str(job.input).encode(errors="ignore").decode():
            raise InputError("Its path is not valid UTF-8. Rename it.")
        with job.locked(lambda: on_progress(Progress("Waiting for another run", 0.0))):
            outcomes = job.skip_if_done()
            while not outcomes:
                outcomes = _update(job, on_progress)
        if job.requested and not is_there(job.input):
            raise InputError(f"There is no such file in {job.input.parent}.")
        return outcomes
    except Exception as error:
        message = describe_failure(error, job.input)
        if job.scene is not None:
            message = f"Scene {job.scene}: {message}"
        return job.fail(message, outdated=job.requested and not isinstance(error, OutputError))


def _update(job: Job, on_progress: Listener) -> list[Outcome]:
    """Returns nothing if a correction was saved meanwhile, so that it must be done again."""
    state, projects = job.state(), job.projects_checksum()
    specimen = checksum = unread = None
    try:
        specimen, checksum = _read(job, state)
    except InputError as error:
        unread = error
    notes = import_projects(job, state, specimen)
    corrections = state.find_corrections(job.folder)
    automatic = job.requested and not corrections and is_there(job.input)
    afresh = automatic and not job.would_repeat(state, checksum)
    worms = [] if afresh else reopen_worms(job, state, specimen, checksum, unread)
    if specimen is not None and (afresh or _lacks_animals(job, state, worms)):
        try:
            found = _name(job, specimen, portion(on_progress, 0.05, 0.85))
        except PoorFitError as refusal:
            if state.worms or not afresh or (specimen.masks is None and not specimen.channels):
                raise
            raise _keep_unnamed(job, state, specimen, checksum, refusal) from None
        worms = _with_other_animals(job, worms, found)
    if not worms:
        raise unread or InputError(" ".join(notes) or "Its results are gone. Name it again.")

    with staging(job.folder, job.key) as staged:
        results = []
        for worm in worms:
            worm.review.notes += notes
            results.append(stage_worm(worm, job, state, staged, portion(on_progress, 0.85, 1)))
        if state.find_corrections(job.folder) != corrections:
            return []
        own_input = all(worm.review.specimen for worm in worms)
        state.publish(
            staged,
            job.folder,
            job.state_path,
            _obsolete(state, results, staged, job.folder) if afresh else [],
            original=checksum if own_input else state.original,
            last_read=checksum,
            settings=job.settings,
            atlas=job.atlas,
            mirrored=job.mirrored if afresh else state.mirrored,
            automatic=automatic,
            corrections=corrections,
            projects=projects,
            worms=results,
            left_out=worms[-1].review.annotation.left_out,
        )
    rows = job.state().rows(job.folder)
    new = {worm.name for worm in worms if worm.is_new}
    return [
        Outcome("corrected", row)
        if row.status == "corrected"
        else Outcome("named" if row.name in new else "updated", row)
        for row in rows
    ]


def _lacks_animals(job: Job, state: SpecimenState, worms: list[WormToWrite]) -> bool:
    """Whether all that there is of a field are projects of some of its animals."""
    in_field = any(worm.review.source.animal and worm.review.specimen for worm in worms)
    return job.requested and in_field and all(worm.name in state.imported for worm in worms)


def _with_other_animals(
    job: Job, known: list[WormToWrite], found: list[WormToWrite]
) -> list[WormToWrite]:
    """A project may have been made with other settings, under which its number was another's."""
    worms, taken = list(known), {worm.name for worm in (*known, *found)}
    free = (name for n in count(1) if (name := animal_name(job.name, n)) not in taken)
    for new in found:
        if not any(pipeline.same_animal(w.review.annotation, new.review.annotation) for w in known):
            is_taken = any(worm.name == new.name for worm in known)
            worms.append(new._replace(name=next(free)) if is_taken else new)
    return worms


def _read(job: Job, state: SpecimenState) -> tuple[Specimen, InputChecksum]:
    with io.reading(job.input):
        if is_project(job.input):
            review.load_project(job.input, image=False)
            raise InputError("It does not say which file it was made from.")
        before = stamp(job.input)
        reading = job.settings.reading.model_copy(update={"scene": state.scene})
        specimen = pipeline.load(job.input, reading)  # First, since it refuses a huge file at once.
        checksum = state.checksum_of(job.input)
        if checksum is None or checksum.stamp != before:
            raise InputError("It changed while it was being read. Run again once it is whole.")
    return specimen, checksum


def _name(job: Job, specimen: Specimen, on_progress: Listener) -> list[WormToWrite]:
    found = pipeline.annotate(
        specimen, job.load_atlas(), job.naming_settings(), on_progress=on_progress
    )
    return [
        WormToWrite(
            animal_name(job.name, annotation.source.animal),
            review.Review(annotation, specimen),
            annotation.source.fingerprint,
            is_new=True,
        )
        for annotation in found
    ]


def _keep_unnamed(
    job: Job,
    state: SpecimenState,
    specimen: Specimen,
    checksum: InputChecksum | None,
    refusal: PoorFitError,
) -> PoorFitError:
    """Write the masks of a refused specimen, to be named by hand. It stays a failure."""
    try:
        unnamed = review.Review(
            pipeline.segment(specimen, job.load_atlas(), job.naming_settings()), specimen
        )
    except InputError:
        return refusal
    table = job.name + review.NAMES_SUFFIX
    with staging(job.folder, job.key) as staged:
        review.export(unnamed, staged / table, home=job.folder)
        if state.find_corrections(job.folder):
            return refusal
        about = {"original": checksum, "settings": job.settings, "failure": str(refusal)}
        state.publish(staged, job.folder, job.state_path, (), **about)
    return PoorFitError(f"{refusal} Its nuclei are in {table}, without names.")


def _obsolete(
    state: SpecimenState, results: list[WormResult], staged: Path, folder: Path
) -> list[str]:
    """Unedited files of worms that are no longer found, and masks that a worm no longer has."""
    names, obsolete = {result.name for result in results}, []
    for name in sorted(state.written.keys() - set(staged_names(staged))):
        match = RESULT_FILE.fullmatch(name)
        gone = match and (match["worm"] not in names or name.endswith(review.LABELS_SUFFIX))
        if gone and not state.is_users(folder, name):
            obsolete.append(name)
    return obsolete
