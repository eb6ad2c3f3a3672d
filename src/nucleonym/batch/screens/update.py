"""Carrying out what `decide` says for one scene."""

from pathlib import Path

from nucleonym import io, pipeline, review
from nucleonym.batch.results.automatic import AutomaticResult
from nucleonym.batch.results.checksums import stamp
from nucleonym.batch.results.files import is_there, staged_names, staging
from nucleonym.batch.results.record import Record
from nucleonym.batch.results.worms import tables_among
from nucleonym.batch.screens.channels import channel_evidence, in_chosen_colours, with_chosen_stain
from nucleonym.batch.screens.decision import decide
from nucleonym.batch.screens.inputs import RESULT_FILE, Scene, is_project
from nucleonym.batch.screens.jobs import Job, Outcome
from nucleonym.batch.screens.reopening import Reading, open_worms
from nucleonym.batch.screens.worm_files import stage_worm
from nucleonym.errors import InputError, OutputError, describe_failure
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.review.files.baseline import shared_atlas
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen, time_text


def attempt(job: Job, on_progress: Listener = ignore) -> list[Outcome]:
    """Do the job. Any error becomes its outcome."""
    on_progress(Progress("Reading", 0.0))
    try:
        if not Scene(job.files).has_valid_path:
            raise InputError("Its path is not valid UTF-8. Rename it.")
        with job.locked(lambda: on_progress(Progress("Waiting for another run", 0.0))):
            outcomes = job.skip_if_done()
            while outcomes is None:
                outcomes = _update(job, on_progress)
        if job.settings and not is_there(job.input) and not job.projects:
            gone = f"{job.input}: There is no such file. Its results are kept."
            return [Outcome("failed", job.record().failed_with(gone))]
        return outcomes
    except Exception as error:
        message = _in_scene(describe_failure(error, job.input), job)
        return job.fail(message, keep_worms=isinstance(error, OutputError))


def _update(job: Job, on_progress: Listener) -> list[Outcome] | None:
    """Name the scene if need be, and refresh it. Returns None if it was corrected meanwhile."""
    record = job.record()
    is_new = decide(state := job.state(record)) == "name"
    named_time = (record.recipe or record).settings.reading.time
    try:
        reading = _read(job, record, record.settings.reading.time if is_new else named_time)
    except InputError as error:
        if is_new and not (state.is_corrected or job.projects):
            raise
        reading, is_new = Reading(problem=error), False
    automatic = AutomaticResult.load(record, job.folder)
    if is_new:
        assert reading.specimen is not None
        assert reading.checksum is not None
        record.channel_choice = record.asked_recipe(reading.checksum.content).channel_choice
        reading = reading._replace(
            specimen=with_chosen_stain(reading.specimen, record.channel_choice)
        )
        automatic = _name(job, record, reading, automatic, portion(on_progress, 0.05, 0.85))

    edited = job.edited_files(record)
    sources = job.sources(record, edited)
    worms = open_worms(job, record, reading, automatic, edited, is_new=is_new)
    if not worms and not record.refusal:
        raise reading.problem or InputError("Its results are gone. Name it again.")
    if not is_new and named_time is not None and named_time != record.settings.reading.time:
        for worm in worms:
            worm.review.notes.append(
                f"It was corrected at time point {time_text(named_time)}, and stays at that. Name "
                "another time point into another folder."
            )
    # A worm whose files were deleted stays out until its input is given again.
    dropped = {
        worm
        for table, worm in tables_among(record.written).items()
        if record.current and not (job.settings or worm in edited or (job.folder / table).exists())
    }
    with staging(job.folder, job.key) as staged:
        writing, kept = portion(on_progress, 0.85, 1), (w for w in worms if w.name not in dropped)
        results = [stage_worm(worm, record, job.folder, staged, writing) for worm in kept]
        # The user may have saved files under these names since the run was planned.
        job.worms.update(worm.name for worm in worms)
        if job.sources(record, job.edited_files(record)) != sources:
            return None
        is_own_input = all(worm.review.specimen for worm in worms)
        record.publish(
            staged,
            job.folder,
            job.record_path,
            _obsolete(record, {worm.name for worm in worms}, staged, job.folder),
            original=reading.checksum if is_own_input else record.original,
            last_read=reading.checksum,
            sources=sources,
            worms=list(filter(None, results)),
            left_out=worms[-1].review.annotation.left_out if worms else (),
            failure="",
            is_outdated=False,
        )
    return [
        Outcome(row.status if row.status != "automatic" else "named" if is_new else "updated", row)
        for row in job.record().rows(job.folder)
    ]


def _read(job: Job, record: Record, time: float | None) -> Reading:
    for path in job.files.paths[1:]:
        with io.reading(path):  # A part that is missing is told by its own name.
            pass
    with io.reading(job.input):
        if is_project(job.input):
            review.load_project(job.input, image=False)
            raise InputError("It does not say which file it was made from.")
        before = stamp(job.files)
        reading = record.settings.reading.model_copy(update={"scene": record.scene, "time": time})
        # The input is read first, since reading refuses a huge file at once.
        specimen = pipeline.load(job.files, reading)
        checksum = record.checksum_of(job.files)
        if checksum is None or checksum.stamp != before:
            raise InputError("It changed while it was being read. Run again once it is whole.")
    return Reading(specimen, checksum)


def _name(
    job: Job, record: Record, reading: Reading, earlier: AutomaticResult, on_progress: Listener
) -> AutomaticResult:
    """Replace the automatic result, and store its recipe in the record."""
    assert reading.specimen is not None
    assert reading.checksum is not None
    atlas, settings = shared_atlas(str(record.atlas), job.folder), record.settings.for_naming()

    def name(specimen: Specimen, used: Settings) -> pipeline.SceneResult:
        return pipeline.annotate_scene(
            specimen, atlas, used, earlier=earlier.known, on_progress=on_progress
        )

    scene = in_chosen_colours(name, reading.specimen, settings, record.channel_choice)
    if scene.refusal and not scene.results and earlier.results:
        raise scene.refusal
    former, data = record.result_file, reading.checksum.content
    record.mirrored = record.mirrored if record.recipe and record.recipe.data == data else None
    record.recipe = record.asked_recipe(data)
    if record.channel_choice.colours is None:
        record.channel_evidence = channel_evidence(reading.specimen, scene, atlas, settings)
    record.original, record.priors, record.refusal = reading.checksum, {}, ""
    if scene.refusal:
        where = f" Its nuclei are in {job.name}{review.NAMES_SUFFIX}, without names."
        record.refusal = _in_scene(describe_failure(scene.refusal, job.input), job)
        record.refusal += where if scene.results else ""
    automatic = AutomaticResult(scene.results, scene.known)
    automatic.save(record, job.folder)
    record.save(job.record_path)
    if former != record.result_file:
        (job.folder / former).unlink(missing_ok=True)
    return automatic


def _in_scene(message: str, job: Job) -> str:
    return message if job.scene is None else f"Scene {job.scene}: {message}"


def _obsolete(record: Record, worms: set[str], staged: Path, folder: Path) -> list[str]:
    """Return the unedited exports of worms that are gone, and masks that a worm no longer has."""
    fresh, obsolete = set(staged_names(staged)), []
    for name in sorted(record.written.keys() - fresh):
        if match := RESULT_FILE.fullmatch(name):
            worm = match["worm"]
            has_no_masks = (
                name == worm + review.LABELS_SUFFIX and worm + review.NAMES_SUFFIX in fresh
            )
            if (worm not in worms or has_no_masks) and not record.is_users(folder, name):
                obsolete.append(name)
    return obsolete
