"""Opening a worm's results again with its corrections, and with its input if that is the same."""

from pathlib import Path

from nucleonym import review
from nucleonym.batch.results.state import SpecimenState
from nucleonym.batch.results.worms import WormResult
from nucleonym.errors import InputError
from nucleonym.specimen import Specimen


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


def reopen(worm: WormResult, state: SpecimenState, folder: Path) -> review.Review:
    """The worm as the user left it, without its input."""
    opened = review.open_results(folder / worm.names_file, image=False)
    project, *others = (folder / name for name in worm.editable_files)
    for path in others if project.exists() else []:
        if state.is_users(folder, path.name) and path.stat().st_mtime > project.stat().st_mtime:
            opened.notes.append(
                f"{path.name} was changed later, but {project.name} is what counts."
            )
    return opened
