"""Simulated stacks of NeuroPAL heads, from an atlas's statistics of positions and colours."""

from dataclasses import dataclass

import numpy as np

from nucleonym.atlas import Atlas
from nucleonym.atlas.presence import with_total
from nucleonym.errors import InputError
from nucleonym.nuclei import COLOURS, Nuclei
from nucleonym.simulation.worm import simulate_worm
from nucleonym.simulation.worm_anatomy import pushed_apart
from nucleonym.simulation.worm_optics import photograph
from nucleonym.specimen import MICRONS, Source, Specimen

_L1_SPACING = 13.5  # voxels between the neighbours that `simulate_worm` is made for
_SCALE = 0.6  # gives pixels of about 0.35 µm
_Z_STEP = 2  # pixels
_SEEN = 0.93  # share of the atlas's names
_BRIGHTNESS = (120, 320)  # the range of a channel's gain; bright nuclei saturate, as real ones do


@dataclass(frozen=True, eq=False)
class SimulatedHead:
    """A simulated stack and its truth."""

    channels: tuple[np.ndarray, ...]
    """(Z, Y, X) uint8 red, green, blue, and the marker of all neurons."""
    nuclei: Nuclei
    """True centres in voxels, names, and colours from 0 to 1."""
    labels: np.ndarray
    """(Z, Y, X) uint16 true masks, numbered by `nuclei.ids`."""

    channel_names = (*COLOURS, "white")

    @property
    def voxel_size(self) -> np.ndarray:
        """(3,) the size of a voxel in µm."""
        return self.nuclei.voxel_size

    @property
    def specimen(self) -> Specimen:
        """The stack, as if read from a file."""
        source = Source(unit=MICRONS)
        return Specimen(
            self.channels, self.channel_names, voxel_size=self.voxel_size, source=source
        )


def simulate_head(seed: int = 0, *, nuclei: Nuclei | None = None) -> SimulatedHead:
    """Render a random specimen of the built-in adult head, or else `nuclei`.

    Given nuclei need centres in µm, and the features red, green and blue from 0 to 1.
    """
    rng, atlas = np.random.default_rng(seed), Atlas.builtin("adult-head")
    if nuclei is None:
        assert atlas.features is not None
        colours = dict(zip(COLOURS, atlas.features.sample(rng).T, strict=True))
        chances = with_total(atlas.presence, _SEEN * len(atlas.names))
        nuclei = Nuclei.at(atlas.sample(rng), names=atlas.names, features=colours)
        nuclei = nuclei.take(rng.random(len(nuclei)) < chances)
    if not nuclei.features.keys() >= set(COLOURS):
        raise InputError("The nuclei to render need the features red, green and blue.")
    magnification = _L1_SPACING / atlas.spacing
    centres = pushed_apart(magnification * nuclei.physical, rng)
    marker = simulate_worm(seed, nuclei=Nuclei.at(centres, names=nuclei.names), scale=_SCALE)
    stains = (rng.uniform(*_BRIGHTNESS) * np.r_[0, nuclei.features[colour]] for colour in COLOURS)
    channels = [photograph(stain.astype("f4")[marker.labels], _SCALE, rng) for stain in stains]
    step = np.array([_Z_STEP, 1, 1])
    truth = Nuclei.at(
        marker.nuclei.centres / step,
        names=nuclei.names,
        voxel_size=step / (magnification * _SCALE),
        features=nuclei.features,
    )
    slices = tuple(image[::_Z_STEP].copy() for image in (*channels, marker.image))
    return SimulatedHead(slices, truth, marker.labels[::_Z_STEP].copy())
