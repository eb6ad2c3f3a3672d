"""The open image files of one input, which give a specimen for each time point."""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from nucleonym.errors import InputError
from nucleonym.io.axes import NotAStackError
from nucleonym.io.guards import naming_file
from nucleonym.io.images.reading import OpenImage, labels_group, left_out_scenes, masks_of
from nucleonym.io.joining import merging
from nucleonym.io.joining.file_set import FileSet
from nucleonym.io.stack import ImageMetadata, Stack
from nucleonym.specimen import Part, Specimen, checked_channel

_IF_STRANGERS = "If they are different animals, give --separate. If not, join them with --join."


class ImageSet:
    """An image, masks, or channels and masks in separate files. A stack has one time point.

    Args:
        blank: an empty specimen with the source, and any voxel size that the user gave.
        files: what to open.
        labels: whether a lone image holds masks, or an OME-Zarr's masks are to be used.
        channel: the channel that shows the nuclei, if the user has said so.
        timed: whether the files are taken as a recording, and not as one 3D stack.
    """

    def __init__(
        self, blank: Specimen, files: FileSet, labels: bool, channel: int | None, *, timed: bool
    ) -> None:
        self._blank, self._channel, self._timed = blank, channel, timed
        self._images: dict[Part, OpenImage] = {}
        self._masks: OpenImage | None = None
        self._masks_title = ""
        self._notes: list[str] = []
        self._holds_masks = False
        with ExitStack() as self._resources:
            if files.parts:
                self._open_parts(files)
            else:
                self._open_alone(files.path, labels)
            self._resources = self._resources.pop_all()

    @property
    def metadata(self) -> ImageMetadata:
        """The metadata of the first file."""
        return next(iter(self._images.values())).metadata

    def specimen(self, number: int) -> Specimen:
        """Read a time point, counted from 0. Several threads may call this at once."""
        titles = self._titles
        if self._holds_masks:
            [(part, image)] = self._images.items()
            stack = image.stack(number)
            with naming_file(part.path):
                masks = masks_of(stack, self._channel)
            specimen = with_calibration(self._blank, stack).replace(masks=masks)
        else:
            specimen = _with_chosen(self._channels(number), self._channel)
        if self._masks is not None:
            masks = self._read_masks(number)
            merging.check_same_size(specimen.channels[0], masks, titles[0], self._masks_title)
            specimen = specimen.replace(masks=masks)
        return specimen.replace(notes=(*specimen.notes, *self._notes))

    def close(self) -> None:
        """Close the files."""
        self._resources.close()

    @property
    def _titles(self) -> list[str]:
        return [part.path.name for part in self._images]

    def _open(self, path: Path, scene: int | None) -> OpenImage:
        image = self._resources.enter_context(closing(OpenImage(path, scene, timed=self._timed)))
        if self._images and image.metadata.time_count != self.metadata.time_count:
            raise InputError(
                f"{self._titles[0]} has {self.metadata.time_count} time points and {path.name} "
                f"has {image.metadata.time_count}, so they cannot be one recording."
            )
        return image

    def _open_alone(self, file: Path, labels: bool) -> None:
        scene = self._blank.source.scene
        self._images[Part(file)] = self._open(file, scene)
        if scene is not None and not self._timed and (left_out := left_out_scenes(file, scene)):
            note = f"Scenes that are not one 3D stack are left out: {', '.join(left_out)}."
            self._blank = self._blank.replace(notes=(note,))
        if labels and (group := labels_group(file, scene, timed=self._timed)):
            self._masks, self._masks_title = self._open(group, None), f"labels/{group.name}"
        self._holds_masks = labels and self._masks is None

    def _open_parts(self, files: FileSet) -> None:
        scene = self._blank.source.scene
        for part in (part for part in files.parts if not part.holds_masks):
            try:
                self._images[part] = self._open(part.path, scene)
            except InputError as error:
                if not (self._images and isinstance(error.__cause__, NotAStackError)):
                    raise
                self._notes.append(f"{part.path.name} is not one 3D stack, and is left out.")
        sample = self.metadata.time_count // 2  # A recording may start before the animal is there.
        if len(self._images) > 1:
            self._notes.insert(0, f"Its channels are {', '.join(self._titles)}.")
            if files.is_guessed:
                merging.check_same_animal(self._channels(sample), self._titles, _IF_STRANGERS)
        for part in (part for part in files.parts if part.holds_masks):
            group, name = labels_group(part.path, scene, timed=self._timed), part.path.name
            self._masks = self._open(group, None) if group else self._open(part.path, scene)
            self._masks_title = name
            if files.is_guessed and not merging.outlines_nuclei(self._read_masks(sample)):
                self._masks = None
                self._notes.append(f"{name} does not hold masks of nuclei, and was not used.")
            else:
                self._notes.append(f"Its masks are those of {name}.")

    def _channels(self, number: int) -> Specimen:
        images = []
        for part, file in self._images.items():
            image = with_stack(self._blank, file.stack(number), None)
            if part.channel_name:
                several = [f"{part.channel_name} {name}" for name in image.channel_names]
                names = several if len(several) > 1 else [part.channel_name]
                image = image.replace(channel_names=tuple(names))
            images.append(image)
        return merging.merge_channels(images, self._titles)

    def _read_masks(self, number: int) -> np.ndarray:
        assert self._masks is not None
        with naming_file(self._masks_title):
            return masks_of(self._masks.stack(number))


def with_calibration(specimen: Specimen, stack: Stack) -> Specimen:
    """Return the specimen with the stack's voxel size, unless the user has given one."""
    specimen = specimen.replace(source=specimen.source.replace(z_reversed=stack.z_reversed))
    if specimen.voxel_size is not None:
        return specimen
    notes = specimen.notes
    if stack.voxel_size is None and stack.pixel_size is not None:
        notes += (
            f"The file gives pixels of {stack.pixel_size:g} µm but no z step, so its voxel size "
            "is unknown. Give it to have sizes in µm.",
        )
    source = specimen.source.replace(unit=stack.unit)
    return specimen.replace(voxel_size=stack.voxel_size, source=source, notes=notes)


def with_stack(specimen: Specimen, stack: Stack, channel: int | None) -> Specimen:
    """Return the specimen with the stack's channels, of which `channel` shows the nuclei."""
    specimen = with_calibration(specimen, stack)
    specimen = specimen.replace(channels=tuple(stack.channels), channel_names=stack.channel_names)
    return _with_chosen(specimen.replace(notes=specimen.notes + stack.notes), channel)


def _with_chosen(specimen: Specimen, channel: int | None) -> Specimen:
    if channel is None and len(specimen.channels) > 1:
        return specimen
    return specimen.with_channel(checked_channel(channel or 0, len(specimen.channels)))
