"""Learning an atlas from named specimens (section 2.1 of Kainmueller et al. 2014)."""

from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas.alignment import (
    FEWEST_SHARED,
    align,
    can_align,
    inpaint,
    padded,
    procrustes,
    spacing,
)
from nucleonym.atlas.body import Body
from nucleonym.atlas.features import FeatureModel, feature_values, learn_features, typical_levels
from nucleonym.atlas.info import AtlasInfo
from nucleonym.atlas.presence import learn_presence
from nucleonym.atlas.random_field import learn_random_field
from nucleonym.atlas.shapes import shape_statistics
from nucleonym.atlas.specimens import tabulate
from nucleonym.atlas.straightening import in_view, straightened
from nucleonym.atlas.symmetry import named_partners, symmetrised
from nucleonym.atlas.training_set import TrainingSet
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress

_MODES = 20
_MIRROR_SHARE = 0.35
_NEIGHBOURHOOD = 6  # the paper's K
_PRIOR_SPECIMENS = 3  # weight of the typical covariance in each nucleus's own


def learn(
    training: TrainingSet, info: AtlasInfo, complete: Nuclei | None, on_progress: Listener
) -> dict[str, Any]:
    """Learn the fields of an `Atlas`. Two specimens will do, as cross-validating three needs."""
    on_progress(Progress("Aligning specimens", 0.0))
    known = np.isfinite(training.centres[training.usable, :, 0]).any(axis=0)
    names = tuple(compress(training.names, known))
    kept = np.ix_(training.usable, known)
    centres = training.centres[kept]
    aligned = procrustes(centres, [training.titles[index] for index in training.usable])
    shapes = training.shapes[kept] + _log_scales(centres, aligned)[:, None, None]
    seen = np.isfinite(centres[..., 0]).mean(axis=0)
    counts = np.array([len(training.specimens[index]) for index in training.usable])
    presence, census = learn_presence(training.rows[kept] >= 0, counts, in_view(aligned))

    on_progress(Progress("In-painting missing nuclei", 0.5))
    typical = np.nanmean(aligned, axis=0)
    aligned = np.array([inpaint(specimen, typical) for specimen in aligned])
    placeholders: tuple[str, ...] = ()
    if complete is not None:
        aligned, shapes = _with_unnamed(aligned, shapes, names, complete)
        added = aligned.shape[1] - len(names)
        placeholders = tuple(f"(in-painted {number + 1})" for number in range(added))
        presence, seen = np.append(presence, np.ones(added)), np.append(seen, np.zeros(added))
        census = census.model_copy(update={"nameless": max(census.nameless - added, 0.0)})

    on_progress(Progress("Learning how nuclei vary", 0.7))
    mean = aligned.mean(axis=0)
    displacements, partners = aligned - mean, named_partners(names + placeholders)
    if bilateral := symmetrised(mean, displacements, seen, partners):
        mean, displacements, seen = bilateral
        presence = (presence + presence[partners]) / 2  # a lab may favour the side it sees best
    shape_means, shape_covariances = shape_statistics(shapes)
    return {
        "names": names + placeholders,
        "info": info.model_copy(update={"inpainted": placeholders}),
        "mean": mean,
        "body": Body.of(names + placeholders, mean),
        "presence": presence,
        "radii": np.exp(shape_means),
        "shape_covariances": shape_covariances,
        "field": learn_random_field(mean, displacements, seen, 0 if bilateral else _MIRROR_SHARE),
        "features": _feature_model(training, known, partners),
        "census": census,
        **_modes(displacements),
        **_local_covariances(mean, displacements, seen),
    }


def _feature_model(
    training: TrainingSet, known: np.ndarray, partners: np.ndarray
) -> FeatureModel | None:
    """Learn the features of the `known` names of the training set, and of any placeholders."""
    if not training.features:
        return None
    ranks = training.ranks(training.features)[training.usable][:, known]
    ranks = padded(ranks, len(partners))
    levels = typical_levels(
        [feature_values(nuclei, training.features) for nuclei in training.specimens]
    )
    return learn_features(training.features, ranks, levels, partners)


