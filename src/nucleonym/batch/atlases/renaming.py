"""Giving names to the cells of an atlas file."""

from collections.abc import Mapping
from pathlib import Path

from nucleonym.atlas import BUILTIN_ATLASES, Atlas, identity
from nucleonym.atlas.model import builtin_path
from nucleonym.atlas.numbering import is_numbered
from nucleonym.errors import InputError
from nucleonym.naming.discovery import transferred_names
from nucleonym.progress import Listener, ignore


def rename_cells(path: Path, new_names: Mapping[str, str], like: Atlas | None = None) -> Atlas:
    """Rewrite an atlas file with new names for some cells, and return it.

    With `like`, the old names are those of that atlas: the file may have been renamed or rebuilt
    since.
    """
    if path.resolve() in (builtin_path(name).resolve() for name in BUILTIN_ATLASES):
        raise InputError("The cells of a built-in atlas cannot be renamed.")
    atlas = Atlas.load(path)
    if like is not None:
        same = identity.same_cells(like, atlas)
        cells = {old: same.get(like.names[like.index(old)], "") for old in new_names}
        if not all(cells.values()):
            raise InputError(f'{path.name} does not hold that cell of "{like.info.title}".')
        new_names = {cells[old]: new for old, new in new_names.items()}
    renamed = atlas.renamed(new_names)
    renamed.save(path)
    return renamed


def transfer_names(path: Path, name_source: Atlas, *, on_progress: Listener = ignore) -> Atlas:
    """Rewrite an atlas file with another atlas's names for the numbered cells that both have."""
    atlas = Atlas.load(path)
    transferred = transferred_names(atlas, name_source, on_progress=on_progress)
    # Corrections may use its numbers already, so those must not pass to other cells.
    return rename_cells(
        path, {old: new for old, new in transferred.items() if not is_numbered(new)}, atlas
    )
