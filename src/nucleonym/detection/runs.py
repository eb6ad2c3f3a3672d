"""Run-length encoding, so that work on masks follows the foreground and not the image."""

from typing import NamedTuple

import numpy as np


class RunLengths(NamedTuple):
    """The runs of n masks, by id and then in reading order."""

    ids: np.ndarray
    """(n,) ascending, without 0."""
    bounds: np.ndarray
    """(n + 1,) mask i has the runs from `bounds[i]` to `bounds[i + 1]`."""
    starts: np.ndarray
    """(runs,) indices into the flattened array."""
    lengths: np.ndarray
    """(runs,)"""


def encode_runs(labels: np.ndarray) -> RunLengths:
    """Runs of one id along the last axis. Flatten `labels` to let them go on past a row's end."""
    flat = labels.ravel()
    changes = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
    changes[:: labels.shape[-1]] = True
    edges = np.flatnonzero(changes)
    values = flat[edges[:-1]]
    runs = np.flatnonzero(values)
    runs = runs[np.argsort(values[runs], kind="stable")]
    ids, firsts = np.unique(values[runs], return_index=True)
    return RunLengths(ids, np.append(firsts, len(runs)), edges[runs], edges[runs + 1] - edges[runs])
