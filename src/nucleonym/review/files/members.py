"""A review as named byte strings: the members of a project file, and the rows of an autosave."""

import io
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PlainSerializer, PositiveInt

from nucleonym.archives import check_format, pack_array, unpack_arrays
from nucleonym.atlas import Atlas
from nucleonym.atlas.development.model import Stage
from nucleonym.files import PathLike
from nucleonym.left_out import LeftOut
from nucleonym.masks import Masks, runs_of
from nucleonym.measurement import Channel
from nucleonym.naming.annotation import Annotation
from nucleonym.naming.transform import Transform
from nucleonym.nuclei import Nuclei
from nucleonym.posture import Posture
from nucleonym.progress import Iteration, Phase, Step
from nucleonym.review.files.source_link import SourceLink
from nucleonym.review.model import Review
from nucleonym.review.snapshot import Snapshot
from nucleonym.settings import Settings
from nucleonym.slice_shifts import SliceShifts

VERSION = 3  # Version 2 had no thresholds or marks, and its readers would silently drop them.
MANIFEST = "project.json"
ATLAS = "atlas.atlas"
MOST_GIGABYTES = 4
_MOST_VOXELS = 2**32
_SURE_LOG_ODDS = 20.0

# Letters stand for sizes that must agree: nuclei, alternatives, atlas names, and so on.
NUCLEUS_SHAPES: dict[str, tuple[int | str, ...]] = {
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
    "misfit": (),
}
_OTHERS: dict[str, tuple[int | str, ...]] = {
    "affine": (4, 4),
    "vacated": ("v", 3),
    "energies": ("turns", 2),
    "positions": ("turns", "names", 3),
}
_POSTURE: dict[str, tuple[int | str, ...]] = {
    "centres": ("m", 3),
    "axes": ("m", 2, 3),
    "radii": ("m",),
    "step": (),
    "voxel_size": (3,),
}


_Step = tuple[Phase, float, float | None, float | None]
_Names = Annotated[frozenset[str], PlainSerializer(sorted)]
_Ids = Annotated[frozenset[int], PlainSerializer(sorted)]


class _AboutNaming(BaseModel):
    """The fields of an `Annotation` that are stored as they are."""

    settings: Settings
    notes: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    beyond_view: _Names = frozenset()
    pose_probability: float = 1.0
    mirrored_log_odds: float = 0.0
    mirrored_prior: float = 0.0
    channels: dict[str, Channel] = {}
    stage: Stage | None = None
    absent: _Names


class _AboutEdits(BaseModel):
    """The fields of a `Snapshot` that are stored as they are."""

    renamed: _Ids
    rejected: _Ids
    reshaped: _Ids
    noted: _Ids = frozenset()
    last_id: int
    solved: bool
    marked: bool = False
    sides_chosen: bool = False


class Manifest(_AboutEdits, _AboutNaming):
    """What a project holds besides arrays."""

    format: str = "nucleonym project"
    version: int = VERSION
    title: str
    source: SourceLink
    given_midline: list[list[float]] | None = None
    descent: list[_Step] | None = None
    """Each step's phase, energy, gap and bound. Older projects have only the turns of the loop."""
    slice_shifts: SliceShifts | None = None
    features: list[str] = []
    shape: Annotated[tuple[PositiveInt, ...], Field(min_length=3, max_length=3)] | None


@lru_cache(maxsize=2)
def atlas_bytes(atlas: Atlas) -> bytes:
    file = io.BytesIO()
    atlas.write(file)
    return file.getvalue()


def to_members(review: Review, folder: PathLike) -> dict[str, bytes]:
    """Return the members that store a review's present state, for a file in `folder`."""
    now, annotation = review.now, review.now.annotation
    manifest = Manifest(
        title=review.title,
        source=SourceLink.of(review.source, folder),
        given_midline=None if (line := annotation.given_midline) is None else line.tolist(),
        slice_shifts=annotation.slice_shifts,
        features=list(now.nuclei.features),
        descent=[(step.phase, step.energy, step.gap, step.bound) for step in annotation.descent],
        shape=now.masks.shape if now.masks else None,
        **fields_of(_AboutNaming, annotation),
        **fields_of(_AboutEdits, now),
    )
    turns = annotation.history
    arrays = {name: getattr(now.nuclei, name) for name in NUCLEUS_SHAPES}
    arrays |= {name: getattr(annotation, name) for name in _ANNOTATION}
    arrays |= {f"feature-{n}": values for n, values in enumerate(now.nuclei.features.values())}
    arrays |= {
        "affine": annotation.transform.affine,
        "vacated": now.vacated,
        "energies": np.reshape([(turn.energy, turn.bound) for turn in turns], (-1, 2)),
        "positions": np.reshape([t.positions for t in turns], (-1, *annotation.expected.shape)),
    }
    if annotation.descent:
        arrays["descent"] = [step.positions for step in annotation.descent]
    if (posture := annotation.transform.warp) is not None:
        arrays |= {f"posture/{name}": getattr(posture, name) for name in _POSTURE}
    return {
        MANIFEST: manifest.model_dump_json(indent=1).encode(),
        ATLAS: atlas_bytes(annotation.atlas),
        **{f"arrays/{name}.npy": pack_array(np.asarray(array)) for name, array in arrays.items()},
        **{f"masks/{id}": runs for id, runs in (now.masks.runs.items() if now.masks else ())},
    }


