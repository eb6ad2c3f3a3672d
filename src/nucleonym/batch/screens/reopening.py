"""Opening a worm's results again with its corrections, and with its input if that is the same."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from nucleonym import review
from nucleonym.batch.results.checksums import InputChecksum, same_content
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.results.worms import WormResult
from nucleonym.batch.screens.jobs import Job
from nucleonym.batch.screens.worm_files import WormToWrite
from nucleonym.errors import InputError
from nucleonym.specimen import Specimen


def reopen_worms(
    job: Job,
    state: SpecimenState,
    specimen: Specimen | None,
    checksum: InputChecksum | None,
    unread: InputError | None,
) -> list[WormToWrite]:
    """Every worm as it stands. One correction keeps them all, as a new run may find others."""
    replaced = state.original is not None and not same_content(state.original, checksum)
    worms = []
    for worm in state.known_worms():
        edited = [name for name in worm.editable_files if state.is_users(job.folder, name)]
        if edited or worm.can_be_opened(job.folder):
            opened = _reopen(worm, state, job.folder)
            _take_new_names(opened, job)
            worms.append(WormToWrite(worm.name, opened, opened.source.fingerprint, False))
            if specimen is None:
                opened.notes.append(f"Its input was not read. {unread}")
            elif not attach_if_own(opened, specimen, replaced=replaced):
                way = f"move {' and '.join(edited)} away and " if edited else ""
                opened.notes.append(
                    f"Its input has changed: {job.input.name} does not hold the data that were "
                    f"named, and was not used. To name it, {way}run the batch again."
                )
    return worms


def attach_if_own(opened: review.Review, specimen: Specimen, *, replaced: bool = False) -> bool:
    """Give a review the specimen, if it was made on that.

    Old results have no fingerprint, and rely on knowing whether the file was `replaced`.
    """
    if not opened.source.fingerprint and (replaced or not specimen.channels):
        opened.specimen = None if replaced else specimen
        return not replaced
    try:
        review.attach_specimen(opened, specimen)
    except InputError:
        return False
    return True


def _reopen(worm: WormResult, state: SpecimenState, folder: Path) -> review.Review:
    """The worm as the user left it, without its input."""
    opened = review.open_results(folder / worm.names_file, image=False)
    project, *others = (folder / name for name in worm.editable_files)
    for path in others if project.exists() else []:
        if state.is_users(folder, path.name) and path.stat().st_mtime > project.stat().st_mtime:
            opened.notes.append(
                f"{path.name} was changed later, but {project.name} is what counts."
            )
    return opened


def _take_new_names(opened: review.Review, job: Job) -> None:
    """A corrected worm is not named again, but must call its cells what the others call them."""
    own = opened.now.annotation.atlas
    with suppress(InputError):  # The copy of the atlas is gone, or the worm has such a name.
        atlas = job.load_atlas()
        if job.atlas and atlas.names != own.names and np.array_equal(own.mean, atlas.mean):
            opened.take_renamed_atlas(atlas)
