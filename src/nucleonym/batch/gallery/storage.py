"""A worm's crops as one hidden file, from which a single cell is quick to read.

The file is a zip. Its JPEG sheets have a row for each of a few crops and a column for each channel.
Every crop uses all 256 greys, and `ranges` holds the grey levels that 0 and 255 stand for.
"""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel
from scipy.spatial import KDTree

from nucleonym import measurement
from nucleonym.archives import pack_array, read_members
from nucleonym.batch.gallery.sampling import SIDE, Sections, sample
from nucleonym.naming.annotation import Annotation
from nucleonym.review.snapshot import Item
from nucleonym.slice_shifts import image_in_register
from nucleonym.specimen import Specimen

Place = tuple[float, ...]
"""A z, y, x position in voxels."""

_CROPS_PER_SHEET = 16
_JPEG_QUALITY = 70
_SAME_PLACE = 1.5  # pixels by which a kept crop's centre may be off
_SAME_DIRECTION = 0.9  # cosine
_HEADER, _RANGES, _PLACES = "header.json", "ranges.f4", "places.npy"
_UNREADABLE = (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile)


class Header(BaseModel):
    """What holds for all of a worm's crops, and which crop shows which cell."""

    fingerprint: str
    width: float
    """The physical length of a crop's side, in `unit`."""
    unit: str
    channels: list[str]
    stain: int
    """The number of the nuclear channel."""
    stain_range: tuple[float, float]
    """The grey levels of this worm's background and of its bright nuclei."""
    thresholds: list[float]
    """For each channel, the level that a typical nucleus needs to be called on."""
    ids: list[int] = []
    """The id of each crop's nucleus, or 0."""
    names: list[str] = []
    """The name of each crop's cell, or ""."""


class Crop(NamedTuple):
    """One cell of one worm."""

    header: Header
    channels: dict[str, np.ndarray]
    """(SIDE, SIDE) grey levels of each channel, with anterior to the left and dorsal up."""
    has_nucleus: bool
    """Whether the crop shows a nucleus, and not the place of a missing or absent cell."""

    @property
    def stain(self) -> np.ndarray:
        return self.channels[self.header.channels[self.header.stain]]


def write_crops(
    annotation: Annotation, specimen: Specimen | None, earlier: Path, path: Path
) -> bool:
    """Write the crops of all of a worm's cells to `path`, and return whether there are any.

    Without the image, the crops in the `earlier` file are kept for the cells that now lie there.
    """
    has_image = specimen is not None and bool(specimen.channels)
    if not len(annotation.nuclei) or not (has_image or earlier.exists()):
        return False
    sections = Sections.of(annotation)
    if specimen is not None and has_image:
        header, members = _cut(annotation, specimen, sections)
        items: list[Item] = sections.items
    else:
        try:
            members = read_members(earlier, most_gigabytes=1)
            header = Header.model_validate_json(members[_HEADER])
            items = _items_at(np.load(io.BytesIO(members[_PLACES])), sections)
        except _UNREADABLE:
            return False
        if not header.fingerprint or header.fingerprint != annotation.source.fingerprint:
            return False
    names = dict(zip(annotation.nuclei.ids.tolist(), annotation.nuclei.names, strict=True))
    header.ids = [0 if isinstance(item, str) else item for item in items]
    header.names = [item if isinstance(item, str) else names[item] for item in items]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {_HEADER: header.model_dump_json().encode()}).items():
            # Members have no date, so that equal crops give equal files.
            archive.writestr(zipfile.ZipInfo(name), content)
    return True


def read_crop(path: Path, cell: Item | Place) -> Crop | None:
    """Return the crop of a name, a nucleus's id or a place; None if it is lacking or damaged."""
    with suppress(*_UNREADABLE), zipfile.ZipFile(path) as archive:
        header = Header.model_validate_json(archive.read(_HEADER))
        if isinstance(cell, tuple):
            number = _number_at(cell, np.load(io.BytesIO(archive.read(_PLACES))), header)
        else:
            number = header.names.index(cell) if isinstance(cell, str) else header.ids.index(cell)
        sheet, row = divmod(number, _CROPS_PER_SHEET)
        count = len(header.channels)
        with Image.open(io.BytesIO(archive.read(f"{sheet}.jpg")), formats=["JPEG"]) as picture:
            greys = np.asarray(picture).reshape(-1, SIDE, count, SIDE)[row].swapaxes(0, 1)
        ranges = np.frombuffer(archive.read(_RANGES), "<f4").reshape(-1, count, 2)[number]
        low, span = ranges.T[..., None, None]
        channels = dict(zip(header.channels, low + greys * (span / 255), strict=True))
        return Crop(header, channels, bool(header.ids[number])) if cell else None
    return None