def _log_scales(centres: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """Return the (specimens,) logarithm of the magnification that aligning applied."""

    def log_size(points: np.ndarray) -> float:
        return np.linalg.slogdet(np.cov(points[np.isfinite(points[:, 0])].T))[1] / 6

    return np.array([log_size(a) - log_size(c) for c, a in zip(centres, aligned, strict=True)])


def _with_unnamed(
    aligned: np.ndarray, shapes: np.ndarray, names: tuple[str, ...], complete: Nuclei
) -> tuple[np.ndarray, np.ndarray]:
    """Warp the unnamed nuclei of one complete segmentation into every specimen."""
    mean, title = aligned.mean(axis=0), "The specimen to in-paint from"
    named = tabulate([complete], names, [title])[0][0]
    if not can_align(named, mean):
        raise InputError(f"{title} needs {FEWEST_SHARED} named nuclei, not all in one plane.")
    centres = np.vstack([named, complete.physical[complete.names == ""]])
    model = padded(mean, len(centres))
    reference = align(straightened(centres[None], model)[0], model)
    reference[: len(mean)] = inpaint(reference[: len(mean)], mean)
    filled = np.array([inpaint(specimen, reference) for specimen in padded(aligned, len(centres))])
    return filled, padded(shapes, len(centres))


def _modes(displacements: np.ndarray) -> dict[str, np.ndarray]:
    """Return the principal components, and the range of each in training."""
    specimens = len(displacements)
    scores, lengths, modes = np.linalg.svd(displacements.reshape(specimens, -1), False)
    count = min(_MODES, specimens - 1, len(lengths))
    scores = scores[:, :count] * np.sqrt(specimens - 1)
    modes = modes[:count] * lengths[:count, None] / np.sqrt(specimens - 1)
    return {
        "modes": modes.reshape(count, -1, 3),
        "mode_range": np.column_stack([scores.min(axis=0), scores.max(axis=0)]),
    }


def _local_covariances(
    mean: np.ndarray, displacements: np.ndarray, seen: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the paper's C(i) and D(i, j), and the neighbourhood with the least det D."""
    unit = spacing(mean)
    jitter = (unit**2 * (0.05**2 + 0.25**2 * (1 - seen) ** 2))[:, None, None] * np.eye(3)

    def covariances(samples: np.ndarray) -> np.ndarray:
        own = samples.transpose(1, 2, 0) @ samples.transpose(1, 0, 2)
        typical = own.mean(axis=0) / (len(samples) - 1)
        return (own + _PRIOR_SPECIMENS * typical) / (len(samples) - 1 + _PRIOR_SPECIMENS)

    nearby = KDTree(mean).query(mean, min(31, len(mean)))[1][:, 1:].T
    offsets = np.array(
        [covariances(displacements - displacements[:, j]) + jitter + jitter[j] for j in nearby]
    )
    ranks = np.argsort(np.linalg.det(offsets), axis=0)[:_NEIGHBOURHOOD]
    own = np.broadcast_to(np.arange(len(mean)), ranks.shape)
    pairs = np.sort(np.column_stack([own.ravel(), nearby[ranks, own].ravel()]), axis=1)
    pairs, first = np.unique(pairs, axis=0, return_index=True)
    return {
        "position_covariances": covariances(displacements) + jitter,
        "neighbours": pairs,
        "offset_covariances": offsets[ranks, own].reshape(-1, 3, 3)[first],
    }


def adapted_mean(mean: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the mean moved toward (specimens, n, 3) centres, the further the more there are."""
    shifts = [inpaint(align(specimen, mean), mean) - mean for specimen in centres]
    return mean + np.sum(shifts, axis=0) / (len(shifts) + 5)
