"""Keeping the numbers and names of an atlas in one that is built after it."""

import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

from nucleonym.atlas import Atlas, identity
from nucleonym.atlas.numbering import FormerNames, is_numbered, numbers_after
from nucleonym.atlas.specimens import name_key
from nucleonym.batch.atlases.description import given_names
from nucleonym.errors import listed
from nucleonym.naming.discovery import transferred_names
from nucleonym.progress import Listener, ignore


def has_numbers(atlas: Atlas) -> bool:
    """Return whether any cell of an atlas has a number, or had one before it was named."""
    return atlas.former_names is not None or any(map(is_numbered, atlas.names))


def with_numbers_of(atlas: Atlas, earlier: Atlas, *, on_progress: Listener = ignore) -> Atlas:
    """Give each numbered cell the number or name that it has in `earlier`, or else a new number.

    Names that the specimens gave stay, and the earlier numbers of those cells lead to them.

    Raises:
        PoorFitError: the two atlases are not of the same kind of body.
    """
    same = identity.same_cells(atlas, earlier)
    if not same:
        spelled = {name_key(name): name for name in earlier.names}
        same = {n: spelled[name_key(n)] for n in atlas.names if name_key(n) in spelled}
        same = {name: match for name, match in same.items() if not is_numbered(name)}
        if any(map(is_numbered, atlas.names)):
            transferred = transferred_names(atlas, earlier, on_progress=on_progress)
            same |= {cell: name for cell, name in transferred.items() if name in earlier.names}
    matched = set(same.values())
    placed = identity.cells_in_same_place(atlas, earlier, same)
    same = {cell: name for cell, name in placed.items() if name not in matched} | same

    former = earlier.renamed_numbers
    given = {name_key(name) for name in atlas.names if not is_numbered(name)}
    unused = numbers_after([*earlier.names, *former])
    names = {
        cell: same[cell] if cell in same and name_key(same[cell]) not in given else next(unused)
        for cell in filter(is_numbered, atlas.names)
    }
    now_called = {old: names.get(cell, cell) for cell, old in same.items()}
    numbers = {name: name for name in earlier.names if is_numbered(name)} | former
    renamed = {number: now_called.get(name, number) for number, name in numbers.items()}
    renamed = {number: name for number, name in renamed.items() if name != number}
    return replace(atlas.renamed(names), former_names=FormerNames(renamed) if renamed else None)


def keep_if_names_are_lost(path: Path, earlier: Atlas, atlas: Atlas) -> str:
    """Copy the file of `earlier` aside if `atlas` cannot stand for it, and say what was kept."""
    same = identity.same_cells(earlier, atlas)
    keys = set(map(name_key, atlas.names))
    lost = [n for n in given_names(earlier) if not is_numbered(n) and name_key(n) not in keys]
    if same and not lost:
        return f"{len(same)} of its {len(earlier.names)} cells keep their numbers or names."
    options = (path.with_suffix(f".before-{number}{path.suffix}") for number in count(1))
    copy = shutil.copy2(path, next(option for option in options if not option.exists()))
    cause = f"lacks {listed(lost)}" if same else "has other cells"
    return f"The new atlas {cause}, so the earlier one is kept as {Path(copy).name}."
