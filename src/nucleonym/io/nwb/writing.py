"""Writing a result as NWB, with the types of the core standard alone."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd

from nucleonym.files import PathLike, atomic_path
from nucleonym.io.libraries import exchange_library
from nucleonym.io.nwb import names
from nucleonym.masks import Masks
from nucleonym.settings import SubjectSettings
from nucleonym.specimen import MICRONS

with exchange_library("writes NWB"):
    from hdmf.common import DynamicTable, VectorData, VectorIndex
    from pynwb import NWBHDF5IO, H5DataIO, NWBFile
    from pynwb.base import ImageReferences, Images
    from pynwb.file import Subject
    from pynwb.image import GrayscaleImage
    from pynwb.ophys import ImageSegmentation, ImagingPlane, OpticalChannel, PlaneSegmentation

_UNKNOWN = "unknown"
_UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_ANY_AGE = "P0D/"  # NWB's range without an upper bound
_WORM, _WORM_TAXON = "Caenorhabditis elegans", "http://purl.obolibrary.org/obo/NCBITaxon_6239"
_SEX_ELSEWHERE = {"XX": "O", "XO": "M", _UNKNOWN: "U"}  # O is "other"
_VOXEL = np.dtype([("x", "u4"), ("y", "u4"), ("z", "u4"), ("weight", "f4")])
_ABOUT_MASKS = (
    "The voxels of the nucleus, counted from 0; only that of its centre if it has no mask."
)
_RESERVED = (names.NAME_COLUMN, "voxel_mask", "pixel_mask", "image_mask", "meanings_tables")


@dataclass(frozen=True, eq=False)
class NwbResult:
    """What an NWB file is to say of one animal."""

    title: str
    table: pd.DataFrame
    """The table of nuclei, with at least the columns id, name, z, y and x."""
    meanings: Mapping[str, str]
    """A description of each column."""
    method: str
    """Sentences on how the result was made."""
    voxel_size: np.ndarray
    """(3,) the z, y, x size of a voxel in `unit`, which is "" for mere proportions."""
    unit: str
    masks: Masks | None
    channels: Mapping[str, np.ndarray]
    """The (z, y, x) voxels of each channel, by its name."""


def write_nwb(result: NwbResult, subject: SubjectSettings, path: PathLike) -> None:
    """Write the stack, the masks and the table. What `subject` lacks is said to be unknown."""
    file = new_file(result, subject, "named nuclei")
    for number, (name, voxels) in enumerate(result.channels.items()):
        file.add_acquisition(_slices(number, name, voxels))
    module = file.create_processing_module(
        names.OUR_MODULE, "Nuclei, and the names of their cells."
    )
    about_plane = (
        "The volume that the nuclei lie in. The slices of each channel are in acquisition, under "
        "the name of its optical channel."
    )
    plane = imaging_plane(file, result, names.OUR_PLANE, about_plane, list(result.channels))
    columns = table_columns(result.table, result.meanings)
    common = {
        "name": names.OUR_TABLE,
        "description": f"A row for each nucleus. {result.method}",
        "id": result.table["id"].to_numpy(),
    }
    if (voxels_of_each := _voxels(result)) is None:
        module.add(DynamicTable(**common, columns=columns))
    else:
        module.add(segmentation := ImageSegmentation(name=names.OUR_SEGMENTATION))
        columns += voxel_columns(voxels_of_each, _ABOUT_MASKS)
        table = PlaneSegmentation(**common, columns=columns, imaging_plane=plane)
        segmentation.add_plane_segmentation(table)
    write_file(file, path)


def new_file(
    result: NwbResult, subject: SubjectSettings, content: str, *more_notes: str
) -> NWBFile:
    """Return a file that says what it holds and of which animal, and has no data yet."""
    unknown = [what for what, value in subject if value in ("", _UNKNOWN) and what != "imaged"]
    notes = "Unknown: " + ", ".join([*unknown, "microscope, wavelengths and indicators."])
    if not subject.imaged:
        notes += " The time of imaging is unknown too. NWB needs one, so 1970-01-01 stands in."
    return NWBFile(
        session_description=f"The {content} of {result.title}.",
        identifier=str(uuid.uuid4()),
        session_start_time=subject.start_time or _UNKNOWN_TIME,
        data_collection=result.method,
        notes=" ".join([notes, *more_notes]),
        was_generated_by=[[names.SOFTWARE, version("nucleonym")]],
        subject=_subject(result.title, subject),
    )


def write_file(file: NWBFile, path: PathLike) -> None:
    with atomic_path(path) as temporary, NWBHDF5IO(temporary, "w") as output:
        output.write(file)


def _subject(title: str, stated: SubjectSettings) -> Subject:
    species = _WORM if stated.species == "C. elegans" else stated.species
    # NWB has XX and XO only under this Latin name, and there it has no letter for "unknown".
    if species == _WORM and stated.sex == _UNKNOWN:
        species = _WORM_TAXON
    return Subject(
        subject_id=_as_key(title) or _UNKNOWN,
        description=f"The animal in {title}. Its sex is {stated.sex}.",
        species=species or None,
        sex=stated.sex if species == _WORM else _SEX_ELSEWHERE[stated.sex],
        age=stated.age or _ANY_AGE,
        strain=stated.strain or None,
    )


def _slices(number: int, name: str, voxels: np.ndarray) -> Images:
    """Return a channel as (x, y) images. The core standard has 3D images only as time series."""
    slices = [
        GrayscaleImage(name=names.slice_key(z), data=compressed(plane.T))
        for z, plane in enumerate(voxels)
    ]
    order = ImageReferences(name="order_of_images", data=slices)
    key = names.channel_key(number)
    return Images(name=key, images=slices, description=name, order_of_images=order)


def imaging_plane(
    file: NWBFile, result: NwbResult, key: str, description: str, titles: Sequence[str]
) -> ImagingPlane:
    """Add the imaged volume to a file, with its voxel size and the titles of its channels."""
    channels = [
        OpticalChannel(name=names.channel_key(number), description=name, emission_lambda=np.nan)
        for number, name in enumerate(titles or [_UNKNOWN])
    ]
    is_known = bool(result.unit) or (result.voxel_size != 1).any()
    return file.create_imaging_plane(
        name=key,
        description=description,
        optical_channel=channels,
        device=file.create_device(name="Microscope", description=_UNKNOWN),
        excitation_lambda=np.nan,
        indicator=_UNKNOWN,
        location=_UNKNOWN,
        grid_spacing=result.voxel_size[::-1].tolist() if is_known else None,
        grid_spacing_unit="micrometers" if result.unit == MICRONS else _UNKNOWN,
    )


def table_columns(table: pd.DataFrame, meanings: Mapping[str, str]) -> list[VectorData]:
    """Return the columns of a table, other than id, under titles that NWB allows."""
    columns: dict[str, VectorData] = {}
    for title, values in table.drop(columns="id", errors="ignore").items():
        key = names.NAME_COLUMN if title == "name" else _as_key(str(title))
        is_reserved = key in _RESERVED or hasattr(PlaneSegmentation, key) or key.endswith("_index")
        while title != "name" and (is_reserved or key in columns or not key.strip(".")):
            key, is_reserved = f"table_{key}_", False
        is_text = values.dtype.kind not in "biuf"
        data = [_storable(cell) for cell in values.fillna("")] if is_text else values.to_numpy()
        columns[key] = VectorData(name=key, description=meanings[str(title)], data=data)
    return list(columns.values())


def _voxels(result: NwbResult) -> list[np.ndarray] | None:
    """Return each nucleus's (k, 3) z, y, x voxels; None if the centres do not lie in a stack."""
    if (masks := result.masks) is not None:
        return [masks.coordinates(masks.voxels(id)) for id in result.table["id"].tolist()]
    centres = result.table[list("zyx")].to_numpy().round()
    return list(centres[:, None]) if result.channels and centres.min() >= 0 else None


def voxel_columns(voxels_of_each: Sequence[np.ndarray], meaning: str) -> list[VectorData]:
    """Return the mask column and its index, for the (k, 3) z, y, x voxels of each row."""
    places = np.concatenate(voxels_of_each)
    voxels = np.ones(len(places), _VOXEL)
    voxels["z"], voxels["y"], voxels["x"] = places.T
    column = VectorData(name="voxel_mask", description=meaning, data=compressed(voxels))
    ends = np.cumsum([len(own) for own in voxels_of_each]).astype(np.uint64)
    return [column, VectorIndex(name="voxel_mask_index", data=ends, target=column)]


def compressed(values: np.ndarray) -> H5DataIO:
    return H5DataIO(values, compression="gzip", compression_opts=1, shuffle=True)


def _as_key(title: str) -> str:
    """Return a title without the characters that NWB forbids in names."""
    return re.sub(r"[/\\:]", "_", _storable(title))


def _storable(cell: object) -> str:
    return str(cell).replace("\0", "")
