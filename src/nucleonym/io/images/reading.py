"""Reading a 3D image, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.guards import reading
from nucleonym.io.images.microscopes import PLUGINS, open_microscope_file
from nucleonym.io.images.slices import TIFF_SUFFIXES, SliceFolder
from nucleonym.io.stack import ImageMetadata, Stack
from nucleonym.io.vaa3d.v3draw import Vaa3dImage

VAA3D_SUFFIXES = (".v3draw", ".raw")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, *VAA3D_SUFFIXES, *PLUGINS)


class _Images(Protocol):
    """What each format provides: the images, or scenes, in one file."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def metadata(self, scene: int) -> ImageMetadata: ...

    def voxels(self, scene: int) -> np.ndarray: ...


def read_image(path: PathLike, *, scene: int | None = None) -> Stack:
    """Read a 3D image with its channels and voxel size.

    Takes TIFF, ImageJ and OME-TIFF, Vaa3D .v3draw and .raw, a folder of slices and, with the
    `formats` extra, CZI, ND2, LIF and OME-Zarr. If the file holds several images, `scene` says
    which, counting from 0.
    """
    with reading(path) as file, _opened(file) as images:
        chosen = _chosen(images.names, scene)
        return images.metadata(chosen).stack(images.voxels(chosen))


def read_metadata(path: PathLike, *, scene: int | None = None) -> ImageMetadata:
    """An image's shape, axes, voxel size and channel names, without loading its voxels."""
    with reading(path) as file, _opened(file) as images:
        return images.metadata(_chosen(images.names, scene))


read_header = read_metadata


def scene_names(path: PathLike) -> tuple[str, ...]:
    """A name, perhaps "", for each image in a file."""
    with reading(path) as file, _opened(file) as images:
        return images.names


def stack_scenes(path: PathLike) -> list[int | None]:
    """The scene of each specimen in any input; just None if it holds only one."""
    if Path(path).suffix.lower() not in IMAGE_SUFFIXES or len(names := scene_names(path)) == 1:
        return [None]
    return list(range(len(names)))


def read_masks(path: PathLike, *, scene: int | None = None) -> np.ndarray:
    """Read (z, y, x) masks: whole numbers, with 0 for the background."""
    with reading(path):
        return masks_of(read_image(path, scene=scene))


def masks_of(stack: Stack, channel: int | None = None) -> np.ndarray:
    """The stack's voxels as ids."""
    if channel is None and len(stack.channels) > 1:
        raise InputError(f"Masks have one channel, and this image has {len(stack.channels)}.")
    masks = stack.volume(channel)
    with np.errstate(invalid="ignore"):
        ids = masks.astype(np.int64) if masks.dtype.kind == "f" else masks
    if ids.min() < 0 or (ids is not masks and (ids != masks).any()):
        value = masks[(ids < 0) | (ids != masks)][0]
        raise InputError(f"Masks must hold whole numbers from 0 up, and these hold {value:g}.")
    return ids.view(np.uint8) if ids.dtype == bool else ids


@contextmanager
def _opened(file: Path) -> Iterator[_Images]:
    suffix = file.suffix.lower()
    if suffix in PLUGINS:
        with open_microscope_file(file) as images:
            yield images
    elif file.is_dir():
        yield SliceFolder(file)
    elif suffix in VAA3D_SUFFIXES:
        yield Vaa3dImage(file)
    elif suffix in TIFF_SUFFIXES:
        from nucleonym.io.images.tiff import TiffImages, open_tiff

        with open_tiff(file) as tiff:
            yield TiffImages(tiff)
    else:
        raise InputError(
            f"This kind of file cannot be read as a 3D image. Use {', '.join(IMAGE_SUFFIXES)} or "
            "a folder of slices."
        )


def _chosen(names: tuple[str, ...], scene: int | None) -> int:
    if scene in range(len(names)) or (scene is None and len(names) == 1):
        return scene or 0
    listed = ", ".join(f"{i} ({name})" if name else str(i) for i, name in enumerate(names))
    problem = f"It holds {len(names)} images" if scene is None else f"It has no scene {scene}"
    raise InputError(f"{problem}. Choose a scene from: {listed}.")
