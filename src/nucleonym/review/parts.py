"""A review as named byte strings: the members of a project file, and the rows of an autosave."""

import io
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PositiveInt

from nucleonym.atlas import Atlas
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.settings import NamingSettings
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Iteration
from nucleonym.review.image_link import ImageLink
from nucleonym.review.masks import Masks, runs_of
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Snapshot

FORMAT = "nucleonym project"
VERSION = 1
HEADER = "project.json"
ATLAS = "atlas.atlas"
_MOST_VOXELS = 2**32

# Letters stand for sizes that must agree: nuclei, alternatives, atlas names, and so on.
_NUCLEI: dict[str, tuple[int | str, ...]] = {
    "centres": ("n", 3),
    "ids": ("n",),
    "names": ("n",),
    "pinned": ("n",),
    "radii": ("n", 3),
    "axes": ("n", 3, 3),
    "scores": ("n",),
    "voxel_size": (3,),
}
_ANNOTATION: dict[str, tuple[int | str, ...]] = {
    "confidence": ("n",),
    "alternatives": ("n", "a"),
    "alternative_probabilities": ("n", "a"),
    "expected": ("names", 3),
    "affine": (4, 4),
    "misfit": (),
}
_OTHERS: dict[str, tuple[int | str, ...]] = {
    "vacated": ("v", 3),
    "energies": ("turns", 2),
    "positions": ("turns", "names", 3),
}


class Header(BaseModel):
    """What a project holds besides arrays."""

    format: str = FORMAT
    version: int = VERSION
    title: str
    unit: str
    image: ImageLink | None
    settings: NamingSettings
    shape: Annotated[tuple[PositiveInt, ...], Field(min_length=3, max_length=3)] | None
    absent: list[str]
    renamed: list[int]
    rejected: list[int]
    reshaped: list[int]
    last_id: int
    solved: bool


@lru_cache(maxsize=2)
def atlas_bytes(atlas: Atlas) -> bytes:
    file = io.BytesIO()
    atlas.write(file)
    return file.getvalue()


def to_parts(review: Review, folder: PathLike) -> dict[str, bytes]:
    """The present state, for a file in `folder`."""
    now, annotation = review.now, review.now.annotation
    header = Header(
        title=review.title,
        unit=review.unit,
        image=ImageLink.of(review, folder),
        settings=annotation.settings,
        shape=now.masks.shape if now.masks else None,
        absent=sorted(annotation.absent),
        renamed=sorted(now.renamed),
        rejected=sorted(now.rejected),
        reshaped=sorted(now.reshaped),
        last_id=now.last_id,
        solved=now.solved,
    )
    turns = annotation.history
    arrays = {name: getattr(now.nuclei, name) for name in _NUCLEI}
    arrays |= {name: getattr(annotation, name) for name in _ANNOTATION}
    arrays |= {
        "vacated": now.vacated,
        "energies": np.reshape([(turn.energy, turn.bound) for turn in turns], (-1, 2)),
        "positions": np.reshape([t.positions for t in turns], (-1, *annotation.expected.shape)),
    }
    return {
        HEADER: header.model_dump_json(indent=1).encode(),
        ATLAS: atlas_bytes(annotation.atlas),
        **{f"arrays/{name}.npy": _pack(np.asarray(array)) for name, array in arrays.items()},
        **{f"masks/{id}": runs for id, runs in (now.masks.runs.items() if now.masks else ())},
    }


def from_parts(parts: Mapping[str, bytes], folder: Path) -> Review:
    """The review, without its image. Unsound parts raise KeyError, TypeError or ValueError."""
    fields = json.loads(parts[HEADER])
    if fields["format"] != FORMAT:
        raise ValueError(fields["format"])
    if fields["version"] > VERSION:
        raise InputError("this project was saved by a newer nucleonym. Upgrade to open it.")
    header = Header.model_validate(fields)
    atlas_file = io.BytesIO(parts[ATLAS])
    try:
        atlas = Atlas.load(atlas_file)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{atlas_file}: ")) from None
    arrays = _unpack(parts, len(atlas.names))
    turns = zip(arrays["energies"].tolist(), arrays["positions"], strict=True)
    annotation = Annotation(
        nuclei=Nuclei.at(**{name: arrays[name] for name in _NUCLEI}),
        atlas=atlas,
        settings=header.settings,
        absent=frozenset(header.absent),
        history=tuple(Iteration(energy, bound, at) for (energy, bound), at in turns),
        **{name: arrays[name][()] for name in _ANNOTATION},
    )
    now = Snapshot(
        annotation,
        None if header.shape is None else _masks(parts, header.shape),
        frozenset(header.renamed),
        frozenset(header.rejected),
        frozenset(header.reshaped),
        arrays["vacated"],
        header.last_id,
        header.solved,
    )
    named = np.count_nonzero(now.nuclei.names != "")
    if len(now.rows) < len(now.nuclei) or len(now.owners.keys() & set(atlas.names)) < named:
        raise ValueError("ids or names repeat, or are not in the atlas")
    review = Review(now, unit=header.unit, title=header.title)
    if header.image is not None:
        review.image_path = header.image.find(folder)
        review.channel, review.scene = header.image.channel, header.image.scene
    return review


def _pack(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array.astype(str) if array.dtype == object else array, allow_pickle=False)
    return file.getvalue()


def _unpack(parts: Mapping[str, bytes], names: int) -> dict[str, Any]:
    sizes: dict[int | str, int] = {"names": names, 2: 2, 3: 3, 4: 4}
    arrays = {}
    for name, shape in (_NUCLEI | _ANNOTATION | _OTHERS).items():
        array = np.load(io.BytesIO(parts[f"arrays/{name}.npy"]), allow_pickle=False)
        if any(sizes.setdefault(s, n) != n for s, n in zip(shape, array.shape, strict=True)):
            raise ValueError(f"{name} has the shape {array.shape}")
        arrays[name] = array.astype(object) if array.dtype.kind == "U" else array
    return arrays


def _masks(parts: Mapping[str, bytes], shape: tuple[int, ...]) -> Masks:
    runs = {int(name[6:]): part for name, part in parts.items() if name.startswith("masks/")}
    spans = runs_of(b"".join(runs.values()))
    size = np.prod(shape, dtype=float)
    if size > _MOST_VOXELS or (spans < 0).any() or (spans.sum(axis=1, dtype=float) > size).any():
        raise ValueError("the masks lie outside the stack")
    return Masks(shape, runs)
