"""Other ways to link segments. Each gives a tube id for every segment."""

import warnings

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

DISTANCES = (4, 6, 9, 13, 19, 28)


def _centres(segments):
    return pd.DataFrame(
        {"frame": segments.slices, "y": segments.positions.real, "x": segments.positions.imag}
    )


def with_laptrack(segments, distance, gap):
    import networkx as nx
    from laptrack import LapTrack

    tracker = LapTrack(
        cutoff=distance**2,
        gap_closing_cutoff=distance**2 if gap else False,
        gap_closing_max_frame_count=2,
    )
    centres = np.split(_centres(segments)[["y", "x"]].to_numpy(), segments.bounds[1:-1])
    ids = np.zeros(len(segments), int)
    for number, track in enumerate(nx.weakly_connected_components(tracker.predict(centres)), 1):
        ids[[segments.bounds[level] + index for level, index in track]] = number
    return ids


def with_trackpy(segments, distance, gap):
    import trackpy

    trackpy.quiet()
    trackpy.linking.Linker.MAX_SUB_NET_SIZE_ADAPTIVE = 10
    with warnings.catch_warnings(action="ignore"):
        tracks = trackpy.link(
            _centres(segments), distance, memory=gap, adaptive_stop=0.5, adaptive_step=0.9
        )
    return tracks.sort_index()["particle"].to_numpy() + 1


def with_overlap(segments, least, gap):
    """The Hungarian method on intersection over union, slice by slice."""
    ids = np.arange(1, len(segments) + 1)
    continued, entered = np.zeros((2, len(segments)), bool)
    for step in range(1, gap + 2):
        for level in range(len(segments.counts) - step):
            here = np.arange(*segments.bounds[level : level + 2])
            there = np.arange(*segments.bounds[level + step : level + step + 2])
            here, there = here[~continued[here]], there[~entered[there]]
            reach = 2 * (segments.widths + np.abs(segments.elongations))
            apart = np.abs(segments.positions[here, None] - segments.positions[there])
            a, b = np.nonzero(apart < reach[here, None] + reach[there])
            shared = segments.shared_area(here[a], there[b], np.zeros(len(a), complex))
            iou = np.zeros(apart.shape)
            iou[a, b] = shared / (segments.areas[here[a]] + segments.areas[there[b]] - shared)
            a, b = linear_sum_assignment(np.where(iou > least, -iou, 0))
            kept = iou[a, b] > least
            continued[here[a[kept]]] = entered[there[b[kept]]] = True
            ids[there[b[kept]]] = here[a[kept]] + 1
    while not np.array_equal(ids, ids[ids - 1]):
        ids = ids[ids - 1]
    return ids


PEERS = {
    "overlap": (with_overlap, (0, 0.05, 0.1, 0.2, 0.3, 0.5)),
    "laptrack": (with_laptrack, DISTANCES),
    "trackpy": (with_trackpy, DISTANCES),
}
