"""Turning the gathered tables into the observations that groups are compared on."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.batch.comparison.observations import Observations, Reporter, Stain
from nucleonym.batch.results.worms import Worm
from nucleonym.batch.summary.gathering import Gathered, Tables
from nucleonym.figures import is_sure
from nucleonym.measurement import Channel
from nucleonym.measurement.notes import SATURATED_SHARE

_LEAST_CHANCE_OF_A_NUCLEUS = 0.6
_DARKEST = 0.05  # the quantile of a worm's backgrounds that stands for no light at all
_NEIGHBOURS, _CLOSEST = 8, 3
# The share of each kind of stray light by which a level may still be off.
_MISJUDGED, _MISJUDGED_GLOW = {"spill": 0.5, "bleed": 0.5, "granules": 1.0}, 0.15


def observe(gathered: Gathered, worms: list[Worm], atlas: Atlas) -> Observations:
    """Return the observations. A cell at the edge of the part in view counts as out of view."""
    cells = gathered.cells
    in_view = cells["missing"].notna() & cells["at_edge"].isna()
    support = cells["support"].fillna(1 - cells["missing"]).where(in_view)
    # A lost cell's name may go, with doubt, to a scrap.
    is_unsupported = ~is_sure(cells["confidence"]) & (support < _LEAST_CHANCE_OF_A_NUCLEUS)
    along, clearance, neighbours = (each.reindex(in_view.index) for each in places_in(atlas))
    return Observations(
        confidence=cells["confidence"].where(in_view & ~is_unsupported),
        support=support,
        missing=cells["missing"].mask(is_unsupported, 1).where(in_view),
        unnamed=cells["unnamed"].fillna(0),
        depth=(cells["z"] - cells["z"].mean()) / cells["z"].std(),
        stain=_stain(gathered),
        reporters={channel: _reporter(gathered, channel, worms) for channel in gathered.reporters},
        along=along,
        clearance=clearance,
        neighbours=neighbours,
        sampling=pd.DataFrame(
            {worm.name: worm.sampling for worm in worms}, ["z", "x"], dtype=float
        ),
        rivals=gathered.rivals,
    )


def places_in(atlas: Atlas) -> tuple[pd.Series, pd.Series, pd.DataFrame]:
    """Return each name's place along the body from 0 to 1, its clearance, and its neighbours."""
    back = -atlas.mean @ atlas.body.axes[0]
    distances, nearest = KDTree(atlas.mean).query(atlas.mean, min(_NEIGHBOURS + 1, len(back)))
    room, names = distances[:, : _CLOSEST + 1].sum(axis=1), np.array(atlas.names, object)
    along, clearance = (back - back.min()) / np.ptp(back), room / np.median(room)
    neighbours = pd.DataFrame(names[nearest[:, 1:]], names)
    return pd.Series(along, names), pd.Series(clearance, names), neighbours


def usual_compartment(gathered: Gathered, channel: str, worms: list[Worm]) -> str | None:
    """Return where a reporter is in most of the worms that express it; None if none says."""
    expresses = gathered.channels[channel]["on"].any()
    stated = (w.channels.get(channel) for w in worms if expresses[w.name])
    counts = Counter(facts.compartment for facts in stated if facts)
    return max(sorted(counts, reverse=True), key=counts.__getitem__, default=None)


def _reporter(gathered: Gathered, channel: str, worms: list[Worm]) -> Reporter:
    tables = gathered.channels[channel]
    is_cytoplasmic = usual_compartment(gathered, channel, worms) == "cytoplasm"
    level = tables["cytoplasm" if is_cytoplasmic else "nuclear"].fillna(tables["corrected_mean"])
    # A user who marks a cell as off says that its light is not the reporter's.
    level = level.mask(tables["marked"] == 0, level.clip(upper=0))
    glow = np.array([worm.channels.get(channel, Channel()).glow for worm in worms], "f4")
    stray = sum(share * tables[kind].fillna(0) for kind, share in _MISJUDGED.items())
    stray += _MISJUDGED_GLOW * glow
    parts = level, tables["on"], (tables["saturated"] > SATURATED_SHARE).astype("f4"), stray
    usable = gathered.is_reporter(channel)
    return Reporter(*(pd.DataFrame(part).where(usable) for part in parts))


def _stain(gathered: Gathered) -> Stain:
    """Return each worm's nuclear stain, which in files without channel names may be any channel."""
    unknown = gathered.cells["confidence"] * np.nan
    titles = np.array([gathered.stains.get(worm, "") for worm in unknown.columns])
    kinds = "corrected_mean", "depth_corrected", "mean", "background", "threshold", "saturated"
    own: Tables = dict.fromkeys(kinds, unknown)
    for title in set(titles) & gathered.channels.keys():
        is_own = np.broadcast_to(titles == title, unknown.shape)
        own = {kind: own[kind].mask(is_own, gathered.channels[title][kind]) for kind in kinds}
    level = own["corrected_mean"].where(own["corrected_mean"] > 0)
    whole = level.mask(own["saturated"] > SATURATED_SHARE)
    light = own["mean"] - own["background"].quantile(_DARKEST)
    return Stain(whole, own["depth_corrected"] / level, whole / light, own["threshold"] / level)
