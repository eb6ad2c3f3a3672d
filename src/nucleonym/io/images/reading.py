"""Reading a 3D image, whatever its format."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.axes import NotAStackError
from nucleonym.io.guards import parsing, reading
from nucleonym.io.images.formats import (
    IMAGE_SUFFIXES,
    OME_SUFFIXES,
    OPTIONAL_READERS,
    VAA3D_SUFFIXES,
    is_zarr,
    oif_folder,
    unreadable,
)
from nucleonym.io.images.nd_file import NdFile
from nucleonym.io.images.slices import SliceFolder, slice_files
from nucleonym.io.stack import ImageMetadata, Stack
from nucleonym.io.vaa3d.v3draw import Vaa3dImage

if TYPE_CHECKING:
    from nucleonym.io.images.ome_zarr import ZarrImages


class _Images(Protocol):
    """What each format provides: the images, or scenes, in one file."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def metadata(self, scene: int) -> ImageMetadata: ...

    def voxels(self, scene: int) -> np.ndarray: ...


def read_image(path: PathLike, *, scene: int | None = None) -> Stack:
    """Read a 3D image with its channels and voxel size.

    Takes TIFF, ImageJ, OME-TIFF, Micro-Manager, MetaMorph, LSM, Vaa3D .v3draw and .raw, a folder
    of slices and, with the `formats` extra, CZI, ND2, LIF, Imaris, OIF, OIB, NWB and Zarr. If the
    file holds several 3D images, `scene` says which, counting all its images from 0.
    """
    with reading(path) as file, _opened(file) as images:
        chosen = _chosen(images, scene)
        return images.metadata(chosen).stack(images.voxels(chosen))


def read_metadata(path: PathLike, *, scene: int | None = None) -> ImageMetadata:
    """An image's shape, axes, voxel size and channel names, without loading its voxels."""
    with reading(path) as file, _opened(file) as images:
        return images.metadata(_chosen(images, scene))


def scene_names(path: PathLike) -> tuple[str, ...]:
    """A name, perhaps "", for each image in a file, whether or not it is 3D."""
    with reading(path) as file, _opened(file) as images:
        return images.names


def stack_scenes(path: PathLike, chosen: int | None = None) -> list[int | None]:
    """The `chosen` scene, or else all that are 3D stacks; just None if the input has no choice."""
    is_image = Path(path).name.lower().endswith(IMAGE_SUFFIXES) or Path(path).is_dir()
    if chosen is not None or not is_image:
        return [chosen]
    with reading(path) as file, _opened(file) as images:
        return [None] if len(images.names) == 1 else [*_stacks(images)]


def left_out_scenes(path: PathLike, scene: int) -> list[str]:
    """The scenes that are not 3D stacks, if `scene` is the first that is: they are told once."""
    with reading(path) as file, _opened(file) as images:
        if any(not _fault(images, earlier) for earlier in reversed(range(scene))):
            return []
        return [_title(images, n) for n in range(len(images.names)) if _fault(images, n)]


def read_masks(path: PathLike, *, scene: int | None = None) -> np.ndarray:
    """Read (z, y, x) masks: whole numbers, with 0 for the background.

    Those of an OME-Zarr are in its `labels` group, if it has one.
    """
    with reading(path):
        group = labels_group(path, scene)
        return masks_of(read_image(group) if group else read_image(path, scene=scene))


def labels_group(path: PathLike, scene: int | None) -> Path | None:
    """Return the folder with the masks of an OME-Zarr's image, if it has any."""
    if not is_zarr(Path(path)):
        return None
    with reading(path) as folder, _opened(folder) as images:
        return cast("ZarrImages", images).masks_folder(_chosen(images, scene))


def masks_of(stack: Stack, channel: int | None = None) -> np.ndarray:
    """The stack's voxels as ids."""
    if channel is None and len(stack.channels) > 1:
        raise InputError(f"Masks have one channel, and this image has {len(stack.channels)}.")
    return detection.as_masks(stack.volume(channel or 0))


def image_files(path: Path) -> list[Path]:
    """The files that an image is read from, with `path` first if it is one of them."""
    if is_zarr(path):
        return sorted(filter(Path.is_file, path.rglob("*")))
    if path.is_dir():
        return slice_files(path)
    return [path, *_others_of_set(path)]


def _others_of_set(file: Path) -> list[Path]:
    """The other files of a set that this one stands for. Damage is reported when it is read."""
    with suppress(InputError, OSError):
        if file.suffix.lower() == ".nd":
            return NdFile(file).files()
        if file.suffix.lower() == ".oif":
            return slice_files(oif_folder(file))
    if not file.name.lower().endswith(OME_SUFFIXES):
        return []
    from nucleonym.io.images import tiff

    with suppress(InputError, OSError), tiff.open_images(file) as images:
        return [other for other in images.files() if not other.samefile(file)]
    return []


@contextmanager
def _opened(file: Path) -> Iterator[_Images]:
    suffix = ".zarr" if is_zarr(file) else file.suffix.lower()
    if suffix in OPTIONAL_READERS:
        try:
            reader = importlib.import_module(f"{__package__}.{OPTIONAL_READERS[suffix]}")
        except ImportError as error:
            raise InputError(
                f"The library that reads {suffix} files cannot be loaded ({error}). "
                'Install or mend it with: pip install "nucleonym[formats]"'
            ) from error
        with parsing(f"a {suffix} file"), reader.open_images(file) as images:
            yield images
    elif file.is_dir() and suffix != ".n5":
        slices = slice_files(file)
        if len(slices) > 1 and len(image_files(slices[0])) >= len(slices):  # one OME set
            with _opened(slices[0]) as images:
                yield images
        else:
            yield SliceFolder(file)
    elif suffix in VAA3D_SUFFIXES:
        yield Vaa3dImage(file)
    elif suffix == ".nd":
        from nucleonym.io.images.metamorph import MetaMorphImages

        yield MetaMorphImages(file)
    elif suffix in IMAGE_SUFFIXES:
        from nucleonym.io.images import tiff

        with tiff.open_images(file) as images:
            yield images
    else:
        raise unreadable(file)


def _chosen(images: _Images, scene: int | None) -> int:
    if scene in range(len(images.names)) or (scene is None and len(images.names) == 1):
        return scene or 0
    stacks = _stacks(images)
    if scene is None and len(stacks) == 1:
        return stacks[0]
    problem = f"It holds {len(stacks)} images" if scene is None else f"It has no scene {scene}"
    listed = ", ".join(_title(images, number) for number in stacks)
    raise InputError(f"{problem}. Choose a scene from: {listed}.")


def _stacks(images: _Images) -> list[int]:
    stacks = [number for number in range(len(images.names)) if not _fault(images, number)]
    if not stacks:
        first = f" Scene {_title(images, 0)}: {_fault(images, 0)}" if images.names else ""
        raise InputError(f"None of its {len(images.names)} images is one 3D stack.{first}")
    return stacks


def _fault(images: _Images, scene: int) -> str:
    """Why a scene is not one 3D stack. One that is damaged or too large fails when it is read."""
    try:
        images.metadata(scene)
    except InputError as error:
        return str(error) if isinstance(error, NotAStackError) else ""
    return ""


def _title(images: _Images, scene: int) -> str:
    return f"{scene} ({images.names[scene]})" if images.names[scene] else str(scene)
