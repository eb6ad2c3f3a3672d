"""Recognising the specimens of earlier runs after their files were moved, renamed or replaced."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from nucleonym.batch.results.checksums import InputChecksum, input_size, same_content
from nucleonym.batch.results.files import is_there
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.screens.inputs import Scene
from nucleonym.io import folded


def same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one == other or one.samefile(other)
    return False


def locate(state: SpecimenState, folder: Path) -> Path:
    """Where a specimen's input is now, or else where it was."""
    present = list(filter(is_there, state.places(folder)))
    own = (path for path in present if len(present) == 1 or _is_original(state, path))
    return next(own, present[0] if present else state.input)


def match_states(
    scenes: list[Scene], states: list[SpecimenState], folder: Path
) -> dict[Scene, SpecimenState]:
    """The state of each scene that has one.

    Corrections follow their data to another file. Automatic results do so only if no input
    has taken the place of theirs.
    """
    matched: dict[Scene, SpecimenState] = {}
    by_place = defaultdict(list)
    for scene in scenes:
        by_place[folded(scene.path), scene.number or 0].append(scene)

    def in_place(state: SpecimenState) -> list[Scene]:
        return [
            scene
            for place in state.places(folder)
            for scene in by_place[folded(place), state.scene or 0]
            if same_file(place, scene.path)
        ]

    def take(state: SpecimenState, options: list[Scene]) -> bool:
        scene = next((scene for scene in options if scene not in matched), None)
        if scene is not None:
            matched[scene] = state
        return scene is not None

    left = [
        state
        for state in states
        if not take(state, [s for s in in_place(state) if _is_original(state, s.path)])
    ]
    moved = _by_content([scene for scene in scenes if scene not in matched], left, folder)
    left = [
        state
        for state in left
        if not (
            moved[state.name] and _is_corrected(state, folder) and take(state, moved[state.name])
        )
    ]
    for state in [state for state in left if not take(state, in_place(state))]:
        take(state, moved[state.name])
    return matched


def _is_original(state: SpecimenState, path: Path) -> bool:
    return state.original is not None and same_content(state.original, state.checksum_of(path))


def _is_corrected(state: SpecimenState, folder: Path) -> bool:
    with suppress(OSError):
        return bool(state.find_corrections(folder))
    return True


def _by_content(
    scenes: list[Scene], states: list[SpecimenState], folder: Path
) -> dict[str, list[Scene]]:
    """By name, the scenes that have the data which a state's own input has lost."""
    lost = [
        (state, state.original)
        for state in (states if scenes else [])
        if state.original and not any(_is_original(state, path) for path in state.places(folder))
    ]
    sizes, names = {original.size for _, original in lost}, {s.input.name for s, _ in lost}
    holders = defaultdict(list)
    for scene in scenes if lost else []:
        with suppress(OSError):
            likely = scene.path.name in names or input_size(scene.path) in sizes
            if likely and (found := InputChecksum.of(scene.path)):
                holders[found.content, scene.number or 0].append(scene)
    moved = defaultdict(list)
    for state, original in lost:
        options = holders[original.content, state.scene or 0]
        moved[state.name] = sorted(options, key=lambda scene: scene.path.name != state.input.name)
    return moved
