"""The specimens that an atlas learns from, cleared of what looks wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nucleonym.atlas.alignment import FEWEST_SHARED, can_align, padded
from nucleonym.atlas.conventions import Convention
from nucleonym.atlas.features import choose_features, feature_values, to_ranks
from nucleonym.atlas.label_checks import Finding, Reference, check_labels
from nucleonym.atlas.specimens import by_name, collect_names, name_key, rows_of_names, tabulate
from nucleonym.atlas.straightening import straightened
from nucleonym.copies import arrangement, find_copies
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei

FEWEST_SPECIMENS = 3
FEWEST_NAMES = 10
MOST_NAMES = 20_000


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """s specimens with n names among them. Make one with `check_specimens`."""

    titles: Sequence[str]
    names: tuple[str, ...]
    centres: np.ndarray
    """(s, n, 3) physical centres, straightened; NaN where a name is lacking or looks wrong."""
    shapes: np.ndarray
    """(s, n, 3) logarithms of the semi-axes; NaN where a name is lacking or looks wrong."""
    specimens: Sequence[Nuclei]
    """The specimens as they were given, with their unnamed nuclei and their features."""
    rows: np.ndarray
    """(s, n) the row that has each name, be it in a wrong place; -1 if none has."""
    features: tuple[str, ...]
    """The columns to learn."""
    findings: Sequence[Finding]
    usable: list[int]
    """The indices of the specimens to learn from."""
    conventions: Sequence[Convention] = ()
    """Pairs that were labelled both ways round, and are now one way in these arrays."""

    def ranks(self, features: Sequence[str]) -> np.ndarray:
        """Return the (s, n, f) ranks of features within each specimen; NaN where `centres` are."""
        ranks = [to_ranks(feature_values(specimen, features)) for specimen in self.specimens]
        return by_name(ranks, np.where(np.isfinite(self.centres[..., 0]), self.rows, -1))

    def without(self, left_out: Sequence[int]) -> "TrainingSet":
        """Return the set without these specimens and those that they are copies of."""
        unseen = {*left_out, *(f.copy_of for f in self.findings if f.specimen in left_out)}
        return replace(self, usable=[index for index in self.usable if index not in unseen])


def check_specimens(
    specimens: Sequence[Nuclei],
    base: Reference | None = None,
    titles: Sequence[str] = (),
    features: Sequence[str] | None = None,
) -> TrainingSet:
    """Leave out the specimens and labels that disagree with the rest, or with `base`.

    `features` are the columns to learn; by default red, green and blue, where specimens have them.
    """
    fewest = 1 if base else FEWEST_SPECIMENS
    if len(specimens) < fewest:
        raise InputError(f"This needs {fewest} or more specimens, not {len(specimens)}.")
    titles = titles or [f"Specimen {index + 1}" for index in range(len(specimens))]
    names = base.names + _own_names(specimens, base) if base else collect_names(specimens)
    if not FEWEST_NAMES <= len(names) <= MOST_NAMES:
        limits = f"An atlas needs {FEWEST_NAMES} to {MOST_NAMES:,} names"
        advice = "" if names else " `nucleonym.learn_atlas` needs none."
        raise InputError(f"{limits}, and the specimens have {len(names):,}.{advice}")
    centres, shapes = tabulate(specimens, names, titles)
    rows, known = rows_of_names(specimens, names), len(base.names if base else names)
    if base and (counts := (rows[:, :known] >= 0).sum(axis=1)).min() < FEWEST_NAMES:
        raise InputError(f"{titles[counts.argmin()]} has fewer than {FEWEST_NAMES} names.")
    for title, own in zip(titles, centres[:, :known], strict=True):
        if not can_align(own, own):
            raise InputError(
                f"{title} cannot be aligned: it needs {FEWEST_SHARED} named nuclei, "
                "not all in one plane."
            )
    centres = straightened(centres, padded(base.mean, len(names)) if base else None)

    copies = find_copies([arrangement(specimen.physical) for specimen in specimens])
    findings, conventions = check_labels(centres[:, :known], names[:known], titles, base, copies)
    for convention, table in product(conventions, (centres, shapes, rows)):
        convention.exchange(table, names)
    for finding in (finding for finding in findings if finding.name):
        wrong = finding.specimen, names.index(finding.name)
        centres[wrong] = shapes[wrong] = np.nan
    left_out = {f.specimen: f.problem for f in findings if f.left_out and not f.name}
    usable = [index for index in range(len(specimens)) if index not in left_out]
    if len(usable) < fewest:
        causes = "; ".join(f"{titles[index]}: {problem}" for index, problem in left_out.items())
        raise InputError(f"Fewer than {fewest} of the specimens can be used. {causes}.")
    features = choose_features([specimens[index] for index in usable], features)
    return TrainingSet(
        titles, names, centres, shapes, specimens, rows, features, findings, usable, conventions
    )


def _own_names(specimens: Sequence[Nuclei], base: Reference) -> tuple[str, ...]:
    """Return the pinned names that `base` lacks. Any other may be a slip, and is refused."""
    known = set(map(name_key, base.names))
    pinned = collect_names([nuclei.take(nuclei.pinned) for nuclei in specimens])
    return tuple(name for name in pinned if name_key(name) not in known)
