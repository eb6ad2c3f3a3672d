"""What holds for a whole channel of one animal, as opposed to one of its nuclei."""

from dataclasses import dataclass
from typing import Literal

Compartment = Literal["nucleus", "cytoplasm"]


@dataclass(frozen=True)
class Channel:
    """What measuring found out about a channel in one animal. Levels are in its grey levels."""

    is_stain: bool = False
    """Whether the channel is the nuclear stain, which is the control for the others."""
    compartment: Compartment = "nucleus"
    """The compartment that the channel's light seems to be in.

    The nuclei's `level` and `on` are of this compartment.
    """
    threshold: float = 0.0
    """The level that noise alone does not reach. Stray light raises it for single nuclei."""
    given_threshold: float | None = None
    """The level above which the user says that a cell is on, in place of the automatic calls."""
    shift: tuple[int, int, int] = (0, 0, 0)
    """The z, y, x voxels by which the channel's nuclei lie beside their masks, and are measured."""
    fading: float = 0.0
    """The share of the stain's light that is lost from the animal's lowest z to its highest.

    It is negative if the light grows with z, and the same in all channels.
    """
    bleed_through: float = 0.0
    """The share of the stain's grey levels that shows in this channel too."""
    glow: float = 0.0
    """How much brighter the body is than what lies outside it; 0 unless that is clear."""
