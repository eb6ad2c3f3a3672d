"""The constants of tracking. Lengths are in spacings, the median distance between neighbours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tracking:
    """How an animal is learned from its recording, and how volumes are fitted to it."""

    fewest_nuclei: int = 6
    """A volume with fewer nuclei cannot be posed, and counts as empty."""
    most_nuclei: int = 3000
    """A recording with more nuclei in a volume is refused."""
    modes: int = 36
    """How many modes of deformation are kept."""
    bends: tuple[float, float] = (1.5, 1.5)
    """Any animal deforms by this much, over this many standard deviations of its length."""
    ripples: tuple[float, float] = (0.25, 0.5)
    """The same for deformations on a smaller scale."""
    first_scatter: float = 0.25
    """How far a nucleus strays from where the others put it, until that is learned."""
    least_scatter: float = 0.04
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
    first_sample: int = 60
    """How many volumes are posed at first."""
    rounds: tuple[tuple[int, float], ...] = (
        (60, 0.2),
        (60, 0.4),
        (60, 0.6),
        (120, 0.8),
        (240, 1),
        (480, 1),
        (480, 1),
        (480, 1),
        (0, 1),
    )
    """For each round of learning, how many volumes are then posed, and the share that it uses."""
    good_score: float = 0.9
    """A volume with this share of the median score is not searched again."""
    no_cells: float = 0.6
    """The blur at which the animal shows its shape but not its nuclei."""
    least_evidence: float = 0.2
    """The log odds, per point, by which a volume must show the nuclei and not just the shape."""
    memory: int = 2
    """So many volumes on either side tell where a nucleus lies now, and whether it is in view."""
    caution: float = 3.0
    """Confidences allow for this many times the learned scatter, which flatters the tracks."""
    pin_memory: float = 8.0
    """The number of volumes over which the pull of a correction falls to a third."""
    rarest: float = 0.1
    """The share of the volumes that must show a nucleus for it to get a track."""
    gathering: float = 0.45
    """Spare nuclei within this distance of each other may be one that has no track yet."""
    candidates: int = 6
    """How many nuclei each track may take."""


TRACKING = Tracking()
