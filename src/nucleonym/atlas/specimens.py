"""Named specimens as arrays with one column per name."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nucleonym.atlas.shapes import measured_shapes
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei


def name_key(name: str) -> str:
    """Return what two spellings of one name have in common."""
    return name.strip().casefold()


def collect_names(specimens: Sequence[Nuclei]) -> tuple[str, ...]:
    """Return every name of the specimens, sorted, each in its most common spelling."""
    counts = Counter(name.strip() for specimen in specimens for name in specimen.names)
    spellings = {name_key(name): name for name, _ in reversed(counts.most_common()) if name}
    return tuple(spellings[key] for key in sorted(spellings))


def tabulate(
    specimens: Sequence[Nuclei], names: Sequence[str], titles: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Return (specimens, names, 3) physical centres and shapes; NaN where a name is lacking."""
    rows = rows_of_names(specimens, names, titles)
    centres = by_name([specimen.physical for specimen in specimens], rows)
    return centres, by_name([measured_shapes(specimen) for specimen in specimens], rows)


def by_name(values: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Return each specimen's (nuclei, k) values as (specimens, names, k), by `rows_of_names`."""
    picked = [own[row] for own, row in zip(values, rows, strict=True)]
    return np.where(rows[..., None] >= 0, picked, np.nan)


def rows_of_names(
    specimens: Sequence[Nuclei], names: Sequence[str], titles: Sequence[str] = ()
) -> np.ndarray:
    """Return the (specimens, names) row that has each name, or -1."""
    column_of = {name_key(name): column for column, name in enumerate(names)}
    rows = np.full((len(specimens), len(names)), -1)
    for index, specimen in enumerate(specimens):
        title = titles[index] if titles else f"Specimen {index + 1}"
        row_of: dict[int, int] = {}
        for row, name in enumerate(specimen.names):
            if not (key := name_key(name)):
                continue
            if key not in column_of:
                raise InputError(f"{title}, row {row + 1}: the atlas has no name {name!r}.")
            if row_of.setdefault(column_of[key], row) != row:
                raise InputError(f"{title}, row {row + 1}: the name {name!r} is used twice.")
        if not row_of:
            raise InputError(f"{title} has no names.")
        rows[index, list(row_of)] = list(row_of.values())
    return rows
