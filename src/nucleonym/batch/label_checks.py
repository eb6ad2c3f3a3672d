"""Finding the specimens and labels that would spoil an atlas, and saying what is wrong.

Training plays down any nucleus that lies far out. The limits here are wider, since each finding
asks a person to open a file: of 198 sound L1 larvae, none is blamed as a whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import align, procrustes
from nucleonym.atlas.specimens import (
    collect_names,
    local_scatter,
    tabulate,
    usual_scatter,
    wrong_specimens,
)
from nucleonym.nuclei import Nuclei

# In multiples of the usual distance between a nucleus and where its neighbours put it.
_MISPLACED = 10
_IMPOSSIBLE = 20

_FEWEST_IMPOSSIBLE = 3
_SAME_NUCLEUS = 5.0  # spacings within which a lone name can be a misspelling of a missing one
# With fewer specimens than this, the good names of a mislabelled one are too precious to drop.
_PLENTY = 10


@dataclass(frozen=True)
class Finding:
    """Something that looks wrong in one specimen."""

    specimen: int
    name: str
    """The label, or "" for the whole specimen."""
    problem: str
    left_out: bool = True


def check_labels(specimens: Sequence[Nuclei], base: Atlas | None = None) -> list[Finding]:
    """Compare named specimens with each other, or with the atlas that they are to adapt."""
    names = base.names if base else collect_names(specimens)
    centres = tabulate(specimens, names)[0]
    if base:
        typical, aligned = base.mean, np.array([align(row, base.mean) for row in centres])
    else:
        aligned = procrustes(centres)
        typical = np.nanmedian(aligned, axis=0)
    scatter = local_scatter(aligned, typical)
    surprise = scatter / usual_scatter(scatter, typical)
    # All of the specimens may be wrong for an atlas, so draws from it make up the majority.
    rng = np.random.default_rng(0)
    drawn = [local_scatter(base.sample(rng)[None], typical)] * (len(scatter) + 1) if base else []
    misshapen = wrong_specimens(np.vstack([scatter, *drawn]))

    findings = list(_copies(centres))
    places = KDTree(typical)
    for index in range(len(specimens)):
        if misshapen[index]:
            others = "the atlas" if base else "the others"
            findings.append(Finding(index, "", f"as a whole it does not fit {others}"))
            continue
        misplaced = np.flatnonzero(surprise[index] > _MISPLACED)
        if np.count_nonzero(surprise[index] > _IMPOSSIBLE) >= _FEWEST_IMPOSSIBLE:
            problem = f"{len(misplaced)} names are far from their places"
            findings.append(Finding(index, "", problem, left_out=len(specimens) > _PLENTY))
        for column in misplaced:
            nearest = names[places.query(aligned[index, column])[1]]
            problem = f"{surprise[index, column]:.0f} times further out than usual, near {nearest}"
            findings.append(Finding(index, names[column], problem))
    return findings + ([] if base else list(_misspellings(names, aligned, typical)))


def without_findings(specimens: Sequence[Nuclei], findings: Sequence[Finding]) -> dict[int, Nuclei]:
    """The specimens that are not left out, by position, with their wrong labels cleared."""
    wrong = {(f.specimen, f.name.casefold()) for f in findings if f.left_out}
    cleared = {}
    for index, specimen in enumerate(specimens):
        if (index, "") not in wrong:
            dropped = [(index, name.casefold()) in wrong for name in specimen.names]
            cleared[index] = specimen.replace(names=np.where(dropped, "", specimen.names))
    return cleared


def _copies(centres: np.ndarray) -> Iterator[Finding]:
    """A specimen given twice would be scored against itself."""
    first: dict[bytes, int] = {}
    for index, row in enumerate(centres):
        if first.setdefault(row.tobytes(), index) != index:
            yield Finding(index, "", f"it is a copy of Specimen {first[row.tobytes()] + 1}")


def _misspellings(
    names: Sequence[str], aligned: np.ndarray, typical: np.ndarray
) -> Iterator[Finding]:
    """A name that no other specimen has, in the place of one that all the others have."""
    present = np.isfinite(aligned[..., 0])
    counts = present.sum(axis=0)
    for index, (row, has) in enumerate(zip(aligned, present, strict=True)):
        lone = np.flatnonzero(has & (counts == 1))
        lacking = np.flatnonzero(~has & (counts > 1))
        if not (len(lone) and len(lacking)):
            continue
        gaps, nearest = KDTree(typical[lacking]).query(row[lone], 2)
        meant = lacking[nearest[:, 0]]
        corrected = row.copy()
        corrected[meant], corrected[lone] = row[lone], np.nan
        scatter = local_scatter(corrected[None], typical)[0]
        # Two new names for an old one, or the reverse, is a cell that has divided.
        one_for_one = (np.bincount(meant)[meant] == 1) & (gaps[:, 1] > 3 * gaps[:, 0])
        for column, other in zip(lone[one_for_one], meant[one_for_one], strict=True):
            if counts[other] == len(aligned) - 1 and scatter[other] < _SAME_NUCLEUS:
                problem = f"no other specimen has this name; it lies where they have {names[other]}"
                yield Finding(index, names[column], problem)
