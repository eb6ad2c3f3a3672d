"""Leica's LIF files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from nucleonym.io.stack import ImageMetadata, check_stated_axes
from nucleonym.io.time_points import TimePoint
from nucleonym.io.units import seconds

_DIMENSION_IDS = "321"  # Leica's numbers for z, y and x
_TIME_ID = "4"
_WAVELENGTHS = {"λ": "C", "Λ": "C"}


class LeicaImages:
    """The images in an open LIF file."""

    def __init__(self, file: liffile.LifFile) -> None:
        self._images = list(file.images)
        self.names = tuple(image.path for image in self._images)

    def metadata(self, scene: int) -> ImageMetadata:
        image = self._images[scene]
        axes = [_WAVELENGTHS.get(axis, axis) for axis in image.dims]
        check_stated_axes(dict(zip(axes, image.shape, strict=True)))
        xml = image.xml_element.findall("Data/*")[0]
        steps, units = zip(*(_step(xml, id_) for id_ in _DIMENSION_IDS), strict=True)
        names = channel_names(xml)
        interval = seconds(*_step(xml, _TIME_ID))
        return ImageMetadata.checked(image.shape, axes, image.dtype, steps, units, names, interval)

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray:
        # Unlike the image's own asarray, this also reads a recording with room to spare.
        frames = self._images[scene].frames
        return (frames if time.axis is None else frames(T=time.number)).asarray()


@contextmanager
def open_images(file: Path) -> Iterator[LeicaImages]:
    with liffile.LifFile(file) as opened:
        yield LeicaImages(opened)


def _step(image: Element, dimension: str) -> tuple[float | None, str]:
    axis = image.find(f".//DimensionDescription[@DimID='{dimension}']")
    if axis is None or (count := int(axis.attrib["NumberOfElements"])) < 2:
        return None, ""
    return float(axis.get("Length", "nan")) / (count - 1), axis.get("Unit", "")


def channel_names(image: Element) -> list[str]:
    """Return the dye or filter cube of each channel, or else the colour that it is shown in."""
    channels = image.findall(".//ChannelDescription")
    detected = _dyes_of_detectors(image)
    if len(detected) != len(channels):
        detected = [""] * len(channels)
    cubes = {
        info.get("LUT"): info.get("FluoCubeName") for info in image.iter("WideFieldChannelInfo")
    }
    return [
        (
            channel.findtext("ChannelProperty[Key='DyeName']/Value")
            or dye
            or cubes.get(channel.get("LUTName"))
            or channel.get("LUTName", "")
        ).removeprefix("Leica/")
        for channel, dye in zip(channels, detected, strict=True)
    ]


def _dyes_of_detectors(image: Element) -> list[str]:
    """Return a confocal's dye names: one for each active detector in each scan of its sequence."""
    scans = image.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    dyes = []
    for scan in scans or image.findall("Attachment/ATLConfocalSettingDefinition"):
        bands = {band.get("Channel"): band.get("DyeName", "") for band in scan.iter("MultiBand")}
        active = scan.findall(".//Detector[@IsActive='1']")
        dyes += [bands.get(detector.get("Channel"), "") for detector in active]
    return dyes