def from_members(members: Mapping[str, bytes], folder: Path, atlas: Atlas | None = None) -> Review:
    """Return the review without its image, and with `atlas` if the members have none.

    Unsound members raise KeyError, TypeError or ValueError.
    """
    fields = json.loads(members[MANIFEST])
    check_format(fields, "project", VERSION)
    manifest = Manifest.model_validate(
        _from_version_1(fields, members) if fields["version"] == 1 else fields
    )
    shifts, shape = manifest.slice_shifts, manifest.shape
    if shifts and not (shape and len(shifts.offsets) == shape[0] and shifts.depth > 0):
        raise ValueError("the shifts are not those of the stack's slices")
    atlas = atlas or Atlas.load(io.BytesIO(members[ATLAS]))
    features = {f"feature-{number}": ("n",) for number in range(len(manifest.features))}
    shapes = NUCLEUS_SHAPES | _ANNOTATION | _OTHERS | features
    arrays: dict[str, Any] = unpack_arrays(members, shapes, "arrays/", names=len(atlas.names))
    columns = dict(zip(manifest.features, map(arrays.__getitem__, features), strict=True))
    turns = zip(arrays["energies"].tolist(), arrays["positions"], strict=True)
    history = tuple(Iteration(energy, bound, at) for (energy, bound), at in turns)
    descent = _descent(members, manifest.descent or [], len(atlas.names))
    annotation = Annotation(
        nuclei=Nuclei.at(**{name: arrays[name] for name in NUCLEUS_SHAPES}, features=columns),
        transform=Transform(arrays["affine"], _posture(members), manifest.slice_shifts),
        source=manifest.source.source(folder),
        given_midline=np.array(line) if (line := manifest.given_midline) else None,
        masks=None if manifest.shape is None else _masks(members, manifest.shape),
        atlas=atlas,
        history=history,
        descent=tuple(map(Step.of_turn, history)) if manifest.descent is None else descent,
        **{name: arrays[name][()] for name in _ANNOTATION},
        **fields_of(_AboutNaming, manifest),
    )
    now = Snapshot(annotation, vacated=arrays["vacated"], **fields_of(_AboutEdits, manifest))
    named = np.count_nonzero(now.nuclei.names != "")
    is_stray = now.among(now.own_names) & ~now.nuclei.pinned
    if len(now.rows) < len(now.nuclei) or len(now.owners) < named or is_stray.any():
        raise ValueError("ids or names repeat, or are not in the atlas")
    return Review(now, title=manifest.title)


def fields_of(model: type[BaseModel], holder: object) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in model.model_fields}


def _from_version_1(fields: dict[str, Any], members: Mapping[str, bytes]) -> dict[str, Any]:
    """Return a version 1 manifest in today's form.

    Version 1 linked only to images, had no fingerprint, and never doubted left and right.
    """
    image = fields["image"] and fields["image"] | {"channel": fields["image"]["channel"] or 0}
    is_mirrored = Transform(
        unpack_arrays(members, {"affine": (4, 4)}, "arrays/")["affine"]
    ).mirrored
    return fields | {
        "source": (image or {}) | {"unit": fields["unit"]},
        "mirrored_log_odds": _SURE_LOG_ODDS if is_mirrored else -_SURE_LOG_ODDS,
    }


def _descent(members: Mapping[str, bytes], steps: list[_Step], names: int) -> tuple[Step, ...]:
    shapes = {"descent": (len(steps), names, 3)} if steps else {}
    positions = unpack_arrays(members, shapes, "arrays/").get("descent", ())
    pairs = zip(steps, positions, strict=True)
    return tuple(Step(phase, energy, at, gap, bound) for (phase, energy, gap, bound), at in pairs)


def _posture(members: Mapping[str, bytes]) -> Posture | None:
    if "arrays/posture/centres.npy" not in members:  # a straight body, as all are in version 1
        return None
    arrays: dict[str, Any] = unpack_arrays(members, _POSTURE, "arrays/posture/")
    return Posture(step=float(arrays.pop("step")), **arrays)


def _masks(members: Mapping[str, bytes], shape: tuple[int, ...]) -> Masks:
    runs = {int(name[6:]): member for name, member in members.items() if name.startswith("masks/")}
    spans = runs_of(b"".join(runs.values()))
    size = np.prod(shape, dtype=float)
    if size > _MOST_VOXELS or (spans < 0).any() or (spans.sum(axis=1, dtype=float) > size).any():
        raise ValueError("the masks lie outside the stack")
    return Masks(shape, runs)
