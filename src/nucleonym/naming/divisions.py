"""Cells that may have divided: a specimen has the mother or both her daughters, never all three."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from nucleonym.atlas import Atlas
from nucleonym.naming.confidence import decide
from nucleonym.naming.field_fit import FieldFit

_AXES = ("ap", "lr", "dv")  # the letters that a daughter's name adds to her mother's
_COMPLEMENTARY = 0.25  # how far from 1 the presences of mother and daughter may sum
_DIVIDED = np.array([-1, 1, 1])  # what the presence of each member says of a division
_MOST_LOG_ODDS = 3.0


def families(atlas: Atlas) -> np.ndarray:
    """(k, 3) mothers and their daughters, where the atlas's specimens have one or the other."""
    index_of = {name: index for index, name in enumerate(atlas.names)}
    trios = (
        [index_of.get(name + end, -1) for end in ("", *axis)] for name in index_of for axis in _AXES
    )
    found = np.array([trio for trio in trios if min(trio) >= 0], int).reshape(-1, 3)
    return found[np.abs(atlas.presence[found] @ [1, 0.5, 0.5] - 1) < _COMPLEMENTARY]


def with_divisions_judged(fit: FieldFit) -> FieldFit:
    """The fit, with each name's presence following from how well its relatives are matched."""
    members = families(fit.target.atlas)
    if not len(members) or fit.target.atlas.census is None:
        return fit
    marginals, matches = decide(fit)
    presence = fit.target.presence.copy()
    before, after = presence[members], 1 - marginals.probabilities[members, -1].clip(1e-3, 1 - 1e-3)
    votes = _DIVIDED * (logit(after) - logit(before)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    log_odds = logit((before @ _DIVIDED + 1) / 3) + votes.sum(axis=1)
    # Each name's own vote is left out, since the next matching casts it again.
    presence[members] = expit(_DIVIDED * (log_odds[:, None] - votes)).clip(0.01, 0.99)
    target = replace(fit.target, known_presence=presence)
    return replace(marginals.fit, target=target).refitted(matches, 0)
