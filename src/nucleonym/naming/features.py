"""Getting a specimen's features for an atlas, and saying when they are lacking or do not fit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, permutations

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

from nucleonym import detection
from nucleonym.atlas import Atlas
from nucleonym.atlas.features import FeatureModel, feature_values
from nucleonym.naming.compact import compact_starts
from nucleonym.naming.diagnosis import poor_fit, usual_evidence
from nucleonym.naming.field_fit import FieldFit
from nucleonym.naming.target import Target
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

# In shares of the usual evidence.
_SUSPICIOUS = 0.6
_CREDIBLE = 0.25
_FAR_BETTER = 0.1

_MOST_REORDERED = 3
_NEAREST = 4


def with_colours(nuclei: Nuclei, specimen: Specimen, atlas: Atlas, settings: Settings) -> Nuclei:
    """The nuclei with their colours in the image, if the user asks or the atlas needs them."""
    needed = atlas.colours is not None and np.isnan(feature_values(nuclei, COLOURS)).any()
    if not (needed or settings.detection.colours):
        return nuclei
    if (numbers := detection.colour_channels(specimen, settings.detection)) is None:
        return nuclei
    return detection.measure_colours(nuclei, [specimen.channels[number] for number in numbers])


def feature_notes(target: Target) -> tuple[str, ...]:
    """Which of the atlas's features could not be used."""
    features = target.atlas.features.names if target.atlas.features else ()
    lacking = list(compress(features, np.isnan(target.ranks).all(axis=0)))
    if not lacking:
        return ()
    rest = "position alone" if len(lacking) == len(features) else "the rest"
    note = (
        f"The atlas knows each name's {', '.join(lacking)}, but these nuclei have no such "
        f"numbers. They were named by {rest}, which is less sure."
    )
    if set(lacking) & set(COLOURS):
        note += " Give a table those columns, or say which channels of an image are the colours."
    return (note,)


def check_features(fit: FieldFit) -> None:
    """Refuse features that fit far better in another order, or that speak against a good pose."""
    target, model = fit.target, fit.target.atlas.features
    if model is None or fit.evidence is None or not target.has_features:
        return
    usual, values = usual_evidence(target), feature_values(target.nuclei, model.names)

    def posed(order: Sequence[int]) -> FieldFit:
        features = {name: values[:, index] for name, index in zip(model.names, order, strict=False)}
        other = replace(target, nuclei=target.nuclei.replace(features=features))
        return compact_starts(other, fit.transform.mirrored)[0]

    # Features that are wrong can spoil the pose, so a weak one is found anew without them.
    plain = fit if fit.evidence > _SUSPICIOUS * usual else posed(())
    given = tuple(range(len(model.names)))
    orders = permutations(given) if len(given) <= _MOST_REORDERED else [given]
    order = max(orders, key=lambda order: _agreement(plain, model, target.ranks[:, order]))
    listed, to_beat = ", ".join(model.names), max(fit.evidence, _CREDIBLE * usual)
    if order != given and -posed(order).pose_cost > to_beat + _FAR_BETTER * usual:
        raise poor_fit(
            "The channels or columns seem to be mixed up: it fits if those given as "
            f"{', '.join(model.names[index] for index in order)} are taken as {listed}."
        )
    if -plain.pose_cost > to_beat + 2 * _FAR_BETTER * usual:
        raise poor_fit(f"The nuclei lie as in the atlas, but their {listed} do not agree with it.")


def _agreement(fit: FieldFit, model: FeatureModel, ranks: np.ndarray) -> float:
    """The log odds of these ranks, if each nucleus has one of the names expected nearest to it."""
    nearest = KDTree(fit.expected).query(fit.points, _NEAREST)[1]
    return logsumexp(np.take_along_axis(model.log_odds(ranks).T, nearest, 1), axis=1).sum()
