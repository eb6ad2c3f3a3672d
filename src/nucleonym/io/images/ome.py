"""OME-XML, which describes the images in one TIFF file or in a set of them."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from nucleonym.errors import InputError
from nucleonym.io.units import seconds
from nucleonym.specimen import MICRONS

_FILE = ".//{*}TiffData/{*}UUID"


def data_files(ome: Element, folder: Path) -> list[Path]:
    """Return the TIFF files that hold the planes, whether or not they exist."""
    names = (uuid.get("FileName") for uuid in ome.iterfind(_FILE))
    return [folder / name for name in dict.fromkeys(names) if name]


def first_data_file(companion: Path) -> Path:
    """Return a TIFF file of the set that a companion file describes."""
    files = data_files(ElementTree.parse(companion).getroot(), companion.parent)
    if not files:
        raise InputError("It names no TIFF files.")
    if not any(map(Path.is_file, files)):
        raise InputError(f"It names {files[0].name}, which is not there.")
    return next(filter(Path.is_file, files))


def metadata_file(ome: Element, folder: Path) -> Path | None:
    """Return the file with the full OME-XML, if this XML only points to it."""
    pointer = ome.find("{*}BinaryOnly")
    return None if pointer is None else folder / pointer.attrib["MetadataFile"]


def with_own_uuid(ome: Element) -> str | None:
    """Return the XML of a lone file that knows only its own name, made to survive renaming."""
    uuids = {uuid.text for uuid in ome.iterfind(_FILE)}
    if ome.get("UUID") or len(uuids) != 1:
        return None
    ome.set("UUID", uuids.pop() or "")
    return ElementTree.tostring(ome, "unicode")


def describe(image: Element) -> tuple[list[float], list[str], list[str]]:
    """Return an Image element's z, y, x steps, their units, and the names of its channels."""
    (pixels,) = image.findall("{*}Pixels")
    return (
        [float(pixels.get(f"PhysicalSize{axis}", "nan")) for axis in "ZYX"],
        [pixels.get(f"PhysicalSize{axis}Unit", MICRONS) for axis in "ZYX"],
        [c.get("Name") or c.get("Fluor", "") for c in pixels.findall("{*}Channel")],
    )


def interval(image: Element) -> float | None:
    """Return the seconds between an Image element's time points: as taken, or else as planned."""
    (pixels,) = image.findall("{*}Pixels")
    planned = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    planes = pixels.findall("{*}Plane[@TheZ='0'][@TheC='0'][@DeltaT]")
    with suppress(ValueError, ZeroDivisionError):  # There are fewer than two times.
        times = {int(plane.get("TheT", 0)): float(plane.attrib["DeltaT"]) for plane in planes}
        first, last = min(times), max(times)
        unit = planes[0].get("DeltaTUnit", "s")
        return seconds((times[last] - times[first]) / (last - first), unit) or planned
    return planned
