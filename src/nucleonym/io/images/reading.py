"""Reading a 3D image, whatever its format."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from nucleonym import detection
from nucleonym.errors import InputError
from nucleonym.files import PathLike
from nucleonym.io.axes import NotAStackError, RecordingError
from nucleonym.io.guards import parsing, reading
from nucleonym.io.images.formats import (
    IMAGE_SUFFIXES,
    OME_SUFFIXES,
    OPTIONAL_READERS,
    TIFF_SUFFIXES,
    VAA3D_SUFFIXES,
    is_zarr,
    oif_folder,
    unreadable,
)
from nucleonym.io.images.nd_file import NdFile
from nucleonym.io.images.slices import SliceFolder, slice_files
from nucleonym.io.stack import ImageMetadata, Stack
from nucleonym.io.time_points import TimePoint
from nucleonym.io.vaa3d.v3draw import Vaa3dImage

if TYPE_CHECKING:
    from nucleonym.io.images.ome_zarr import ZarrImages


class _Images(Protocol):
    """What each format provides: the images, or scenes, in one file."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def metadata(self, scene: int) -> ImageMetadata: ...

    def voxels(self, scene: int, time: TimePoint) -> np.ndarray: ...


class OpenImage:
    """One image of a file, which stays open so that its time points can be read one by one.

    If `timed`, the image is taken as a recording. Otherwise it must be one 3D stack.
    """

    def __init__(self, path: PathLike, scene: int | None = None, *, timed: bool = False) -> None:
        self._lock = threading.Lock()
        with ExitStack() as opening, reading(path) as self._file:
            self._images = opening.enter_context(_opened(self._file, timed))
            with self._parsing():
                self._scene = _chosen(self._images, scene, timed)
                self.metadata = self._images.metadata(self._scene).taken_as(timed=timed)
            self._resources = opening.pop_all()

    def stack(self, number: int = 0) -> Stack:
        """Read a time point, counted from 0. Several threads may call this at once."""
        with reading(self._file), self._parsing():
            with self._lock:
                voxels = self._images.voxels(self._scene, self.metadata.time_point(number))
            return self.metadata.stack(voxels)

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._resources.close()

    def _parsing(self) -> AbstractContextManager[None]:
        suffix = self._file.suffix.lower()
        return parsing("a TIFF file" if suffix in TIFF_SUFFIXES else f"a {suffix or 'stack'} file")


def read_image(path: PathLike, *, scene: int | None = None) -> Stack:
    """Read a 3D image with its channels and voxel size.

    It reads TIFF, ImageJ, OME-TIFF, Micro-Manager, MetaMorph, LSM, Vaa3D .v3draw and .raw, a folder
    of slices and, with the `formats` extra, CZI, ND2, LIF, Imaris, OIF, OIB, NWB and Zarr. If the
    file holds several 3D images, `scene` says which, counting all its images from 0.
    """
    with closing(OpenImage(path, scene)) as image:
        return image.stack()


def read_metadata(
    path: PathLike, *, scene: int | None = None, timed: bool = False
) -> ImageMetadata:
    """Return an image's shape, axes, voxel size and channel names, without loading its voxels.

    If `timed`, the image is taken as a recording. Otherwise it must be one 3D stack.
    """
    with closing(OpenImage(path, scene, timed=timed)) as image:
        return image.metadata


def is_recording(path: PathLike, scene: int = 0) -> bool:
    """Return whether an image has several time points, and so cannot be read as one 3D stack."""
    with reading(path) as file, _opened(file) as images:
        return isinstance(_fault(images, scene), RecordingError)


def sole_metadata(path: PathLike) -> ImageMetadata | None:
    """Return the metadata of a file's one stack or recording; None if it has several images."""
    with reading(path) as file, _opened(file) as images:
        if len(images.names) > 1:
            return None
        return images.metadata(0).taken_as(timed=isinstance(_fault(images, 0), RecordingError))


def scene_names(path: PathLike) -> tuple[str, ...]:
    """Return a name, perhaps "", for each image in a file, whether or not it is 3D."""
    with reading(path) as file, _opened(file) as images:
        return images.names


def stack_scenes(
    path: PathLike, chosen: int | None = None, *, timed: bool = False
) -> list[int | None]:
    """Return the `chosen` scene, or else all that are 3D stacks, or recordings if `timed`.

    An input that has no choice gives just None.
    """
    is_image = Path(path).name.lower().endswith(IMAGE_SUFFIXES) or Path(path).is_dir()
    if chosen is not None or not is_image:
        return [chosen]
    with reading(path) as file, _opened(file, timed) as images:
        return [None] if len(images.names) == 1 else [*_stacks(images, timed)]


