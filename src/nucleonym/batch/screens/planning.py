"""Planning the jobs of a run, from its inputs and from the scenes of earlier runs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nucleonym import io
from nucleonym.atlas import Atlas
from nucleonym.batch.results.files import (
    is_there,
    locked,
    make_results_folder,
)
from nucleonym.batch.results.migration import upgrade
from nucleonym.batch.results.record import Record, read_records, record_path
from nucleonym.batch.results.worms import EDITABLE_SUFFIXES
from nucleonym.batch.screens.earlier_runs import locate, match_records
from nucleonym.batch.screens.inputs import RESULT_FILE, Scene, is_project, scenes_of
from nucleonym.batch.screens.jobs import Job
from nucleonym.batch.screens.joining import joined_inputs, with_earlier_runs
from nucleonym.batch.screens.projects import projects_by_scene, scenes_of_projects
from nucleonym.batch.screens.time_points import Stills, without_recordings
from nucleonym.batch.screens.worm_names import choose_names
from nucleonym.batch.settings import ScreenSettings
from nucleonym.io.joining.file_set import stored_parts
from nucleonym.progress import Listener, Progress
from nucleonym.review.files.baseline import share_atlas

LOOKING = Progress("Looking for worms", 0.0)


def plan(
    inputs: list[Path],
    folder: Path,
    settings: ScreenSettings,
    atlas: Atlas,
    on_progress: Listener,
    on_note: Callable[[str], object],
    on_refusal: Callable[[io.FileSet, str], object],
) -> list[Job]:
    """Return a job for each scene of the inputs, under a name that no other run can then take."""
    make_results_folder(folder, inputs)
    upgrade(folder, lambda: on_progress(LOOKING))
    scenes, given, named = [], list(filter(is_project, inputs)), set(inputs)
    sets = joined_inputs([path for path in inputs if not is_project(path)], settings, on_note)
    stills, reading = Stills(sets, set()), settings.reading
    if not reading.separate:
        stills = without_recordings(sets, reading.time, folder, on_refusal)
    for files in stills.inputs:
        on_progress(LOOKING)
        is_given = not named.isdisjoint(files.paths)  # or else it is a scene of a set
        scenes += scenes_of(
            files, reading.scene if is_given else None, timed=reading.time is not None
        )
    scenes += scenes_of_projects(given, scenes, folder)
    with locked(folder, "names", lambda: on_progress(LOOKING)):
        scenes = with_earlier_runs(scenes, folder, on_note, lambda: on_progress(LOOKING))
        names = _reserve_names(scenes, folder)

    # Workers read a copy of the atlas, so that saving over it cannot change a run midway.
    checksum = share_atlas(atlas, folder)
    every_scene = settings.reading.model_copy(update={"scene": None, "separate": False})
    # The files of each job say how they are joined, so asking another way names nothing anew.
    settings = settings.model_copy(update={"reading": every_scene, "join": ""})
    jobs = _jobs([(scene, names[scene]) for scene in scenes], given, folder, settings, checksum)
    whole = settings.model_copy(update={"reading": every_scene.model_copy(update={"time": None})})
    return [replace(job, settings=whole) if job.files in stills.volumes else job for job in jobs]


def plan_others(folder: Path, planned: list[Job], on_progress: Listener) -> list[Job]:
    """Return a job for each other scene of the folder, in case it was corrected since its run."""
    upgrade(folder, lambda: on_progress(LOOKING))
    records = read_records(folder, but={job.name for job in planned})
    return _jobs([(Scene(locate(r, folder), r.scene), r.name) for r in records], [], folder)


def _jobs(
    scenes: list[tuple[Scene, str]],
    given_projects: list[Path],
    folder: Path,
    settings: ScreenSettings | None = None,
    atlas: str | None = None,
) -> list[Job]:
    projects = projects_by_scene([scene for scene, _ in scenes], given_projects, folder)
    worms = _worms_with_files(folder)
    return [
        Job(s.files, s.number, folder, name, settings, atlas, worms[name], (*projects[s],))
        for s, name in scenes
    ]


def _worms_with_files(folder: Path) -> dict[str, set[str]]:
    """Return the worms that have a table, masks or a project here, by the name of their scene."""
    worms = defaultdict(set)
    for path in folder.iterdir():
        match = RESULT_FILE.fullmatch(path.name)
        if match and path.name.removeprefix(match["worm"]) in EDITABLE_SUFFIXES:
            worms[match["specimen"]].add(match["worm"])
    return worms


def _reserve_names(scenes: list[Scene], folder: Path) -> dict[Scene, str]:
    records, worms = read_records(folder), _worms_with_files(folder)
    matched = match_records(scenes, [r for r in records if not r.is_absorbed], folder)
    unmatched = [scene for scene in scenes if scene not in matched and not scene.files.parts]
    matched |= match_records(unmatched, [r for r in records if r.is_absorbed], folder)
    # What only ever failed is named afresh: a file that was cut short may now have scenes.
    retried = {r.name for r in matched.values() if r.failure and not worms[r.name]}
    known = {scene: r.name for scene, r in matched.items() if r.name not in retried}
    taken = {r.name for r in records if worms[r.name] or is_there(r.input)} - retried
    names = choose_names(scenes, known, taken | set(known.values()), folder)
    for name in retried:
        record_path(folder, name).unlink(missing_ok=True)
    for scene in (scene for scene in scenes if scene not in known and scene.has_valid_path):
        new = Record(name=names[scene], input=scene.path, scene=scene.number, folder=folder)
        new.parts = stored_parts(scene.files.parts)
        new.save(record_path(folder, new.name))
    return names
