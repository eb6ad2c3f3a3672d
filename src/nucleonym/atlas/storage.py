"""The atlas file: a NumPy .npz archive of plain arrays and one JSON header."""

import json
from typing import IO, Any

import numpy as np
from pydantic import BaseModel

from nucleonym.archives import Shapes, check_format, read_members, reading_archive, unpack_arrays
from nucleonym.atlas.body import Body
from nucleonym.atlas.calibration import Calibration, Expectation
from nucleonym.atlas.development.model import Development
from nucleonym.atlas.features import FeatureModel
from nucleonym.atlas.info import AtlasInfo
from nucleonym.atlas.numbering import Consistency, FormerNames
from nucleonym.atlas.presence import Census
from nucleonym.atlas.random_field import GaussianRandomField
from nucleonym.files import PathLike

VERSION = 4
_STILL_VERSION = 3  # an atlas without a development can be read by releases that know none

_SHAPES: Shapes = {
    "mean": ("names", 3),
    "presence": ("names",),
    "modes": ("modes", "names", 3),
    "mode_range": ("modes", 2),
    "position_covariances": ("names", 3, 3),
    "radii": ("names", 3),
    "shape_covariances": ("names", 3, 3),
    "neighbours": ("pairs", 2),
    "offset_covariances": ("pairs", 3, 3),
    "parents": ("names", "parents"),
    "weights": ("names", "parents", 3, 3),
}
_FEATURE_SHAPES: Shapes = {
    "means": ("names", "features"),
    "covariances": ("names", "features", "features"),
    "levels": (21, "features"),
}
_FEATURE_PREFIX = "feature_"
_DEVELOPMENT_SHAPES: Shapes = {
    "mothers": ("names",),
    "lives": ("names", 2),
    "life_scatter": ("names", 2),
    "times": ("stages",),
    "possible": ("stages", "names"),
    "paths": ("entries", 3),
    "modes": ("entries", "modes", 3),
    "mode_step": (),
}
_DEVELOPMENT_PREFIX = "development_"
_RECORDS: dict[str, type[BaseModel]] = {
    "body": Body,
    "census": Census,
    "calibration": Calibration,
    "consistency": Consistency,
    "former_names": FormerNames,
}


def write(fields: dict[str, Any], file: IO[bytes]) -> None:
    """Write the fields of an `Atlas`."""
    field, features = fields["field"], fields["features"]
    parts = fields | {"parents": field.parents, "weights": field.weights}
    arrays = {name: parts[name] for name in _SHAPES}
    records = {name: fields[name].model_dump() for name in _RECORDS if fields[name]}
    if features:
        records["features"] = features.names
        arrays |= {_FEATURE_PREFIX + name: getattr(features, name) for name in _FEATURE_SHAPES}
    if course := fields["development"]:
        records["expectations"] = [(time, e.model_dump()) for time, e in course.expectations]
        arrays |= {_DEVELOPMENT_PREFIX + n: getattr(course, n) for n in _DEVELOPMENT_SHAPES}
    header = {"format": "nucleonym atlas", "version": VERSION if course else _STILL_VERSION}
    header |= {"names": fields["names"], "info": fields["info"].model_dump(), **records}
    np.savez(file, header=json.dumps(header), **arrays)


def read(file: PathLike | IO[bytes]) -> dict[str, Any]:
    """Read the fields of an `Atlas`."""
    with reading_archive(file, "atlas"):
        members = read_members(file, most_gigabytes=1)
        header = json.loads(unpack_arrays(members, {"header": ()})["header"].item())
        check_format(header, "atlas", VERSION)
        names = tuple(header["names"])
        arrays: dict[str, Any] = unpack_arrays(members, _SHAPES, names=len(names))
        # Kernels index with these unchecked.
        for indices in arrays["neighbours"], arrays["parents"]:
            if indices.dtype.kind != "i" or indices.min() < 0 or indices.max() >= len(names):
                raise ValueError("an index is out of range")
        if not all(np.isfinite(arrays[name]).all() for name in _SHAPES if name != "radii"):
            raise ValueError("a number is not finite")
        field = GaussianRandomField(arrays.pop("parents"), arrays.pop("weights").copy("C"))
        info = AtlasInfo.model_validate(header["info"])
        if header["version"] < _STILL_VERSION:
            header |= _upgraded(header, arrays["mean"])
        records = {n: kind.model_validate(header[n]) for n, kind in _RECORDS.items() if n in header}
        _check_records(records, names)
        features = _read_features(members, tuple(header.get("features", ())), len(names))
        if records["body"].model_dump()["plan"] == "developing":
            arrays["development"] = _read_development(members, names, header["expectations"])
    return {"names": names, "info": info, "field": field, "features": features, **arrays, **records}


def _upgraded(header: dict[str, Any], mean: np.ndarray) -> dict[str, Any]:
    """Return the records that a file of version 1 or 2 lacks: its body, and a rough calibration.

    Version 2 measured the evidence of a compact body against a Gaussian cloud, which gave about 1.1
    more per nucleus. A slender body was judged as a larva, and still is.
    """
    body, old = Body.of(header["names"], mean), header.get("calibration", {})
    calibration = {}
    for kind in () if body.has_midline else ("with_features", "by_position"):
        known = old.get(kind, {"evidence": 2.0, "accuracy": 0.8})
        evidence = max(known["evidence"] - 1.1, 0.3)
        calibration[kind] = Expectation(
            evidence=evidence, spread=0.35 * evidence, accuracy=known["accuracy"], asymmetry=1
        )
    return {"body": body, "calibration": calibration}


def _check_records(records: dict[str, Any], names: tuple[str, ...]) -> None:
    if "consistency" in records and len(records["consistency"].cells) != len(names):
        raise ValueError("its consistency is of other cells")
    if "former_names" in records and not set(records["former_names"].root.values()) <= set(names):
        raise ValueError("a renamed cell is not in it")


def _read_development(
    members: dict[str, bytes], names: tuple[str, ...], expectations: list[Any]
) -> Development:
    arrays = unpack_arrays(members, _DEVELOPMENT_SHAPES, _DEVELOPMENT_PREFIX, names=len(names))
    mothers, possible = arrays["mothers"], arrays["possible"]
    if mothers.dtype.kind != "i" or mothers.min() < -1 or (mothers >= range(len(names))).any():
        raise ValueError("a mother does not come before her daughter")
    if possible.dtype != bool or possible.sum() != len(arrays["paths"]):
        raise ValueError("the paths are of other cells")
    finite = all(np.isfinite(array).all() for name, array in arrays.items() if name != "lives")
    if not finite or np.isnan(arrays["lives"]).any() or arrays["life_scatter"].min() <= 0:
        raise ValueError("a number is not finite")
    known = tuple((float(time), Expectation.model_validate(e)) for time, e in expectations)
    return Development(names=names, expectations=known, **arrays)


def _read_features(
    members: dict[str, bytes], features: tuple[str, ...], names: int
) -> FeatureModel | None:
    if not features:
        return None
    arrays = unpack_arrays(
        members, _FEATURE_SHAPES, _FEATURE_PREFIX, names=names, features=len(features)
    )
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("a number is not finite")
    np.linalg.cholesky(arrays["covariances"])  # raises unless they are positive definite
    return FeatureModel(features, **arrays)
