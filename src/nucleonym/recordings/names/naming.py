"""Naming the tracks of a recording from the best source that there is."""

from collections import Counter

import numpy as np
import pandas as pd

from nucleonym import naming
from nucleonym.atlas import Atlas
from nucleonym.atlas.features import feature_values
from nucleonym.atlas.specimens import name_key
from nucleonym.errors import InputError
from nucleonym.naming.discovery.votes import best_pairs
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore
from nucleonym.recordings.names.pairing import pair_with_tracks, tracks_to_name
from nucleonym.recordings.names.reference import (
    DEFAULT_ATLAS,
    Reference,
    ReferenceInput,
    read_reference,
)
from nucleonym.recordings.recording import Recording, TrackNames
from nucleonym.recordings.tracks import NO_TRACK
from nucleonym.settings import Settings

_NOT_THE_SAME = (
    "The reference does not fit the recording, so the tracks are only numbered. "
    "It may show another animal, or too few of the same nuclei."
)


def name_tracks(
    recording: Recording,
    reference: ReferenceInput | None = None,
    atlas: Atlas | None = None,
    settings: Settings | None = None,
    *,
    on_progress: Listener = ignore,
) -> TrackNames:
    """Return new names for the tracks. Those that a user chose are kept.

    Names come from `reference`, or else from the recording's own table, or else from `atlas`, which
    is by default the built-in head. If the source does not fit, the tracks are only numbered, and
    the notes say so. `settings` are by default the recording's.
    """
    settings = settings or recording.settings
    if reference is not None:
        reference = read_reference(reference, atlas, settings, on_progress=on_progress)
    on_progress(Progress("Naming the tracks", 1.0))
    if len(recording.followed) < 2:
        names = TrackNames.blank(len(recording.tracks))
    elif reference is not None:
        names = _from_reference(recording, reference)
    elif recording.volumes.nuclei.names.any():
        names = _by_vote(recording)
    else:
        names = _by_position(recording, atlas or Atlas.builtin(DEFAULT_ATLAS), settings)
    return _keeping_pinned(names, recording.names)


def _from_reference(recording: Recording, reference: Reference) -> TrackNames:
    pairings = [(each, pair_with_tracks(each.nuclei, recording)) for each in reference.animals]
    animal, pairing = max(pairings, key=lambda both: both[1].confidence.sum())
    if (pairing.tracks == NO_TRACK).all():
        return TrackNames.blank(len(recording.tracks), _NOT_THE_SAME)
    names = animal.nuclei.names
    bearers = Counter(map(name_key, names))  # Of two nuclei with one name, one is wrong.
    confidence = pairing.confidence * animal.confidence / [bearers[name_key(n)] for n in names]
    return _named(recording, pairing.tracks, names, confidence, animal.notes)


def _by_vote(recording: Recording) -> TrackNames:
    """Give each name of the input to the track whose points bear it most surely and most often."""
    names = recording.volumes.nuclei.names
    tracks, sure = tracks_to_name(recording, np.flatnonzero(names != ""))
    points = pd.DataFrame({"name": names[names != ""], "track": tracks.astype(str), "sure": sure})
    points = points[tracks != NO_TRACK]
    points["name"] = points.groupby(points["name"].map(name_key))["name"].transform("first")
    votes = points.groupby(["track", "name"])["sure"].agg(["sum", "max"])
    # Squares make a few stray votes count for little, and leave an even split in doubt.
    weights = votes["sum"] ** 2 + 1e-12
    by_track, by_name = (weights.groupby(level).transform("sum") for level in ("track", "name"))
    confidence = votes["max"] * weights / (by_track + by_name - weights)
    won = confidence.loc[list(best_pairs(votes["sum"].to_dict()).items())].reset_index().to_numpy()
    return _named(recording, won[:, 0].astype(int), won[:, 1], won[:, 2].astype(float))


def _by_position(recording: Recording, atlas: Atlas, settings: Settings) -> TrackNames:
    """Name the tracks in their mean posture, as one specimen."""
    numbers, features = recording.followed, atlas.features.names if atlas.features else ()
    values = pd.DataFrame(feature_values(recording.volumes.nuclei, features), columns=features)
    typical = values.groupby(recording.tracks.ids).median().loc[numbers]
    # A recording's "red" and "green" are a marker and an indicator, unless it has every colour.
    colours = dict(typical.items()) if typical.notna().any().all() else {}
    nuclei = Nuclei.at(recording.tracks.shape[numbers - 1], features=colours)
    mirrored = settings.for_scan(recording.source.z_reversed).naming.mirrored
    try:
        result = naming.annotate_points(nuclei, atlas, mirrored=mirrored)
    except InputError:
        note = f'The atlas "{atlas.info.title}" does not fit, so the tracks are only numbered.'
        return TrackNames.blank(len(recording.tracks), note)
    note = (
        f'The tracks were named by position, with the atlas "{atlas.info.title}". '
        "A reference of the same animal gives surer names."
    )
    notes = tuple(filter(None, [note, result.handedness_note]))
    return _named(recording, numbers, result.nuclei.names, result.confidence, notes)


def _named(
    recording: Recording,
    tracks: np.ndarray,
    names: np.ndarray,
    confidence: np.ndarray,
    notes: tuple[str, ...] = (),
) -> TrackNames:
    """Return the names of all tracks, given those of some. `NO_TRACK` and "" are passed over."""
    result, given = TrackNames.blank(len(recording.tracks)), (tracks != NO_TRACK) & (names != "")
    result.names[tracks[given] - 1] = names[given]
    result.confidence[tracks[given] - 1] = confidence[given]
    return result._replace(notes=notes)


def _keeping_pinned(new: TrackNames, old: TrackNames) -> TrackNames:
    """Return the new names with the user's own, which no other track may then have."""
    pinned = np.array(sorted(old.pinned), int) - 1
    taken = set(map(name_key, old.names[pinned]))
    is_taken = [name_key(name) in taken for name in new.names]
    names, confidence = np.where(is_taken, "", new.names), np.where(is_taken, 1.0, new.confidence)
    names[pinned], confidence[pinned] = old.names[pinned], 1.0
    return TrackNames(names, confidence, old.pinned, new.notes)