def left_out_scenes(path: PathLike, scene: int) -> list[str]:
    """Return the titles of the scenes that are not 3D stacks, for a note to the user.

    The list is empty if an earlier scene than `scene` is a stack, so that the note comes once.
    """
    with reading(path) as file, _opened(file) as images:
        if any(not _fault(images, earlier) for earlier in reversed(range(scene))):
            return []
        return [_title(images, n) for n in range(len(images.names)) if _fault(images, n)]


def read_masks(path: PathLike, *, scene: int | None = None) -> np.ndarray:
    """Read (z, y, x) masks: whole numbers, with 0 for the background.

    The masks of an OME-Zarr are in its `labels` group, if it has one.
    """
    with reading(path):
        group = labels_group(path, scene)
        return masks_of(read_image(group) if group else read_image(path, scene=scene))


def labels_group(path: PathLike, scene: int | None, *, timed: bool = False) -> Path | None:
    """Return the folder with the masks of an OME-Zarr's image, if it has any."""
    if not is_zarr(Path(path)):
        return None
    with reading(path) as folder, _opened(folder) as images:
        return cast("ZarrImages", images).masks_folder(_chosen(images, scene, timed))


def masks_of(stack: Stack, channel: int | None = None) -> np.ndarray:
    """Return one channel of a stack as (z, y, x) masks."""
    if channel is None and len(stack.channels) > 1:
        raise InputError(f"Masks have one channel, and this image has {len(stack.channels)}.")
    return detection.as_masks(stack.volume(channel or 0))


def image_files(path: Path) -> list[Path]:
    """Return the files that an image is read from, with `path` first if it is one of them."""
    if is_zarr(path):
        return sorted(filter(Path.is_file, path.rglob("*")))
    if path.is_dir():
        return slice_files(path)
    return [path, *_others_of_set(path)]


def _others_of_set(file: Path) -> list[Path]:
    """Return the other files of the set that this file stands for.

    Damage is reported when it is read.
    """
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
def _opened(file: Path, timed: bool = False) -> Iterator[_Images]:
    suffix = ".zarr" if is_zarr(file) else file.suffix.lower()
    if suffix in OPTIONAL_READERS:
        try:
            reader = importlib.import_module(f"{__package__}.{OPTIONAL_READERS[suffix]}")
        except ImportError as error:
            raise InputError(
                f"The library that reads {suffix} files cannot be loaded ({error}). "
                'Install or mend it with: pip install "nucleonym[formats]"'
            ) from error
        # NWB stores recordings apart from stacks.
        options = {"timed": timed} if suffix == ".nwb" else {}
        with parsing(f"a {suffix} file"), reader.open_images(file, **options) as images:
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


def _chosen(images: _Images, scene: int | None, timed: bool) -> int:
    if scene in range(len(images.names)) or (scene is None and len(images.names) == 1):
        return scene or 0
    stacks = _stacks(images, timed)
    if scene is None and len(stacks) == 1:
        return stacks[0]
    problem = f"It holds {len(stacks)} images" if scene is None else f"It has no scene {scene}"
    listed = ", ".join(_title(images, number) for number in stacks)
    raise InputError(f"{problem}. Choose a scene from: {listed}.")


def _stacks(images: _Images, timed: bool) -> list[int]:
    """Return the scenes that are one 3D stack; or, if `timed`, the recordings if there are any."""
    faults = [_fault(images, number) for number in range(len(images.names))]
    recordings = [n for n, fault in enumerate(faults) if isinstance(fault, RecordingError)]
    stacks = (timed and recordings) or [n for n, fault in enumerate(faults) if not fault]
    if not stacks:
        told = (recordings or [0])[0]
        cause = f" Scene {_title(images, told)}: {faults[told]}" if faults else ""
        raise InputError(f"None of its {len(images.names)} images is one 3D stack.{cause}")
    return stacks


def _fault(images: _Images, scene: int) -> NotAStackError | None:
    """Return why a scene is not one 3D stack. Damage and size are checked only on reading."""
    try:
        images.metadata(scene).taken_as(timed=False)
    except InputError as error:
        return error if isinstance(error, NotAStackError) else None
    return None


def _title(images: _Images, scene: int) -> str:
    return f"{scene} ({images.names[scene]})" if images.names[scene] else str(scene)
