"""Worms at half size with made-up mutations and faults of imaging, and their names."""

import pickle
import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import block_reduce

import nucleonym as nn
from benchmarks.common import worms
from benchmarks.images import ada, aha, true_masks
from nucleonym.atlas.cells import tissue
from nucleonym.simulation import simulate_worm

SCALE, VOXEL, RADIUS = 0.5, 0.24, 3.5  # the last two in µm and in voxels
NAMES = np.array(nn.Atlas.builtin().names)
SOURCES = ("aha-1", "ada-2a", "tables")


class Body(NamedTuple):
    """A stain, the true masks, and the name of each mask by its id."""

    stain: np.ndarray
    masks: np.ndarray
    names: pd.Series


@cache
def _real(source):
    if source == "aha-1":
        return aha().image, true_masks(), aha().truth
    result = nn.annotate_image(ada())  # It has no truth, so its names are model-labelled.
    return ada(), result.labels, result.nuclei


def _spelled(nuclei):
    spelling = {name.upper(): name for name in NAMES}
    return pd.Series([spelling.get(name.upper(), "") for name in nuclei.names], nuclei.ids)


def whole_body(source, number, rng):
    """A simulated worm, a real table as an image, or a real stack binned from a random corner."""
    if source in ("tables", "simulated"):
        table = worms("dev")[number % len(worms("dev"))] if source == "tables" else None
        worm = simulate_worm(int(rng.integers(2**31)), nuclei=table, scale=SCALE)
        return Body(worm.image.astype("f4"), worm.labels, _spelled(worm.nuclei))
    image, masks, nuclei = _real(source)
    box = tuple(slice(start, None) for start in rng.integers(2, size=3))
    image = block_reduce(image[box], 2, np.mean).astype("f4")
    image += rng.standard_normal(image.shape, "f4") * np.sqrt(image.clip(1)) / 2
    return Body(image, masks[box][::2, ::2, ::2].copy(), _spelled(nuclei))


def ablate(body, cells, rng):
    """Fill the nuclei of these cells with their surroundings."""
    boxes = ndimage.find_objects(body.masks)
    for id in body.names.index[body.names.isin(cells)]:
        box = tuple(slice(max(part.start - 5, 0), part.stop + 5) for part in boxes[id - 1])
        image, masks = body.stain[box], body.masks[box]
        own = ndimage.binary_dilation(masks == id) & np.isin(masks, [0, id])
        around = ndimage.binary_dilation(own, iterations=3) & ~own & (masks == 0)
        image[own], masks[own] = rng.normal(np.median(image[around]), 3, own.sum()), 0


def add_sisters(body, cells, rng):
    """Copy the nuclei of these cells to the emptiest place beside each, as surviving sisters."""
    ids = body.names.index[body.names.isin(cells)]
    voxels = np.argwhere(body.masks)
    owners = body.masks[tuple(voxels.T)]
    centres = pd.DataFrame(voxels).groupby(owners).mean()
    taken, last = centres.to_numpy(), np.array(body.masks.shape) - 1
    for id in ids.intersection(centres.index):
        steps = rng.normal(size=(40, 3))
        steps = np.rint(2.2 * RADIUS * steps / np.linalg.norm(steps, axis=1, keepdims=True))
        step = steps[KDTree(taken).query(centres.loc[id].to_numpy() + steps)[0].argmax()]
        own = voxels[owners == id]
        copy = tuple((own + step).astype(int).clip(0, last).T)
        body.stain[copy] = np.maximum(body.stain[copy], body.stain[tuple(own.T)])
        taken = np.vstack([taken, centres.loc[id] + step])


