"""From the inputs of a run, and the specimens of earlier ones, to jobs."""

from contextlib import suppress
from pathlib import Path

from nucleonym.atlas import Atlas
from nucleonym.batch.results.files import REPORT, STATE, SUMMARY, is_there, locked
from nucleonym.batch.results.state import SpecimenState, read_states, state_path
from nucleonym.batch.screens.earlier_runs import locate, match_states
from nucleonym.batch.screens.inputs import Scene, is_project, scenes_of
from nucleonym.batch.screens.jobs import Job, atlas_copy_name
from nucleonym.batch.screens.projects import linked_scene, projects_by_scene
from nucleonym.batch.screens.worm_names import choose_names
from nucleonym.batch.settings import ScreenSettings
from nucleonym.errors import InputError
from nucleonym.progress import Listener, Progress

_LOOKING = Progress("Looking for worms", 0.0)


def plan(
    inputs: list[Path],
    folder: Path,
    settings: ScreenSettings,
    atlas: Atlas | None,
    on_progress: Listener,
) -> list[Job]:
    """One job for each scene of the inputs, under a name that no other run can then take."""
    _make_folder(folder, inputs)
    scenes = []
    for path in inputs:
        on_progress(_LOOKING)
        scenes += [] if is_project(path) else scenes_of(path, settings.reading.scene)
    given = list(filter(is_project, inputs))
    scenes += _scenes_of_projects(given, scenes, folder)
    projects = projects_by_scene(scenes, given, folder)

    atlas_name = ""
    if atlas is not None and atlas is not Atlas.builtin():
        # Workers read this copy, so that saving over the atlas cannot change a run midway.
        atlas_name = atlas_copy_name(atlas)
        if not (folder / STATE / atlas_name).exists():
            atlas.save(folder / STATE / atlas_name)
    every_scene = settings.reading.model_copy(update={"scene": None})
    settings = settings.model_copy(update={"reading": every_scene})
    with locked(folder, "names", lambda: on_progress(_LOOKING)):
        names = _reserve_names(scenes, folder)
    asked = set(inputs)
    return [
        Job(
            scene.path,
            scene.number,
            folder,
            names[scene],
            settings,
            atlas_name,
            requested=not is_project(scene.path) and (scene.path in asked or is_there(scene.path)),
            projects=tuple(projects[scene]),
        )
        for scene in scenes
    ]


def plan_updates(folder: Path, planned: list[Job], on_progress: Listener) -> list[Job]:
    """Jobs for the other specimens whose corrections or inputs have changed since their run."""
    names = {job.name for job in planned}
    states = [state for state in read_states(folder) if state.name not in names]
    scenes = [Scene(locate(state, folder), state.scene) for state in states]
    projects, jobs = projects_by_scene(scenes, [], folder), []
    for state, scene in zip(states, scenes, strict=True):
        on_progress(_LOOKING)
        about = scene.path, scene.number, folder, state.name, state.settings, state.atlas
        job = Job(*about, requested=False, projects=tuple(projects[scene]))
        if any(worm.can_be_opened(folder) for worm in state.known_worms()):
            done = False
            with suppress(OSError):  # Whatever cannot be read is reported when its turn comes.
                stays_failed = state.failure and not state.find_corrections(folder)
                done = bool(stays_failed) or (not state.warning and job.is_done(state))
            jobs += [] if done else [job]
    return jobs


def _make_folder(folder: Path, inputs: list[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the results need a folder.")
    for path in inputs:
        if path.parent == folder / SUMMARY or path == folder / REPORT:
            raise InputError(f"The summary could replace {path}. Choose another output folder.")
        if path == folder or path in folder.parents:
            raise InputError(f"{path} is one image. Choose another folder for its results.")
    (folder / STATE).mkdir(parents=True, exist_ok=True)


def _scenes_of_projects(projects: list[Path], scenes: list[Scene], folder: Path) -> list[Scene]:
    """A project stands for its input, or for itself if it names none."""
    known = {(scene.path, scene.number or 0) for scene in scenes}
    placed = {
        path for paths in projects_by_scene(scenes, projects, folder).values() for path in paths
    }
    more = []
    for project in projects:
        link = linked_scene(project) or Scene(project)
        if project not in placed and (link.path, link.number or 0) not in known:
            known.add((link.path, link.number or 0))
            more += [link] if link.number is None else scenes_of(link.path, link.number)
    return more


def _reserve_names(scenes: list[Scene], folder: Path) -> dict[Scene, str]:
    states = read_states(folder)
    matched = match_states(scenes, states, folder)
    # What only ever failed is named afresh: a file that was cut short may now have scenes.
    known = {
        s: state.name
        for s, state in matched.items()
        if _has_files(state, folder) or not state.failure
    }
    retried = {state.name for scene, state in matched.items() if scene not in known}
    taken = {
        state.name
        for state in states
        if state.name not in retried and (_has_files(state, folder) or is_there(state.input))
    }
    names = choose_names(scenes, known, taken | set(known.values()), folder)
    for name in retried:
        state_path(folder, name).unlink(missing_ok=True)
    for scene in (scene for scene in scenes if scene not in known):
        new = SpecimenState(name=names[scene], input=scene.path, scene=scene.number, folder=folder)
        with suppress(OSError, ValueError):  # The job will meet the same error, and report it.
            new.save(state_path(folder, new.name))
    return names


def _has_files(state: SpecimenState, folder: Path) -> bool:
    worms = state.known_worms()
    return any((folder / name).exists() for worm in worms for name in worm.editable_files)
