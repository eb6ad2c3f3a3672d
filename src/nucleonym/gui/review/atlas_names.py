"""Giving a numbered cell its name in the atlas's file, from the review of one specimen."""

from pathlib import Path

from qtpy.QtWidgets import QApplication, QFileDialog

from nucleonym.atlas.info import ATLAS_SUFFIX
from nucleonym.atlas.numbering import is_numbered
from nucleonym.gui.review.view_state import ViewState
from nucleonym.review import Review, Snapshot


def may_rename_in_atlas(now: Snapshot, id: int) -> bool:
    """Return whether a nucleus has a cell's number, or a name that took the place of one."""
    former, name = now.annotation.atlas.former_names, now.names[id]
    is_ours = is_numbered(name) or (former is not None and name in former.root.values())
    return is_ours and id not in now.own_names


def rename_in_atlas(state: ViewState, id: int, name: str, open_reviews: list[Review]) -> None:
    """Rewrite the file, for which the user is asked once, and every open review of that atlas."""
    from nucleonym.atlas import identity
    from nucleonym.batch.atlases import rename_cells

    old, atlas = state.review.now.names[id], state.review.now.annotation.atlas
    if (path := state.atlas_path) is None:
        question = f'Which file holds the atlas "{atlas.info.title}"?'
        window, kind = QApplication.activeWindow(), f"Atlas (*{ATLAS_SUFFIX})"
        if not (chosen := QFileDialog.getOpenFileName(window, question, "", kind)[0]):
            return
        path = Path(chosen)
    state.atlas_path = None
    renamed = rename_cells(path, {old: name}, like=atlas)
    state.atlas_path = path
    for review in open_reviews:
        own = review.now.annotation.atlas
        if names := identity.new_names(own, renamed):
            review.take_renamed_atlas(own.renamed(names))
    state.say(f"{old} is now {name} in {path.name}, for every specimen that is named with it.")