@dataclass(frozen=True)
class Optics:
    """How a worm lies and is imaged. It applies to both channels."""

    rolled: bool | None = None
    """Whether it lies on its other side; by default at random."""
    fading: float = 1.0
    """The share of the light that is left in the last slice."""
    shading: float = 1.0
    """The share of the light that is left at the last x."""
    exposure: float = 1.0
    noise: float = 0.0
    """The standard deviation of further noise, over an offset of three times as much."""
    ceiling: int = 255
    blur: float = 0.0
    """The standard deviation of a further blur along z, in voxels."""
    z_step: int = 1
    binning: int = 1
    """How many pixels along y and x are averaged."""
    part: float = 1.0
    """The share of the body, from the head, that is in view."""

    def image(self, volume, is_rolled, is_head_first, fading=None):
        volume = volume[::-1, ::-1] if is_rolled else volume
        count = round(self.part * volume.shape[2])
        volume = volume[..., :count] if is_head_first else volume[..., -count:]
        gains = self.exposure * np.geomspace(1, fading or self.fading, len(volume), dtype="f4")
        volume = ndimage.gaussian_filter(volume * gains[:, None, None], (self.blur, 0, 0))
        volume *= np.geomspace(1, self.shading, count, dtype="f4")
        volume = block_reduce(volume[:: self.z_step], (1, self.binning, self.binning), np.mean)
        rng = np.random.default_rng(zlib.crc32(volume.tobytes()))
        volume += self.noise * (3 + rng.standard_normal(volume.shape, "f4"))
        return volume.round().clip(0, self.ceiling).astype("u2")


@dataclass(frozen=True)
class Animal:
    """The recipe of one worm and its stain. Worms of one number are the same animal."""

    source: str
    number: int
    optics: Optics = Optics()
    lost: tuple[str, ...] = ()
    doubled: tuple[str, ...] = ()

    def body(self):
        rng = np.random.default_rng([(*SOURCES, "simulated").index(self.source), self.number])
        body = whole_body(self.source, self.number, rng)
        ablate(body, self.lost, rng)
        add_sisters(body, self.doubled, rng)
        return body

    def specimen(self, body, *reporters, fading=None):
        """`fading` is that of the reporters, if it is not the stain's."""
        crowding, rolled = np.count_nonzero(body.masks, axis=(0, 1)), self.optics.rolled
        is_head_first = np.median(np.repeat(np.arange(len(crowding)), crowding)) < len(crowding) / 2
        pose = self.number % 2 if rolled is None else rolled, is_head_first
        stain = self.optics.image(body.stain, *pose)
        channels = (stain, *(self.optics.image(each, *pose, fading) for each in reporters))
        size = VOXEL * np.array([self.optics.z_step, self.optics.binning, self.optics.binning])
        source = nn.Source(unit="µm", channel=0)
        names = ("DAPI", "GFP")[: len(channels)]
        return nn.Specimen(channels, names, voxel_size=size, source=source)


def kept(folder, key, make):
    """Return what `make` gives, from a file in the folder if it was made before."""
    path = Path(folder, f"{zlib.crc32(repr(key).encode()):08x}.pickle")
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


@cache
def _atlas(source, folder):
    """The built-in atlas has not seen the stacks, but it has seen the tables."""
    if source != "tables":
        return nn.Atlas.builtin()
    tables = [table.replace(names=_spelled(table).to_numpy()) for table in worms("train")]
    return kept(folder, "atlas", lambda: nn.Atlas.train(tables))


def named(animal, folder):
    """Return the body and its result, which is None if it is refused."""
    atlas = _atlas(animal.source, folder)

    def name():
        body = animal.body()
        try:
            result = replace(nn.annotate(animal.specimen(body), atlas)[0], atlas=None)
        except nn.PoorFitError:
            result = None
        return body._replace(stain=body.stain.astype("f2")), result

    body, result = kept(folder, animal, name)
    return body._replace(stain=body.stain.astype("f4")), result and replace(result, atlas=atlas)


def chosen(count, seed, among=NAMES):
    return tuple(np.random.default_rng(seed).choice(among, count, replace=False).tolist())


NEURONS = [name for name in NAMES if tissue(name) == "neuron"]