def _number_at(place: Place, places: np.ndarray, header: Header) -> int:
    """Return which crop is centred on a place. Raises ValueError if none is."""
    number = int(np.linalg.norm(places[:, 0] - place, axis=1).argmin())
    centre, *steps = places[number]
    is_there = np.linalg.norm(centre - place) < _SAME_PLACE * np.linalg.norm(steps, axis=1).max()
    if not (is_there and (header.ids[number] or header.names[number])):
        raise ValueError(place)
    return number


def _cut(
    annotation: Annotation, specimen: Specimen, sections: Sections
) -> tuple[Header, dict[str, bytes]]:
    """Sample the image, and return the header without its cells, and the file's other members."""
    titles = measurement.channel_titles(specimen.channel_names, len(specimen.channels))
    measured = measurement.intensities_of(annotation.nuclei)
    thresholds = [_typical(measured[t].threshold) if t in measured else 0.0 for t in titles]
    greys = np.empty((len(sections.items), SIDE, len(titles), SIDE), np.uint8)
    ranges = np.empty((len(sections.items), len(titles), 2), "<f4")
    slices = annotation.slice_shifts
    centres = slices.points_in_register(sections.centres) if slices else sections.centres
    for number, (title, channel) in enumerate(zip(titles, specimen.channels, strict=True)):
        shift = annotation.channels.get(title, measurement.Channel()).shift
        crops = sample(image_in_register(channel, slices), centres + shift, sections.steps)
        greys[:, :, number], ranges[:, number] = _as_bytes(crops)

    members = {_RANGES: ranges.tobytes()}
    places = np.concatenate([sections.centres[:, None], sections.steps], axis=1)
    members[_PLACES] = pack_array(places.astype(np.float32))
    for sheet, first in enumerate(range(0, len(greys), _CROPS_PER_SHEET)):
        rows, file = greys[first : first + _CROPS_PER_SHEET], io.BytesIO()
        picture = Image.fromarray(rows.reshape(len(rows) * SIDE, -1))
        picture.save(file, "JPEG", quality=_JPEG_QUALITY)
        members[f"{sheet}.jpg"] = file.getvalue()
    stain = specimen.source.channel or 0
    low, span = ranges[:, stain].T
    header = Header(
        fingerprint=annotation.source.fingerprint,
        width=sections.width,
        unit=annotation.source.unit,
        channels=titles,
        stain=stain,
        stain_range=(float(np.median(low)), float(np.quantile(low + span, 0.75))),
        thresholds=thresholds,
    )
    return header, members


def _as_bytes(crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stretch each crop from 0 to 255, and also return its (n, 2) lowest level and span."""
    flat = crops.reshape(len(crops), -1)
    flat[np.isinf(flat)] = np.nan
    low = np.nan_to_num(np.fmin.reduce(flat, axis=1))
    span = np.nan_to_num(np.fmax.reduce(flat, axis=1)) - low
    flat -= low[:, None]
    flat *= (255 / np.where(span > 0, span, 1))[:, None]
    return np.fmax(crops + 0.5, 0).astype(np.uint8), np.column_stack([low, span])


def _typical(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else 0.0


def _items_at(places: np.ndarray, sections: Sections) -> list[Item]:
    """Return what each kept crop shows now, or "" if no cell lies at its centre and its way round.

    `places` is (k, 3, 3): the centre and the two steps of each crop.
    """
    centres, steps = places[:, 0], places[:, 1:]
    pixel = np.linalg.norm(steps, axis=2).max(axis=1)
    distances, nearest = KDTree(sections.centres).query(centres)
    now = sections.steps[nearest]
    lengths = np.linalg.norm(steps, axis=2) * np.linalg.norm(now, axis=2)
    is_aligned = ((steps * now).sum(axis=2) > _SAME_DIRECTION * lengths).all(axis=1)
    is_same = is_aligned & (distances < _SAME_PLACE * pixel)
    return [sections.items[n] if same else "" for n, same in zip(nearest, is_same, strict=True)]
