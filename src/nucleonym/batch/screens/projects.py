"""Projects that were saved outside a batch: finding their specimens, and taking them in."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nucleonym import io, review
from nucleonym.batch.results.files import is_there
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.results.worms import WormResult
from nucleonym.batch.screens.inputs import Scene, has_state, is_project
from nucleonym.batch.screens.jobs import Job
from nucleonym.batch.screens.reopening import attach_if_own
from nucleonym.batch.screens.worm_names import animal_name
from nucleonym.errors import InputError, describe_failure
from nucleonym.files import file_digest
from nucleonym.io import folded
from nucleonym.specimen import Specimen


def linked_scene(project: Path) -> Scene | None:
    """The input that a project says it was made from; None if it says none or is unreadable."""
    with suppress(InputError, OSError):
        return _linked_scene(project, project.stat().st_mtime_ns)
    return None


@lru_cache(maxsize=4096)
def _linked_scene(project: Path, modified: int) -> Scene | None:
    source = review.load_project(project, image=False).source
    return None if source.path is None else Scene(io.absolute(source.path), source.scene)


def projects_by_scene(
    scenes: list[Scene], given: list[Path], folder: Path
) -> dict[Scene, list[Path]]:
    """For each scene the projects that may be of it: those given, and then the newest first.

    One whose link leads nowhere may be of any input beside it, and first of its namesake.
    """
    at, beside = defaultdict(list), defaultdict(list)
    for scene in scenes:
        at[folded(scene.path), scene.number or 0].append(scene)
        beside[scene.path.parent].append(scene)
    found: dict[Scene, list[Path]] = defaultdict(list)
    for project in dict.fromkeys([*given, *_projects_in({folder, *beside})]):
        if project.parent == folder and has_state(project):
            continue  # It is already a worm's own.
        link = linked_scene(project)
        owners = at[folded(link.path), link.number or 0] if link else []
        if not owners and not (link and is_there(link.path)):
            others = beside[project.parent]
            owners = [s for s in others if io.input_stem(s.path) == project.stem] or others
        for scene in owners:
            found[scene].append(project)
    return found


def _projects_in(folders: Iterable[Path]) -> list[Path]:
    modified = {}
    for folder in folders:
        with suppress(OSError):
            for path in filter(is_project, folder.iterdir()):
                if not path.name.startswith("."):
                    modified[path] = path.stat().st_mtime_ns
    return sorted(modified, key=lambda path: (-modified[path], path))


def import_projects(job: Job, state: SpecimenState, specimen: Specimen | None) -> list[str]:
    """Copy the first project of each animal into the results, and say which were not used.

    Corrections that were made in the results folder are never replaced.
    """
    notes: list[str] = []
    used: dict[str, Path] = {}
    for path in job.projects:
        link = linked_scene(path)
        is_linked = path == job.input or (link is not None and link.path == job.input)
        try:
            project = review.load_project(path, image=False)
        except InputError as error:
            if is_linked or path.stem == io.input_stem(job.input):
                notes.append(f"A project was not used. {describe_failure(error, path)}")
            continue
        worm = WormResult(name=animal_name(job.name, project.source.animal))
        if path == job.folder / worm.project_file:
            continue
        if not (is_linked if specimen is None else attach_if_own(project, specimen)):
            if is_linked or path.stem == io.input_stem(job.input):
                notes.append(f"{path} was made on other data, so it was not used.")
        elif specimen is not None and not project.now.corrected:
            continue
        elif used.setdefault(worm.name, path) != path:
            notes.append(f"{path} was not used, since {used[worm.name].name} was.")
        else:
            notes.append(_copy(project, path, worm, job, state))
    return notes


def _copy(
    project: review.Review, path: Path, worm: WormResult, job: Job, state: SpecimenState
) -> str:
    digest, copy = file_digest(path), job.folder / worm.project_file
    taken, copied = state.imported.get(worm.name, ("", ""))
    if digest != taken or not copy.exists():
        for name in worm.editable_files:
            if state.is_users(job.folder, name) and file_digest(job.folder / name) != copied:
                return f"{path} was not used, since {name} has corrections too. Move one away."
        # First, or a kill would leave a copy that belongs to no known worm.
        state.imported[worm.name] = taken, copied
        state.save(job.state_path)
        review.save_project(project, copy)
        state.imported[worm.name] = digest, file_digest(copy)
        state.save(job.state_path)
    return f"The corrections of {path} were taken in."
