"""What the parts of an NWB file are called."""

NWB_SUFFIX = ".nwb"
SOFTWARE = "nucleonym"
"""The name that nucleonym's exports give as the program that made them."""
NAME_COLUMN = "ID_labels"
"""The column of cells' names, as the worm files on DANDI title it."""
OUR_MODULE, OUR_SEGMENTATION, OUR_TABLE, OUR_PLANE = "ophys", "ImageSegmentation", "Nuclei", "Stack"


def channel_key(number: int) -> str:
    """Return the name of a channel's slices and of its optical channel, in our exports."""
    return f"channel_{number}"


def slice_key(z: int) -> str:
    return f"z{z:05}"
