"""What the animals of a results folder say about which of them are mirror images."""

from collections import defaultdict

from scipy.special import expit

from nucleonym import naming
from nucleonym.batch.results.record import Record

SETTLED_LOG_ODDS = 15.0
"""The log odds that a user's decision on left and right counts as."""
# Priors are rounded, or dropped if they hardly matter, so that one more worm refreshes few others.
_STEP, _LEAST_EFFECT = 0.25, 0.01


def mirrored_priors(records: list[Record]) -> dict[str, dict[str, float]]:
    """Return the `Record.priors` of each scene, whichever runs the scenes came from.

    Handedness is relative to an atlas, so each atlas's worms are pooled apart. A corrected worm
    gives evidence and takes none: it stays as its user left it. Evidence is pooled as if every
    stack had been scanned upward.
    """
    pools = defaultdict(list)
    for record in records:
        for worm in [] if record.is_outdated else record.worms:
            if worm.quality and (own := worm.mirrored_log_odds) is not None:
                is_given = worm.is_corrected or record.settings.naming.mirrored is not None
                is_open = record.mirrored is None or is_given
                settled = 0 if is_open else SETTLED_LOG_ODDS * (1 if record.mirrored else -1)
                upward = -own if worm.z_reversed else own
                pools[worm.quality.atlas_checksum].append((record.name, worm, upward, settled))
    priors: dict[str, dict[str, float]] = {record.name: {} for record in records}
    for pool in pools.values():
        pooled = naming.pooled_priors([own + settled for *_, own, settled in pool])
        for (scene, worm, own, settled), of_others in zip(pool, pooled, strict=True):
            prior = settled or _STEP * round(of_others / _STEP)
            if not worm.is_corrected and abs(expit(own + prior) - expit(own)) > _LEAST_EFFECT:
                priors[scene][worm.name] = -prior if worm.z_reversed else prior
    return priors
