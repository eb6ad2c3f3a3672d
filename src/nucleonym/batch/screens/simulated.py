"""Simulated worms as the files that a microscope would give."""

import numpy as np
import tifffile

from nucleonym.files import PathLike, atomic_path
from nucleonym.simulation import SimulatedWorm, simulate_worm


def write_sample(path: PathLike, seed: int = 0, scale: float = 1.0) -> SimulatedWorm:
    """Write an OME-TIFF with the channels DAPI and GFP, and return the truth about it."""
    worm = simulate_worm(seed, scale=scale, reporter=True)
    write_simulated(worm, path)
    return worm


def write_simulated(worm: SimulatedWorm, path: PathLike) -> None:
    """Write a simulated worm, or a field of view of several, that has a reporter."""
    assert worm.reporter is not None
    steps = zip("ZYX", worm.voxel_size.tolist(), strict=True)
    metadata = {f"PhysicalSize{axis}": step for axis, step in steps}
    metadata |= {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    with atomic_path(path) as temporary:
        channels = np.stack([worm.image, worm.reporter])
        tifffile.imwrite(temporary, channels, ome=True, photometric="minisblack", metadata=metadata)
