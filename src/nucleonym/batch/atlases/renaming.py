"""Giving names to the cells of an atlas file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nucleonym.atlas import BUILTIN_ATLASES, Atlas
from nucleonym.atlas.model import builtin_path
from nucleonym.atlas.numbering import is_numbered
from nucleonym.errors import InputError
from nucleonym.naming.discovery import lent_names
from nucleonym.progress import Listener, ignore


def rename_cells(path: Path, new_names: Mapping[str, str], like: Atlas | None = None) -> Atlas:
    """Rewrite an atlas file with new names for some cells, and return it.

    With `like`, the file must hold that atlas, and the old names are those that it has there:
    the file may have been renamed since.
    """
    if path.resolve() in (builtin_path(name).resolve() for name in BUILTIN_ATLASES):
        raise InputError("The cells of a built-in atlas cannot be renamed.")
    atlas = Atlas.load(path)
    if like is not None:
        if not np.array_equal(like.mean, atlas.mean):
            raise InputError(f'{path.name} does not hold the atlas "{like.info.title}".')
        new_names = {atlas.names[like.index(old)]: new for old, new in new_names.items()}
    renamed = atlas.renamed(new_names)
    renamed.save(path)
    return renamed


def lend_names(path: Path, lender: Atlas, *, on_progress: Listener = ignore) -> Atlas:
    """Rewrite an atlas file with the lender's names for the numbered cells that both have."""
    atlas = Atlas.load(path)
    lent = lent_names(atlas, lender, on_progress=on_progress)
    # Corrections may use its numbers already, so those must not pass to other cells.
    return rename_cells(
        path, {old: new for old, new in lent.items() if not is_numbered(new)}, atlas
    )
