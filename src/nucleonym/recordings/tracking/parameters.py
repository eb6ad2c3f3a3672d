"""The constants of tracking. Lengths are in spacings, the median distance between neighbours."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Revision = Literal["add", "join", "keep"]


class Round(NamedTuple):
    """One round of learning the animal."""

    volumes: int
    """How many volumes are posed for it, from all over the recording."""
    share: float
    """The share of the better volumes' evidence that a volume needs to be learned from."""
    revision: Revision
    """Whether it adds tracks, joins those of a split nucleus, or keeps all as they are."""


@dataclass(frozen=True)
class Tracking:
    """How an animal is learned from its recording, and how volumes are fitted to it."""

    fewest_nuclei: int = 6
    """A volume with fewer nuclei cannot be posed, and counts as empty."""
    most_nuclei: int = 3000
    """A recording with more nuclei in a volume is refused."""
    modes: int = 28
    """How many modes of deformation are kept."""
    bends: tuple[float, float] = (0.3, 1.5)
    """How much any animal deforms, and over what distance, in standard deviations of its length."""
    ripples: tuple[float, float] = (0.05, 0.5)
    """The same for deformations on a smaller scale."""
    first_scatter: float = 0.25
    """How far a nucleus strays from where the others put it, until that is learned."""
    least_scatter: float = 0.08
    prior_volumes: float = 2.0
    """The deformations of any animal weigh as much as this many volumes of this one."""
    from_afar: tuple[float, ...] = (1.6, 1.2, 0.9, 0.7, 0.55, 0.42, 0.3, 0.2, 0.1)
    """The blur at each step of annealing, from a start by principal axes."""
    from_near: tuple[float, ...] = (0.7, 0.5, 0.35, 0.2, 0.1)
    """The same from the pose of a neighbouring volume."""
    from_own: tuple[float, ...] = (0.3, 0.15, 0.05)
    """The same from a volume's own pose, after the animal was learned again."""
    rolls: int = 4
    """How many turns about the long axis are tried as starts."""
    references: int = 3
    """How many volumes are tried as the first animal."""
    rounds: tuple[Round, ...] = (
        Round(60, 0.9, "add"),
        Round(60, 0.75, "add"),
        Round(60, 0.65, "add"),
        Round(90, 0.55, "add"),
        Round(150, 0.5, "add"),
        Round(270, 0.45, "add"),
        Round(480, 0.4, "join"),
        Round(480, 0.4, "join"),
        Round(480, 0.4, "keep"),
    )
    """A volume in a wrong pose must not be learned from, or that pose would come to fit."""
    least_share: float = 0.15
    """A volume with less of the better volumes' evidence does not fit."""
    good_score: float = 0.9
    """A volume with this share of the median score is not searched again."""
    no_cells: float = 0.6
    """The blur at which the animal shows its shape but not its nuclei."""
    least_evidence: float = 0.2
    """The log odds, per point, by which a volume must show the nuclei and not just the shape."""
    memory: int = 2
    """So many volumes on either side tell where a nucleus lies now, and whether it is in view."""
    caution: tuple[float, float] = (0.6, 0.2)
    """A factor on the scatter and a blur, for confidences: what is learned flatters the tracks."""
    reach: int = 40
    """A correction can mend so many volumes on either side."""
    reluctance: float = 0.5
    """The log odds against mending each further volume."""
    rarest: float = 0.1
    """The share of the volumes that must show a nucleus for it to get a track."""
    gathering: float = 0.45
    """Spare nuclei within this distance of each other may be one that has no track yet."""
    chance: float = 1e-3
    """The greatest probability that as many stray points would gather there."""
    rivals: tuple[float, float] = (1.5, 0.5)
    """Tracks this close are one if they occur together under this share as often as by chance."""
    pieces: tuple[float, float] = (0.9, 0.15)
    """Tracks this close may be one nucleus, if a lone point lies this share of the way across."""
    candidates: int = 6
    """How many nuclei each track may take."""


TRACKING = Tracking()
