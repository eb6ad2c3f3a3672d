"""A recording as named byte strings: the members of its file, and the rows of an autosave."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, PositiveFloat, SerializeAsAny

from nucleonym.archives import Shapes, check_format, pack_array, unpack_arrays
from nucleonym.files import PathLike
from nucleonym.nuclei import Nuclei
from nucleonym.recordings.recording import Recording, TrackNames
from nucleonym.recordings.tracks import NO_TRACK, Tracks
from nucleonym.recordings.volumes import Volumes
from nucleonym.review.files.members import NUCLEUS_SHAPES, fields_of
from nucleonym.review.files.source_link import SourceLink
from nucleonym.settings import RecordingSettings, Settings

VERSION = 1
MANIFEST = "recording.json"
_BLOCK = 64  # volumes whose tracks are stored together; a correction changes one or two blocks
_ROOT = Path("/")

_OF_POINTS: Shapes = {"ids": ("n",), "confidence": ("n",), "alternatives": ("n",)}


class _AboutRecording(BaseModel):
    """The fields of a `Recording` that are stored as they are."""

    channels: tuple[str, ...]
    marker: str
    indicator: str
    interval: PositiveFloat | None
    settings: SerializeAsAny[Settings | RecordingSettings]
    notes: tuple[str, ...]


class _Manifest(_AboutRecording):
    """What a recording holds besides arrays."""

    format: str = "nucleonym recording"
    version: int = VERSION
    source: SourceLink
    features: list[str]
    pins: dict[int, int]
    names: list[str]
    name_confidence: list[float]
    pinned_names: list[int]
    name_notes: tuple[str, ...]


def to_members(recording: Recording, folder: PathLike = _ROOT) -> dict[str, bytes]:
    """Return the members of a file in `folder`. A correction changes only a few small ones."""
    volumes, tracks, names = recording.volumes, recording.tracks, recording.names
    manifest = _Manifest(
        source=SourceLink.of(recording.source, folder),
        features=list(volumes.nuclei.features),
        pins={int(row): int(track) for row, track in tracks.pins.items()},
        names=names.names.tolist(),
        name_confidence=names.confidence.tolist(),
        pinned_names=sorted(map(int, names.pinned)),
        name_notes=names.notes,
        **fields_of(_AboutRecording, recording),
    )
    arrays = {"tracks/shape": tracks.shape, "tracks/faults": np.array(tracks.faults, object)}
    for block, within, rows in _blocks(volumes):
        arrays |= {block + name: getattr(tracks, name)[rows] for name in _OF_POINTS}
        arrays[block + "expected"] = tracks.expected[within]
    return {
        MANIFEST: manifest.model_dump_json(indent=1).encode(),
        **_volume_members(volumes),
        **_packed(arrays),
    }


def from_members(members: Mapping[str, bytes], folder: Path = _ROOT) -> Recording:
    """Return the recording of a file in `folder`.

    Unsound members raise KeyError, TypeError or ValueError.
    """
    fields = json.loads(members[MANIFEST])
    check_format(fields, "recording", VERSION)
    manifest = _Manifest.model_validate(fields)
    volumes = _volumes(members, manifest.features)
    names = TrackNames(
        np.array(manifest.names, object),
        np.array(manifest.name_confidence, float).reshape(len(manifest.names)),
        frozenset(manifest.pinned_names),
        manifest.name_notes,
    )
    if not {manifest.marker, manifest.indicator, *manifest.channels} <= {"", *manifest.features}:
        raise ValueError("a channel has no levels")
    return Recording(
        volumes,
        _tracks(members, volumes, len(manifest.names), manifest.pins),
        names,
        source=manifest.source.source(folder),
        **fields_of(_AboutRecording, manifest),
    )


def _blocks(volumes: Volumes) -> Iterator[tuple[str, slice, slice]]:
    """Yield the folder, the volumes and the rows of each block."""
    for first in range(0, len(volumes), _BLOCK):
        stop = min(first + _BLOCK, len(volumes))
        yield f"tracks/{first}/", slice(first, stop), slice(*volumes.starts[[first, stop]])


def _packed(arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    return {f"{name}.npy": pack_array(array) for name, array in arrays.items()}


@lru_cache(maxsize=1)  # the volumes are most of a recording, and no correction changes them
def _volume_members(volumes: Volumes) -> dict[str, bytes]:
    nuclei = volumes.nuclei
    arrays = {name: getattr(nuclei, name) for name in NUCLEUS_SHAPES}
    arrays |= {f"feature-{n}": values for n, values in enumerate(nuclei.features.values())}
    arrays |= {"times": volumes.times, "starts": volumes.starts}
    arrays["faults"] = np.array(volumes.faults, object)
    return _packed({f"volumes/{name}": array for name, array in arrays.items()})


def _volumes(members: Mapping[str, bytes], titles: list[str]) -> Volumes:
    features = {f"feature-{number}": ("n",) for number in range(len(titles))}
    shapes = {"times": ("T",), "starts": ("T + 1",), "faults": ("T",)}
    arrays: dict[str, Any] = unpack_arrays(members, NUCLEUS_SHAPES | features | shapes, "volumes/")
    columns = dict(zip(titles, map(arrays.__getitem__, features), strict=True))
    nuclei = Nuclei(**{name: arrays[name] for name in NUCLEUS_SHAPES}, features=columns)
    volumes = Volumes(arrays["times"], arrays["starts"], nuclei, tuple(arrays["faults"]))
    if volumes.starts[0] or not len(volumes.volume_of) == volumes.starts[-1] == len(nuclei):
        raise ValueError("the volumes do not hold the points")
    return volumes


def _tracks(
    members: Mapping[str, bytes], volumes: Volumes, count: int, pins: dict[int, int]
) -> Tracks:
    of_block = {**_OF_POINTS, "expected": ("T", count, 3)}
    blocks = [
        unpack_arrays(members, of_block, block, n=rows.stop - rows.start, T=own.stop - own.start)
        for block, own, rows in _blocks(volumes)
    ]
    whole = unpack_arrays(members, {"shape": (count, 3), "faults": (len(volumes),)}, "tracks/")
    joined = {name: np.concatenate([block[name] for block in blocks]) for name in of_block}
    numbers = np.concatenate([joined["ids"], joined["alternatives"], list(pins.values())])
    if not np.isin(numbers, [NO_TRACK, *range(1, count + 1)]).all():
        raise ValueError("a point has a track that there is not")
    if not all(0 <= row < len(volumes.nuclei) for row in pins):
        raise ValueError("a point is pinned that there is not")
    return Tracks(**joined, shape=whole["shape"], faults=tuple(whole["faults"]), pins=pins)
