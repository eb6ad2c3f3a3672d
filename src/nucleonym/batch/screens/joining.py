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
from nucleonym.errors import listed

_Notify = Callable[[str], object]


def joined_inputs(
    paths: list[Path], settings: ScreenSettings, on_note: _Notify
) -> list[io.FileSet]:
    """Return each specimen's files, in the order of `paths`."""
    asked, others = io.join_by_words(paths, settings.join) if settings.join.strip() else ([], paths)
    if left := [path.name for path in others if asked and io.input_kind(path) == "image"]:
        on_note(f'Not joined as "{settings.join}", for want of a file: {listed(left)}.')
    sets = list(map(io.FileSet, others))
    if not (asked or settings.reading.separate):
        sets = io.join_by_names(others, on_note)
    if settings.reading.labels:  # Files of masks are nobody's channels.
        sets = [part for each in sets for part in _unless_all_masks(each, others)]
    rank = {path: number for number, path in enumerate(paths)}
    return sorted(asked + sets, key=lambda each: min(rank.get(p, len(rank)) for p in each.paths))


def with_earlier_runs(scenes: list[Scene], folder: Path, on_note: _Notify) -> list[Scene]:
    """Return the scenes, joined only in ways that cost no worm of the folder its results.

    Where at most one of a scene's files was a worm of its own, the scene carries that worm on, and
    the failures of its other files leave the summary. The folder's names must be locked.
    """
    records = read_records(folder)
    joined = [scene for scene in scenes if scene.files.parts]
    alone = {s: [s._replace(files=io.FileSet(path)) for path in s.files.paths] for s in joined}
    lone_records = [record for record in records if not record.parts]
    earlier = match_records([s for own in alone.values() for s in own], lone_records, folder)
    whole = match_records(scenes, [record for record in records if record.parts], folder)
    # What could not be read has no checksum, so after a move only its name tells of it.
    unread = {r.input.name: r for r in lone_records if not (r.original or is_there(r.input))}
    earlier = {
        each: unread[each.path.name]
        for own in alone.values()
        for each in own
        if each.path.name in unread and not _has_worms(unread[each.path.name], folder)
    } | earlier
    kept: list[Scene] = []
    for scene in scenes:
        own = [earlier[each] for each in alone.get(scene, ()) if each in earlier]
        own = [whole[scene], *own] if scene in whole else own
        worms = [record for record in own if _has_worms(record, folder)]
        if len(worms) > 1:
            files = listed([path.name for path in scene.files.paths])
            on_note(
                f"{files} were not joined, since {listed([record.name for record in worms])} each "
                "have results here. To join them, delete the files of all but one of these worms, "
                "or choose a new folder."
            )
            kept += _as_before(scene, alone[scene], whole.get(scene), folder)
            continue
        heirs = worms or [r for r in own if r.parts or r.name == scene.files.name]
        for record in (r for r in own if r not in heirs[:1] and not r.is_absorbed):
            record.is_absorbed = True
            record.save(record_path(folder, record.name))
        kept.append(_with_lost_channels(scene, whole.get(scene), folder))
    return kept


def _unless_all_masks(files: io.FileSet, given: list[Path]) -> list[io.FileSet]:
    if any(part.holds_masks for part in files.parts):
        return [files]
    return [io.FileSet(path) for path in files.paths if path in given]


def _has_worms(record: Record, folder: Path) -> bool:
    return any(worm.can_be_opened(folder) for worm in record.worms) or is_corrected(record, folder)


def _as_before(scene: Scene, alone: list[Scene], whole: Record | None, folder: Path) -> list[Scene]:
    """Return a scene's files each alone, but for those that `whole` had already joined."""
    if whole is None:
        return alone
    before = locate(whole, folder)
    return [scene._replace(files=before), *(s for s in alone if s.path not in before.paths)]


def _with_lost_channels(scene: Scene, whole: Record | None, folder: Path) -> Scene:
    """A corrected worm waits for a channel whose file has gone, and keeps its levels meanwhile."""
    if whole is None or not is_corrected(whole, folder):
        return scene
    before = locate(whole, folder)
    is_lost = any(not (part.holds_masks or part.path.exists()) for part in before.parts)
    if is_lost and set(scene.files.paths) < set(before.paths):
        return scene._replace(files=replace(before, stem=scene.files.stem))
    return scene
