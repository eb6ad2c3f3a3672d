"""The default method: the best cycle cover, under a link model that is learned in turn with it."""

import numpy as np

from nucleonym.progress import Listener, Progress, ignore
from nucleonym.tubes.cycle_cover import best_cover
from nucleonym.tubes.drift import Drift
from nucleonym.tubes.features import LinkFeatures
from nucleonym.tubes.graph import CHUNK, Links
from nucleonym.tubes.link_model import LinkModel
from nucleonym.tubes.neighbours import Neighbours
from nucleonym.tubes.segments import Segments
from nucleonym.tubes.settings import TubeSettings

_ROUNDS = 6
_CONFIDENT, _PRUNED = 2.0, -12.0  # margins over the rival links, in log odds


def assign(
    segments: Segments,
    neighbours: Neighbours,
    drift: Drift,
    links: Links,
    settings: TubeSettings,
    on_progress: Listener = ignore,
) -> tuple[Links, Drift]:
    """Return the links that make up the tubes, and the drift refitted to them."""
    features = LinkFeatures(segments, neighbours, drift, links[:0], settings.max_gap + 1)
    model = LinkModel.initial(features, links)
    chosen = links[:0]
    for turn in range(_ROUNDS):
        gains = np.empty(len(links))
        for start in range(0, len(links), CHUNK):
            on_progress(Progress("Linking", (turn + start / len(links)) / _ROUNDS))
            gains[start : start + CHUNK] = model.gains(links[start : start + CHUNK])
        rows = _solve(links, gains, model.clutter_gains())
        previous, chosen = chosen, links[rows]
        settled = turn > 1 and _converged(previous, chosen, len(segments))
        if settled or turn == _ROUNDS - 1 or not len(chosen):
            break
        margins = _margins(len(segments), links, gains, rows)
        positive = links[gains > 0]
        isolated = np.ones(len(segments), bool)
        isolated[positive.sources] = isolated[positive.targets] = False
        if settings.remove_drift:
            model = model.with_drift_of(chosen)
        model = model.refitted(chosen, chosen[margins[rows] > _CONFIDENT], isolated)
        links = links[(margins > _PRUNED) | (gains > 0)]
    return chosen, model.features.drift


def _solve(links: Links, gains: np.ndarray, clutter_gains: np.ndarray) -> np.ndarray:
    """Return the rows of `links` in the best cover, where a segment may also link to itself."""
    each = np.arange(len(clutter_gains))
    rows = best_cover(
        len(each),
        np.concatenate([links.sources, each]),
        np.concatenate([links.targets, each]),
        np.concatenate([gains, clutter_gains]),
    )
    return rows[rows < len(links)]


def _margins(count: int, links: Links, gains: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return roughly each link's lead over its rivals, in log odds; negative if not chosen."""
    held_out, held_in = np.zeros((2, count))
    held_out[links.sources[rows]] = held_in[links.targets[rows]] = gains[rows]
    margins = gains - np.minimum(held_out[links.sources], held_in[links.targets])
    rivals = np.where(gains > 0, gains, 0)
    rivals[rows] = 0
    best_out, best_in = np.zeros((2, count))
    np.maximum.at(best_out, links.sources, rivals)
    np.maximum.at(best_in, links.targets, rivals)
    margins[rows] = gains[rows] - (best_out[links.sources[rows]] + best_in[links.targets[rows]]) / 2
    return margins


def _converged(previous: Links, chosen: Links, count: int) -> bool:
    """Return whether so few links changed that another round would teach the model nothing."""
    before, after = np.zeros((2, count), int)
    before[previous.sources], after[chosen.sources] = previous.targets, chosen.targets
    return bool(np.mean(before != after) < 2e-4)
