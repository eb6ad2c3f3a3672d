"""Which cells one group has and the other lacks."""

import numpy as np
import pandas as pd

from nucleonym.batch.comparison import changes, misnaming, statistics
from nucleonym.batch.comparison.design import FEWEST_WORMS, Design
from nucleonym.batch.comparison.imaging import Imaging, clear_sign
from nucleonym.batch.comparison.observations import Observations
from nucleonym.batch.comparison.stages import could_follow_stage
from nucleonym.batch.comparison.statistics import FALSE_DISCOVERY_RATE, Prior

_ERROR_SHARE = 0.5
_LEAST_GAP = 0.2  # in the share of worms that lack the cell
_FEWEST_MISSING = 3
_PEERS = 60  # the cells, as crowded as a cell is, whose misses it is judged against
_PEERS_WEIGHT = 20  # the weight, in worms, of the peers' variance in a cell's own
_LEAST_VARIANCE = 0.1**2
_MOST_OF_A_GROUP = 0.8
_MORE_MISSES = 2.0  # the ratio of the groups' misses from which their images are not alike
_PEERS_GAP = 0.02
_UNSAFE = 2 / 3  # the share of cells that are too crowded, or too faint, to be safe in other images


def compare_presence(observed: Observations, design: Design, imaging: Imaging) -> pd.DataFrame:
    """Return a row for each cell. It is judged against the misses among cells as crowded as it."""
    absence, missing = 1 - observed.support[design.worms], observed.missing[design.worms]
    table = pd.DataFrame(design.count_columns(missing) | design.columns("share_missing", missing))
    fewest, (share, control_share) = np.minimum(*design.counts(missing)), design.means(missing)
    gap = share - control_share
    is_large = gap.abs() >= np.minimum(share, control_share).clip(lower=_LEAST_GAP)
    is_large &= (gap.abs() * fewest).round() >= _FEWEST_MISSING

    # Leaving out cells that are seldom missing is blind to the groups, and so biases no test.
    tested = (missing.sum(axis=1) >= _FEWEST_MISSING) & (fewest >= FEWEST_WORMS)
    prior = Prior(_usual_variance(observed, absence, design)[tested].to_numpy(), _PEERS_WEIGHT)
    contrasts = statistics.relabelled_contrasts(absence[tested], design, prior)
    ranks = contrasts.p_values(least=_LEAST_GAP)
    table.loc[tested, "p_value"] = statistics.relabelling_p_values(contrasts.p_values())

    def rates(counted: pd.Series) -> pd.Series:
        own = np.where(counted[tested], ranks[0], 1)
        fdr = statistics.false_discovery_rates(own, ranks, _ERROR_SHARE, are_exact=False)
        return pd.Series(fdr, table.index[tested]).reindex(table.index)

    seems_clear = rates(is_large) <= FALSE_DISCOVERY_RATE
    is_fragile = _is_easily_missed(observed, absence, design, np.sign(gap))
    blur = imaging.blur or _more_misses(absence[~seems_clear], design)
    # Imaging counts either way: a nucleus that the worse images lose passes its name to another.
    withheld = {
        changes.STAGE: could_follow_stage(absence, design),
        changes.BLUR: is_fragile & bool(blur),
        changes.NOISE: is_fragile & bool(imaging.noise),
        changes.EXPOSURE: is_fragile & imaging.is_exposure_clear,
        changes.DEPTH: is_fragile & imaging.is_depth_clear,
        changes.DOUBTFUL: misnaming.could_exchange_names(observed, gap, is_large, design),
    }
    # What is withheld must not count as a discovery, or it would let weaker ones pass.
    table["fdr"] = rates(is_large & ~pd.concat(withheld, axis=1).any(axis=1))
    is_clear = table["fdr"] <= FALSE_DISCOVERY_RATE
    found = {
        **design.unseen(missing),
        **{cause: seems_clear & rows for cause, rows in withheld.items()},
        changes.DAY: is_clear & design.is_confounded,
        changes.LOST: is_clear & (gap > 0),
        changes.GAINED: is_clear,
        changes.TOO_FEW: (fewest < FEWEST_WORMS) | (gap.abs() == 1),
    }
    return table.assign(change=changes.first_that_holds(found, changes.UNCLEAR))


def _usual_variance(observed: Observations, absence: pd.DataFrame, design: Design) -> pd.Series:
    """Return how much each cell's absence would vary by chance. It is blind to the groups.

    A cell is missed by chance if its peers are, or if it is in doubt even in the worms that show
    it best. Those are counted so that they could all be of the group that has it.
    """
    best = _MOST_OF_A_GROUP * min(map(len, design.pair)) / len(design.worms)
    of_peers = _among_peers(absence.var(axis=1), observed.clearance).clip(lower=_LEAST_VARIANCE)
    return of_peers + absence.T.quantile(best)


def _among_peers(values: pd.Series, clearance: pd.Series) -> pd.Series:
    """Return the mean value of the other cells that are about as crowded as each."""
    ordered = values[clearance.sort_values(kind="stable").index].dropna()
    window = ordered.rolling(_PEERS + 1, min_periods=1, center=True)
    return ((window.sum() - ordered) / (window.count() - 1).clip(lower=1)).reindex(values.index)


def _more_misses(absence: pd.DataFrame, design: Design) -> int:
    """Return 1 or -1 if cells at large are missed clearly more in the group or the control."""
    in_both = absence[np.minimum(*design.counts(absence)) > 0]
    return clear_sign(np.log2(in_both.sum() + _FEWEST_MISSING), design, _MORE_MISSES)


def _is_easily_missed(
    observed: Observations, absence: pd.DataFrame, design: Design, way: pd.Series
) -> pd.Series:
    """Return whether worse images could lose each cell.

    They could if it is crowded or faint, or if its peers are lost too.
    """
    contrast = np.fmax(*design.means(observed.sure(observed.stain.contrast)))
    noise = np.fmin(*design.means(observed.sure(observed.stain.noise)))
    peers_gap = _among_peers(np.subtract(*design.means(absence)), observed.clearance)
    is_faint = (contrast < contrast.quantile(_UNSAFE)) | (noise > noise.quantile(1 - _UNSAFE))
    has_room = observed.clearance > observed.clearance.quantile(_UNSAFE)
    return ~has_room | is_faint | (way * peers_gap > _PEERS_GAP)
