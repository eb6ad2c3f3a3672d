"""Recordings whose tracks are known, made without tracking."""

from dataclasses import replace

import numpy as np

from nucleonym import Nuclei
from nucleonym.recordings import Recording, TrackNames, Tracks, Volumes


def known_recording(volumes, neurons):
    """Return a head that drifts, with its rows shuffled. Volume 15 is marked as blurred.

    Tracks 1 and 2 lie close together. The first three are AVAL, AVAR and an unsure RIML.
    """
    rng = np.random.default_rng(0)
    grid = np.indices((3, 5, neurons // 15 + 1)).reshape(3, -1).T[:neurons]
    shape = 10 + 5 * grid + rng.uniform(-1, 1, (neurons, 3))
    shape[1] = shape[0] + [0, 0, 2]
    expected = shape + np.sin(np.arange(volumes) / 9)[:, None, None] * [0, 2, 3]
    centres = expected + rng.normal(0, 0.2, expected.shape)
    orders = rng.permuted(np.tile(np.arange(neurons), (volumes, 1)), axis=1)
    greens = 150 + 50 * np.sin(np.outer(np.arange(volumes), rng.random(neurons)) / 3)
    each = [
        Nuclei.at(centres[t, order], features={"red": 50, "green": greens[t, order]})
        for t, order in enumerate(orders)
    ]
    faults = tuple("blurred" * (t == 15) for t in range(volumes))
    ids = orders + 1
    ids[15], expected[15] = 0, np.nan
    ids, names = ids.ravel(), TrackNames.blank(neurons)
    names.names[:3], names.confidence[:3] = ["AVAL", "AVAR", "RIML"], [0.99, 0.99, 0.5]
    tracks = Tracks(ids, np.full(len(ids), 0.99), np.zeros_like(ids), expected, shape, faults)
    channels = ("red", "green")
    return Recording(Volumes.of(each, faults=faults), tracks, names, channels, *channels, 0.25)


def row_of(recording, volume, track):
    """Return the row of a track's point in a volume."""
    is_own = (recording.tracks.ids == track) & (recording.volumes.volume_of == volume)
    return int(np.flatnonzero(is_own)[0])


def with_swap(recording, pair, volumes):
    """Return the recording as a tracker leaves it that mistook two nuclei in these volumes.

    The nuclei have to trade places for that, so each is expected nearer to the other.
    """
    old = recording.tracks
    ids, confidence, others = old.ids.copy(), old.confidence.copy(), old.alternatives.copy()
    expected, columns = old.expected.copy(), np.subtract(pair, 1)
    for volume in volumes:
        rows = [row_of(recording, volume, track) for track in pair]
        ids[rows], confidence[rows], others[rows] = pair[::-1], 0.6, pair
        own = old.expected[volume, columns]
        expected[volume, columns] = 0.4 * own + 0.6 * own[::-1]
    tracks = replace(old, ids=ids, confidence=confidence, alternatives=others, expected=expected)
    return recording.with_tracks(tracks)
