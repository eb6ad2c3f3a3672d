"""Which track each nucleus of a reference is. The reference shows the same animal."""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import can_align, fit_affine_robustly, is_flat, spacing, transform
from nucleonym.atlas.calibration import Calibration, Expectation
from nucleonym.atlas.presence import Census
from nucleonym.atlas.training_set import FEWEST_NAMES
from nucleonym.errors import InputError
from nucleonym.naming.discovery.reference import along_midline, atlas_of_copies
from nucleonym.naming.engine import solve
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import Refusal, judge
from nucleonym.nuclei import Nuclei
from nucleonym.progress import ignore
from nucleonym.recordings.recording import Recording
from nucleonym.recordings.tracking.clouds import evenly
from nucleonym.recordings.tracks import NO_TRACK
from nucleonym.settings import Settings


@dataclass(frozen=True)
class SameAnimal:
    """How two views of one animal differ. Lengths are in spacings."""

    postures: int = 40
    """How many postures the atlas of one animal is learned from."""
    bend: float = 0.4
    """The sideways shift at one standard deviation of the length from the middle."""
    noise: tuple[float, float] = (0.2, 0.14)
    """The smooth and the independent displacement of each nucleus."""
    flattest: float = 0.6
    """A body that is flatter than this ratio is taken to lack its z step, and is made rounder."""
    presence: float = 0.9
    """The share of one view's nuclei that the other is expected to have."""
    nameless: float = 0.1
    """The least share of a view's nuclei that the other is expected to lack."""
    least_share: float = 0.15
    """A view with a smaller share of the other's nuclei cannot be placed in it."""
    same_point: float = 0.05
    """A reference is one of the volumes if its nuclei lie this close to that volume's."""
    expectation: Expectation = Expectation(evidence=1.0, chance=-0.1)  # noqa: RUF009 (it is frozen)
    """How views of one animal score. Here a decoy is another animal of the same kind."""


SAME_ANIMAL = SameAnimal()
_COINCIDING, _FEWEST_COINCIDING = 0.8, 3  # a share and a number of the reference's nuclei
_SURELY_APART = 0.9  # the confidence from which a point is no piece of another track's nucleus


class Pairing(NamedTuple):
    """The tracks of the n nuclei of a reference."""

    tracks: np.ndarray
    """(n,) the track of each, or `NO_TRACK`."""
    confidence: np.ndarray
    """(n,) the probability that the track is right; 0 for a nucleus without one."""


def pair_with_tracks(reference: Nuclei, recording: Recording) -> Pairing:
    """Return the track of each nucleus. None has one if the reference is not of this animal."""
    pairing = _by_shape(reference.physical, recording)
    is_named = reference.names != ""
    own = _as_own_volume(reference.centres, is_named, recording)
    if (
        own is None
        and (moved := _onto_likest_volume(reference.physical, pairing, recording)) is not None
    ):
        own = _as_own_volume(moved, is_named, recording)
    if own is None:
        return pairing
    # A nucleus that has no track in its own volume may still have one in the others.
    is_filled = (own.tracks == NO_TRACK) & ~np.isin(pairing.tracks, own.tracks)
    return Pairing(*(np.where(is_filled, *both) for both in zip(pairing, own, strict=True)))


def tracks_to_name(recording: Recording, rows: np.ndarray) -> Pairing:
    """Return the track that the name of each of these points is best given to.

    A named point may be one piece of a nucleus that detection has split, and have a rare track or
    none. Its name then goes to the next likeliest track, if that is expected to name more points.
    """
    tracks, volume_of = recording.tracks, recording.volumes.volume_of[rows]
    own, other, sure = tracks.ids[rows], tracks.alternatives[rows], tracks.confidence[rows]
    lengths = np.bincount(tracks.ids, minlength=len(tracks) + 1)
    lengths[NO_TRACK], places = 0, volume_of * len(lengths)
    is_other = (1 - sure) * lengths[other] > sure * lengths[own]
    is_other &= (sure < _SURELY_APART) & ~np.isin(places + other, places + own)
    return Pairing(np.where(is_other, other, own), np.where(is_other, 1 - sure, sure * (own > 0)))


def _as_own_volume(
    centres: np.ndarray, is_named: np.ndarray, recording: Recording
) -> Pairing | None:
    """Return the tracks of the named (n, 3) input coordinates, if one volume has these points."""
    volumes, tracks = recording.volumes, recording.tracks
    points, wanted = volumes.nuclei.physical, centres * volumes.nuclei.voxel_size
    reach = SAME_ANIMAL.same_point * spacing(tracks.shape)
    distances, nearest = KDTree(wanted).query(points, distance_upper_bound=reach)
    closeness = (2 - distances / reach).clip(0) * (tracks.ids != NO_TRACK)
    volume = np.bincount(volumes.volume_of, closeness).argmax()
    rows = np.flatnonzero((volumes.volume_of == volume) & (distances < reach))
    if len(rows) < max(_COINCIDING * len(centres), _FEWEST_COINCIDING):
        return None
    rows = rows[is_named[nearest[rows]]]
    pairing = _pairing(len(centres), nearest[rows], *tracks_to_name(recording, rows))
    return pairing if pairing.tracks.any() else None


