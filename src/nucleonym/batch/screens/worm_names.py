"""Giving each specimen a name for its results that no other specimen or file has."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from nucleonym import io, review
from nucleonym.batch.results.files import same_file
from nucleonym.batch.screens.inputs import RESULT_FILE, Scene
from nucleonym.errors import InputError
from nucleonym.io import folded

_PARENTS_IN_A_NAME = 3


def choose_names(
    scenes: list[Scene], known: dict[Scene, str], taken: set[str], folder: Path
) -> dict[Scene, str]:
    """Return each scene's `known` name, or else the shortest that is its own and is not `taken`."""
    names, taken = dict(known), set(map(folded, taken))
    files = filter(None, (RESULT_FILE.fullmatch(folded(path.name)) for path in folder.iterdir()))
    in_the_way = {file["specimen"]: file["worm"] for file in files if file["specimen"] not in taken}
    for scene in (scene for scene in scenes if scene not in names):
        key = folded(plain := first_choice(scene))
        if key in in_the_way and key not in taken:
            worm = plain + in_the_way[key].removeprefix(key)
            if _are_results_of(scene, folder / (worm + review.NAMES_SUFFIX)):
                names[scene] = plain
                taken.add(key)
    return with_free_names(scenes, names, taken | in_the_way.keys())


def first_choice(scene: Scene) -> str:
    """Return the name that a scene gets if nothing else has or wants it."""
    return next(_proposals(scene))


def with_free_names(
    scenes: list[Scene], known: dict[Scene, str], taken: set[str]
) -> dict[Scene, str]:
    """Return the `known` names, and a name for each other scene that is not `taken` when folded."""
    names, taken = dict(known), set(taken)
    wanted = Counter(name for scene in scenes for name in set(map(folded, _proposals(scene))))
    for scene in scenes:
        if scene not in names:
            own = (name for name in _proposals(scene) if wanted[folded(name)] == 1)
            numbered = (f"{first_choice(scene)}_{number}" for number in count(2))
            names[scene] = next(name for name in chain(own, numbered) if folded(name) not in taken)
            taken.add(folded(names[scene]))
    return names


def _proposals(scene: Scene) -> Iterator[str]:
    """Yield names for a scene: worm, plate1_worm and so on, and then each of those with _tif."""
    stem = scene.files.name
    kind = scene.path.name.removeprefix(io.input_stem(scene.path)).replace(".", "_")
    parents, title = scene.path.parent.parts[1:], f"_{scene.title}" if scene.title else ""
    for ending in ("", kind):
        for depth in range(min(len(parents), _PARENTS_IN_A_NAME) + 1):
            yield _usable("_".join([*parents[len(parents) - depth :], stem]) + ending + title)


def _usable(name: str) -> str:
    """Return a name that is not hidden, is not an animal's, and leaves room for suffixes."""
    name = name.lstrip(".").encode(errors="ignore")[:200].decode(errors="ignore")
    return re.sub(r"\.(?=animal\d+$)", "_", name, flags=re.IGNORECASE) or "worm"


def _are_results_of(scene: Scene, table: Path) -> bool:
    """Return whether this table, or the project beside it, was saved from napari for this scene."""
    try:
        source = review.open_results(table, image=False).source
    except (InputError, OSError):
        return False
    same_scene = (source.scene or 0) == (scene.number or 0)
    is_own = source.path is not None and any(same_file(source.path, p) for p in scene.files.paths)
    return same_scene and is_own
