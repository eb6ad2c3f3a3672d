"""The formats of images, as the names of their files tell them."""

from pathlib import Path

from nucleonym.errors import InputError

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk")
OME_SUFFIXES = (".ome", *(".ome" + suffix for suffix in TIFF_SUFFIXES))
VAA3D_SUFFIXES = (".v3draw", ".raw")
OPTIONAL_READERS = {
    ".czi": "zeiss",
    ".lif": "leica",
    ".nd2": "nikon",
    ".nwb": "nwb",
    ".ims": "imaris",
    ".oib": "olympus",
    ".oif": "olympus",
    ".zarr": "ome_zarr",
}
"""The module for each format whose library comes with the `formats` extra."""
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, ".ome", ".nd", *VAA3D_SUFFIXES, *OPTIONAL_READERS)

UNREADABLE_FORMATS = {
    "NRRD": (".nrrd", ".nhdr"),
    "NIfTI": (".nii", ".nii.gz"),
    "MetaImage": (".mha", ".mhd"),
    "HDF5": (".h5", ".hdf5"),
    "N5": (".n5",),
    "NumPy": (".npy", ".npz"),
    "MRC": (".mrc",),
    "DeltaVision": (".dv", ".r3d"),
    "Olympus OIR and VSI": (".oir", ".vsi"),
    "AxioVision": (".zvi",),
    "Leica LOF and XLEF": (".lof", ".xlef"),
    "SlideBook": (".sld", ".sldy"),
    "Volocity": (".mvd2",),
    "ICS": (".ics",),
    "KLB": (".klb",),
    "Compressed Vaa3D": (".v3dpbd",),
}
UNREADABLE_SUFFIXES = tuple(s for suffixes in UNREADABLE_FORMATS.values() for s in suffixes)
_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")


def is_zarr(path: Path) -> bool:
    """Return whether this is a Zarr's folder, or that of one image in it."""
    named = path.suffix.lower() == ".zarr"
    return path.is_dir() and (named or any((path / name).is_file() for name in _ZARR_METADATA))


def oif_folder(file: Path) -> Path:
    """Return the folder that holds the planes of an Olympus .oif file."""
    return file.with_name(file.name + ".files")


def unreadable(file: Path) -> InputError:
    """Return the error for a file of no known format, with advice on how to convert it."""
    name = file.name.lower()
    if name.endswith("_seg.npy"):
        return InputError(
            "Cellpose's _seg.npy files are pickles, which are not safe to open. Save the masks "
            "as TIFF (cellpose --save_tif, or File > Save masks), and give that file."
        )
    for kind, suffixes in UNREADABLE_FORMATS.items():
        if name.endswith(suffixes):
            return InputError(f"{kind} files are not read. Save the image as TIFF, as Fiji can.")
    return InputError(
        f"This kind of file cannot be read. An image must be {', '.join(IMAGE_SUFFIXES)} or a "
        "folder of slices; a table CSV, TSV, .xlsx or one of Vaa3D's."
    )
