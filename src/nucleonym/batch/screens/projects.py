"""Finding the projects that were saved outside a batch, and the scenes that they may be of."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from nucleonym import io, review
from nucleonym.batch.results.files import is_there
from nucleonym.batch.screens.inputs import Scene, has_record, is_project, scenes_of
from nucleonym.errors import InputError


def scenes_of_projects(projects: list[Path], scenes: list[Scene], folder: Path) -> list[Scene]:
    """Return the further scenes that projects stand for: their inputs, or else themselves."""
    known = {(path, scene.number or 0) for scene in scenes for path in scene.files.paths}
    placed = {path for own in projects_by_scene(scenes, projects, folder).values() for path in own}
    more = []
    for project in projects:
        link = _linked_scene(project) or Scene(io.FileSet(project))
        if project not in placed and (link.path, link.number or 0) not in known:
            known.add((link.path, link.number or 0))
            more += [link] if link.number is None else scenes_of(link.files, link.number)
    return more


def projects_by_scene(
    scenes: list[Scene], given: list[Path], folder: Path
) -> dict[Scene, list[Path]]:
    """Return for each scene the projects that may be of it: those given, then the newest first.

    A project whose link leads nowhere goes to the input of its own name, or else to all beside it.
    """
    at, beside = defaultdict(list), defaultdict(list)
    for scene in scenes:
        for place in scene.places:
            at[place].append(scene)
        beside[scene.path.parent].append(scene)
    found: dict[Scene, list[Path]] = defaultdict(list)
    for project in dict.fromkeys([*given, *_projects_in({folder, *beside})]):
        if project.parent == folder and has_record(project):
            continue  # the project is already a worm's own
        link = _linked_scene(project)
        owners = at[link.places[0]] if link else []
        if not owners and not (link and is_there(link.path)):
            others = beside[project.parent]
            owners = [
                s for s in others if project.stem in (s.files.name, io.input_stem(s.path))
            ] or others
        for scene in owners:
            found[scene].append(project)
    return found


def _projects_in(folders: Iterable[Path]) -> list[Path]:
    found = (path for folder in filter(is_there, folders) for path in folder.glob("[!.]*"))
    projects = filter(is_there, filter(is_project, found))
    return sorted(projects, key=lambda path: (-path.stat().st_mtime_ns, path))


def _linked_scene(project: Path) -> Scene | None:
    """Return the input that a project says it was made from, if it can be read and says one."""
    try:
        return _stored_link(project, project.stat().st_mtime_ns)
    except (InputError, OSError):
        return None


@lru_cache(maxsize=4096)
def _stored_link(project: Path, modified: int) -> Scene | None:
    source = review.load_project(project, image=False).source
    if source.path is None:
        return None
    parts = tuple(part._replace(path=io.absolute(part.path)) for part in source.parts)
    return Scene(io.FileSet(io.absolute(source.path), parts), source.scene)
