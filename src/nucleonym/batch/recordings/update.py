"""Tracking one recording if need be, and making its exports again."""

from pathlib import Path

from nucleonym import recordings
from nucleonym.batch.recordings.jobs import (
    RecordingJob,
    RecordingOutcome,
    RecordingRecord,
    Status,
    input_checksum,
    record_path,
)
from nucleonym.batch.results.checksums import InputChecksum, stamp
from nucleonym.batch.results.files import STATE, staged_names, staging
from nucleonym.errors import InputError, describe_failure
from nucleonym.files import file_digest
from nucleonym.progress import Listener, Progress, ignore, portion
from nucleonym.recordings.files.exporting import EXPORTERS
from nucleonym.recordings.files.members import to_members
from nucleonym.review.files.baseline import shared_atlas
from nucleonym.review.files.project import write_members

_ON_REQUEST = ("nwb",)


def attempt(job: RecordingJob, on_progress: Listener = ignore) -> list[RecordingOutcome]:
    """Do the job. Any error becomes its outcome."""
    on_progress(Progress("Reading", 0.0))
    try:
        with job.locked(lambda: on_progress(Progress("Waiting for another run", 0.0))):
            outcome = None
            while outcome is None:
                outcome = job.skip_if_done() or _update(job, on_progress)
        return [outcome]
    except Exception as error:
        return job.fail(describe_failure(error, job.input))


def _update(job: RecordingJob, on_progress: Listener) -> RecordingOutcome | None:
    """Return the outcome, or None if the recording was corrected meanwhile."""
    record = job.record()
    data, before = input_checksum(job.given.contents, record.last_read), _digest(job.file)
    is_corrected = record.is_users(job.folder, job.file.name)
    is_current = data is not None and record.recipe == job.recipe(data)
    is_new = not is_corrected and not (is_current and job.file.exists())
    if is_new:
        recording = _track(job, data, portion(on_progress, 0, 0.95))
    else:
        recording = recordings.files.open_recording(job.file)
    on_progress(Progress("Writing", 0.95))
    with staging(job.folder, job.key) as staged:
        if is_new:
            write_members(to_members(recording, job.folder), staged / job.file.name)
        notes = (*recording.notes, *recording.names.notes)
        withheld = _stage_exports(job, record, recording, staged)
        if _digest(job.file) != before:
            return None
        fresh = {*staged_names(staged), job.file.name}
        stale = record.written.keys() - fresh
        obsolete = sorted(name for name in stale if not record.is_users(job.folder, name))
        fields: dict[str, object] = {
            "last_read": data,
            "message": _counts(recording),
            "notes": notes,
        }
        fields["withheld"] = tuple(withheld)
        fields["exported"] = job.exports(staged / job.file.name if is_new else job.file)
        if is_new:
            assert data is not None
            fields |= {"recipe": job.recipe(data), "fingerprint": recording.source.fingerprint}
        record.publish(staged, job.folder, record_path(job.folder, job.name), obsolete, **fields)
    status: Status = "tracked" if is_new else "corrected" if is_corrected else "updated"
    return job.outcome(status, job.record(), is_outdated=not (is_new or is_current))


def _track(
    job: RecordingJob, data: InputChecksum | None, on_progress: Listener
) -> "recordings.Recording":
    settings, scene = job.settings.for_tracking(), job.given.scene
    reading = settings.reading.model_copy(update={"scene": scene.number})
    recording = recordings.track(
        scene.files,
        job.reference,
        None if job.atlas is None else shared_atlas(job.atlas, job.folder),
        settings.model_copy(update={"reading": reading}),
        cache=job.folder / STATE / f"volumes-{job.key}",
        on_progress=on_progress,
    )
    if data is None or data.stamp != stamp(job.given.contents):
        raise InputError("It changed while it was being read. Run again once it is whole.")
    return recording


def _stage_exports(
    job: RecordingJob, record: RecordingRecord, recording: "recordings.Recording", staged: Path
) -> list[str]:
    """Write the exports, and return the names of those that a user's file is in the way of."""
    withheld = []
    for kind, exporter in EXPORTERS.items():
        name = job.name + exporter.suffix
        is_wanted = kind not in _ON_REQUEST or kind == job.settings.export
        if not is_wanted or (exporter.needs_activity and not recording.indicator):
            continue
        if record.is_users(job.folder, name):
            withheld.append(name)
        else:
            exporter.write(recording, staged / name, job.settings.subject)
    return withheld


def _counts(recording: "recordings.Recording") -> str:
    faults, rows = recording.tracks.faults, recording.followed - 1
    sure = recording.names.confidence[rows][recording.names.names[rows] != ""]
    named = f"{len(sure)} named, {sure.mean():.0%} of them expected right" if len(sure) else ""
    volumes = f"{faults.count(''):,} of {len(faults):,} volumes"
    return f"{len(rows)} tracks through {volumes}; {named or 'none named'}."


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.exists() else None
