"""Which of a run's files are one specimen, and what that means for the worms of earlier runs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.files import is_there
from nucleonym.batch.results.record import Record, read_records, record_path
from nucleonym.batch.screens.earlier_runs import is_corrected, locate, match_records
from nucleonym.batch.screens.inputs import Scene
from nucleonym.batch.settings import ScreenSettings
from nucleonym.errors import InputError, listed

_Notify = Callable[[str], object]


def joined_inputs(
    paths: list[Path], settings: ScreenSettings, on_note: _Notify
) -> list[io.FileSet]:
    """Return each specimen's files, in the order of `paths`.

    A MetaMorph set counts as its stacks, which an earlier run may have been given one by one.
    """
    scene = settings.reading.scene
    positions = {path: io.stage_positions(path) for path in paths}
    if scene is not None:
        positions = {path: own[scene : scene + 1] for path, own in positions.items()}
    known = [files for own in positions.values() for files in own]
    paths = [
        p for path in paths for own in positions[path] or [io.FileSet(path)] for p in own.paths
    ]
    asked, others = io.join_by_words(paths, settings.join) if settings.join.strip() else ([], paths)
    if left := [path.name for path in others if asked and io.input_kind(path) == "image"]:
        on_note(f'Not joined as "{settings.join}", for want of a file: {listed(left)}.')
    sets = list(map(io.FileSet, others))
    if not (asked or settings.reading.separate):
        sets = io.join_by_names(others, on_note, known)
    if settings.reading.labels:  # Files of masks are nobody's channels.
        sets = [part for each in sets for part in _unless_all_masks(each, others)]
    rank = {path: number for number, path in enumerate(paths)}
    return sorted(asked + sets, key=lambda each: min(rank.get(p, len(rank)) for p in each.paths))


def with_earlier_runs(
    scenes: list[Scene], folder: Path, on_note: _Notify, on_step: Callable[[], object]
) -> list[Scene]:
    """Return the scenes, joined only in ways that cost no worm of the folder its results.

    Where at most one of a scene's files was a worm of its own, the scene carries that worm on, and
    the failures of its other files leave the summary. The folder's names must be locked.
    """
    records = read_records(folder)
    whole = match_records(scenes, [record for record in records if record.parts], folder)
    earlier = _lone_records([each for scene in scenes for each in _alone(scene)], records, folder)
    kept: list[Scene] = []
    for scene in scenes:
        on_step()
        own = [earlier[each] for each in _alone(scene) if each in earlier]
        own = [whole[scene], *own] if scene in whole else own
        worms = [record for record in own if _has_worms(record, folder)]
        if obstacle := _obstacle(scene, worms, earlier):
            files = listed([path.name for path in scene.files.paths])
            on_note(f"{files} were not joined. {obstacle}")
            kept += _as_before(scene, whole.get(scene), folder)
            continue
        heirs = worms or [r for r in own if r.parts or r.name == scene.files.name]
        for record in (r for r in own if r not in heirs[:1] and not r.is_absorbed):
            record.is_absorbed = True
            record.save(record_path(folder, record.name))
        kept.append(_with_lost_channels(scene, whole.get(scene), folder))
    return kept


def _alone(scene: Scene) -> list[Scene]:
    return [scene._replace(files=io.FileSet(part.path)) for part in scene.files.parts]


def _lone_records(parts: list[Scene], records: list[Record], folder: Path) -> dict[Scene, Record]:
    """Return the record of each of these files that an earlier run took by itself."""
    lone = [record for record in records if not record.parts]
    # What could not be read has no checksum, so after a move only its name tells of it.
    unread = {
        record.input.name: record
        for record in lone
        if not (record.original or is_there(record.input) or _has_worms(record, folder))
    }
    by_name = {part: unread[part.path.name] for part in parts if part.path.name in unread}
    return by_name | match_records(parts, lone, folder)


def _obstacle(scene: Scene, worms: list[Record], earlier: dict[Scene, Record]) -> str:
    """Return why joining a scene's files would harm the `worms` that they already are, or ""."""
    if len(worms) > 1:
        return (
            f"{listed([record.name for record in worms])} each have results here. To join them, "
            "delete the files of all but one of these worms, or choose a new folder."
        )
    if not worms or worms[0].parts:
        return ""
    masks = [
        earlier.get(s)
        for s, p in zip(_alone(scene), scene.files.parts, strict=True)
        if p.holds_masks
    ]
    if any(r and r is not worms[0] and (r.failure or r.refusal) for r in masks):
        return "The masks could not be named in an earlier run."
    try:
        io.read_specimen(scene.files, scene=scene.number)
    except InputError as error:
        return str(error)
    return ""


def _unless_all_masks(files: io.FileSet, given: list[Path]) -> list[io.FileSet]:
    if any(part.holds_masks for part in files.parts):
        return [files]
    return [io.FileSet(path) for path in files.paths if path in given]


def _has_worms(record: Record, folder: Path) -> bool:
    return any(worm.can_be_opened(folder) for worm in record.worms) or is_corrected(record, folder)


def _as_before(scene: Scene, whole: Record | None, folder: Path) -> list[Scene]:
    """Return a scene's files each alone, but for those that `whole` had already joined."""
    if whole is None:
        return _alone(scene)
    before = locate(whole, folder)
    return [scene._replace(files=before), *(s for s in _alone(scene) if s.path not in before.paths)]


def _with_lost_channels(scene: Scene, whole: Record | None, folder: Path) -> Scene:
    """Return the scene with its former files, if it is corrected and a channel's file has gone.

    The worm then waits for that channel, and keeps its levels meanwhile.
    """
    if whole is None or not is_corrected(whole, folder):
        return scene
    before = locate(whole, folder)
    is_lost = any(not (part.holds_masks or part.path.exists()) for part in before.parts)
    if is_lost and set(scene.files.paths) < set(before.paths):
        return scene._replace(files=replace(before, stem=scene.files.stem))
    return scene