def _onto_likest_volume(
    points: np.ndarray, pairing: Pairing, recording: Recording
) -> np.ndarray | None:
    """Return (n, 3) points in the input's coordinates, laid on the volume of the likest shape."""
    paired, nuclei = pairing.tracks != NO_TRACK, recording.volumes.nuclei
    if not paired.any():
        return None
    places, own = recording.centres[pairing.tracks[paired] - 1] * nuclei.voxel_size, points[paired]
    steps = np.linalg.norm(np.diff(own, axis=0), axis=1)[:, None]
    ratios = np.ma.log(
        np.ma.masked_invalid(np.linalg.norm(np.diff(places, axis=0), axis=2))
    ) - np.ma.log(steps)
    unlike = np.ma.median(np.abs(ratios - np.ma.median(ratios, axis=0)), axis=0)
    likest = places[:, np.where(ratios.count(axis=0) < FEWEST_NAMES, np.inf, unlike).argmin()]
    if not can_align(own, likest):
        return None
    return transform(fit_affine_robustly(own, likest), points) / nuclei.voxel_size


def _by_shape(points: np.ndarray, recording: Recording) -> Pairing:
    """Pair physical (n, 3) points with the tracks, by naming one of the two from the other.

    The recording is the better atlas, since it shows how the animal deforms. But naming allows only
    for a cropped specimen, so a fuller reference is tried as the atlas too.
    """
    numbers, count = recording.followed, len(points)
    tracks, rows, confidence = _matches(_postures(recording), points)
    options = [_pairing(count, rows, tracks, confidence)]
    if count > len(numbers):
        numbered = Nuclei.at(points, names=np.arange(count).astype(str))
        rows, tracks, confidence = _matches([numbered], recording.tracks.shape[numbers - 1])
        options.append(_pairing(count, rows, numbers[tracks], confidence))
    return max(options, key=lambda pairing: pairing.confidence.sum())


def _pairing(count: int, rows: np.ndarray, tracks: np.ndarray, confidence: np.ndarray) -> Pairing:
    pairing = Pairing(np.full(count, NO_TRACK), np.zeros(count))
    pairing.tracks[rows], pairing.confidence[rows] = tracks, confidence
    return pairing


def _postures(recording: Recording) -> list[Nuclei]:
    """Return the tracked points of volumes from all of the recording, named by their numbers."""
    volumes, ids = recording.volumes, recording.tracks.ids
    counts = recording.volume_table["tracked"].to_numpy()
    full = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    postures = []
    for rows in map(volumes.rows, evenly(full, SAME_ANIMAL.postures)):
        points = volumes.nuclei.centres[rows] * volumes.nuclei.voxel_size
        postures.append(Nuclei.at(points, names=ids[rows].astype(str)).take(ids[rows] != NO_TRACK))
    return postures


def _matches(
    postures: list[Nuclei], points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Name (n, 3) points from postures of the same animal, whose names are numbers.

    Return the numbers that were given, their rows, and the probability of each.
    """
    none = np.empty(0, int), np.empty(0, int), np.empty(0)
    fewer, more = sorted([len(postures[0]), len(points)])
    if fewer < max(SAME_ANIMAL.least_share * more, FEWEST_NAMES):
        return none
    if any(is_flat(each) or not spacing(each) for each in (points, *(p.centres for p in postures))):
        return none
    try:
        verdict = judge(Target(Nuclei.at(points), _atlas_of(postures, len(points))))
    except InputError:  # the postures share too few tracks to be aligned
        return none
    if isinstance(verdict, Refusal):
        return none
    result = solve(verdict, "auto", ignore).annotation(np.arange(len(points)), Settings())
    rows = np.flatnonzero(result.nuclei.names != "")
    return result.nuclei.names[rows].astype(int), rows, result.confidence[rows]


def _atlas_of(postures: list[Nuclei], count: int) -> Atlas:
    """Return an atlas of one animal in these and other postures, for a view of `count` nuclei."""
    rng, upright = np.random.default_rng(0), list(map(_along_x, postures))
    bent = [_bent(each, rng) for each in islice(cycle(upright), SAME_ANIMAL.postures)]
    atlas = atlas_of_copies(bent, SAME_ANIMAL.noise)
    presence = SAME_ANIMAL.presence * atlas.presence
    nameless = max(SAME_ANIMAL.nameless * count, count - presence.sum())
    return replace(
        atlas,
        presence=presence,
        census=Census(fewest=1, most=len(presence), nameless=nameless),
        calibration=Calibration(by_position=SAME_ANIMAL.expectation),
    )


def _along_x(nuclei: Nuclei) -> Nuclei:
    """Return the nuclei in spacings, about their middle, with the body's length along x."""
    points = along_midline(nuclei.centres)
    variances, axes = np.linalg.eigh(np.cov(points.T))
    points = (points - points.mean(axis=0)) @ axes
    points[:, 0] *= max(SAME_ANIMAL.flattest * np.sqrt(variances[1] / variances[0]), 1)
    return nuclei.replace(centres=points / spacing(points))


def _bent(nuclei: Nuclei, rng: np.random.Generator) -> Nuclei:
    along = nuclei.centres[:, [2]] / nuclei.centres[:, 2].std()
    sizes = SAME_ANIMAL.bend * np.outer([1, 0.3], [1, 1, 0.3])  # of the square and the cube
    return nuclei.replace(centres=nuclei.centres + along ** [2, 3] @ rng.normal(0, sizes))
