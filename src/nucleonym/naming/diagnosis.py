"""Refusing input that the atlas does not fit, or warning of it, and saying why."""

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import ELONGATED, is_flat
from nucleonym.atlas.soft_matching import MOST_POINTS
from nucleonym.errors import InputError, PoorFitError
from nucleonym.naming.anatomy import is_slender
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.compact import aspect_ratio
from nucleonym.naming.confidence import Marginals
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.target import Target

MOST_NUCLEI = 100_000
_FEWEST_SHARE, _MOST_SHARE = 0.6, 3.0  # of the nuclei that the atlas expects
_FEWEST_COMPACT, _MOST_COMPACT = 0.3, 2.0  # of the nuclei of its sparsest and fullest specimen
_MOST_STRETCH = 2.5  # of a body's length over its width, against a compact atlas's
_FEWEST_SLENDER = 0.04  # a slender body may be seen in part
_OUTSIDE, _MOST_OUTSIDE = 3.0, 0.3  # spacings from every name; share of the named
_LEAST_SURE, _LEAST_OF_ALL = 0.85, 0.2  # expected share of right names: in the body; in all
# Shares of what the atlas's own specimens reached in cross-validation.
_LEAST_OF_ACCURACY = 0.4
_LEAST_OF_EVIDENCE = 0.45, 0.2  # by position, and with features, which chance fits far worse
# Of the cells that nearly every specimen has, the share and the number that may well be lost.
_CONSTANT, _MOST_MISSING, _FEW_MISSING = 0.9, 0.06, 15
# Of one patch's misfit over the whole specimen's. A slender body's other parts can still be right.
_WORST_EXCESS = {False: 0.38, True: 0.65}


def check_count(count: int) -> None:
    """Refuse more nuclei than the limit."""
    if count > MOST_NUCLEI:
        raise InputError(f"There are {count:,} nuclei, and the limit is {MOST_NUCLEI:,}.")


def check_landmarks(points: np.ndarray, atlas: Atlas) -> None:
    """Refuse (n, 3) centres that could not be a specimen of this atlas, before any fitting."""
    check_count(len(points))
    expected = round(atlas.presence.sum())
    fewest = max(_FEWEST_SLENDER * expected, 12) if is_slender(atlas) else _FEWEST_SHARE * expected
    if atlas.census and not is_slender(atlas):
        fewest = max(_FEWEST_COMPACT * min(atlas.census.fewest, expected), min(fewest, 25))
        expected = atlas.census.most
    counted = "There is 1 nucleus" if len(points) == 1 else f"There are {len(points):,} nuclei"
    if len(points) < fewest:
        raise poor_fit(f"{counted}, and naming needs at least {np.ceil(fewest):,.0f}.")
    if len(points) > (_MOST_SHARE if is_slender(atlas) else _MOST_COMPACT) * expected:
        raise poor_fit(f"{counted}, and one animal of the atlas has {expected:,}.")
    if is_flat(points):
        raise InputError("The nuclei all lie in one plane, and naming needs three dimensions.")
    if is_slender(atlas):
        return
    # A pose may stretch any axis, and so could squeeze a larva into a head.
    if aspect_ratio(points) > max(ELONGATED, _MOST_STRETCH * aspect_ratio(atlas.mean)):
        raise poor_fit("The nuclei form a far longer and thinner body than those of the atlas.")


def check_distinct(points: np.ndarray) -> None:
    """Refuse two nuclei at one place."""
    _, first, copy_of = np.unique(points, axis=0, return_index=True, return_inverse=True)
    for row in np.flatnonzero(first[copy_of] != np.arange(len(points)))[:1]:
        raise InputError(f"Rows {first[copy_of[row]]} and {row} are two nuclei at one place.")


def check_fit(marginals: Marginals) -> None:
    """Refuse a finished fit that is unsure throughout, or has gone wrong in one region."""
    fit, target = marginals.fit, marginals.fit.target
    # Which of several placeholders a nucleus takes is of no consequence.
    real = ~np.isin(target.atlas.names, target.atlas.info.inpainted)
    named, held = (np.flatnonzero((fit.matches >= 0) & kind) for kind in (real, ~real))
    rows = fit.matches[named]
    sure = marginals.pooled[named, rows] @ marginals.trust[rows] if len(named) else 0
    count, outside = len(target.landmarks), count_outside(fit)
    possible = min(count - outside - len(held), fit.presence[real].sum())
    # An atlas of few specimens fits even a good one less well.
    allowance = 1 / np.sqrt(max(target.atlas.info.specimens, 3))
    least_sure = _LEAST_SURE - 0.5 * allowance
    if census := target.atlas.census:  # nuclei that the atlas has no names for put others in doubt
        least_sure -= 0.4 * census.nameless / (census.nameless + len(target.atlas.names))
    if usual := target.expectation:
        least_sure = min(least_sure, _LEAST_OF_ACCURACY * usual.accuracy)
        least = _LEAST_OF_EVIDENCE[target.has_features] * usual_evidence(target)
        if fit.evidence is not None and fit.evidence < least:
            raise poor_fit(f"The {count:,} nuclei are not arranged as in the atlas.")
    of_all = min(count - len(held), target.presence[real].sum())
    if sure <= max(least_sure * possible, _LEAST_OF_ALL * of_all):
        raise poor_fit(
            f"The {count:,} nuclei are not arranged as in the atlas: "
            f"even in the best pose, only about {sure:,.0f} names would be right."
        )
    if outside > _MOST_OUTSIDE * (matched := len(named) + len(held)):
        raise poor_fit(f"{matched:,} nuclei fit one animal, but {outside:,} more lie outside it.")
    if fit.worst_patch > fit.misfit + _WORST_EXCESS[is_slender(target.atlas)] + 0.3 * allowance:
        raise poor_fit("In one part of the body, the nuclei are not arranged as in the atlas.")


def missing_notes(result: Annotation) -> tuple[str, ...]:
    """A warning if more cells are missing than an animal is likely to lack.

    The names that were given can be right, and as sure as ever, while those would read as lost.
    """
    atlas, named = result.atlas, np.count_nonzero(result.nuclei.names != "")
    count = sum(atlas.presence[atlas.index(name)] > _CONSTANT for name in result.missing)
    if not is_slender(atlas) or count <= max(_MOST_MISSING * (named + count), _FEW_MISSING):
        return ()
    return (
        f"No nucleus was found for {count} cells that should be in view. Unless the animal is "
        "known to lack so many, do not count them as lost: blur, dim staining or coarse slices "
        "make nuclei merge.",
    )


def usual_evidence(target: Target) -> float:
    """The `FieldFit.evidence` that as many nuclei of the atlas's own specimens would have."""
    per_nucleus = target.expectation.evidence if target.expectation else 0.0
    return per_nucleus * min(len(target.landmarks), MOST_POINTS)


def count_outside(fit: FieldFit) -> int:
    """How many nuclei lie outside the part of the body that is in view."""
    body = KDTree(fit.expected[fit.visible > 0.01])
    distances = body.query(fit.transform.to_atlas(fit.target.landmarks))[0]
    return int(np.count_nonzero(distances > _OUTSIDE * fit.target.atlas.spacing))


def usual_misfit(atlas: Atlas) -> float:
    """Of a rightly named specimen. An atlas of few specimens fits even a good one less well."""
    return 0.22 + 0.38 / float(np.sqrt(max(atlas.info.specimens, 3)))


def poor_fit(finding: str) -> PoorFitError:
    """A refusal, with what was found."""
    error = PoorFitError(f"The atlas does not fit, so no names were given. {finding}")
    error.finding = finding
    return error
