"""How the files of a result are named."""

PROJECT_SUFFIX = ".nucleonym"
NAMES_SUFFIX = ".names.csv"
LABELS_SUFFIX = ".labels.tif"
OVERVIEW_SUFFIX = ".overview.png"
ROIS_SUFFIX = ".rois.zip"
COMMON_LABELS_SUFFIX = ".common-labels.tif"
COMMON_KEY_SUFFIX = ".common-labels.csv"
VIEW_SUFFIXES = (ROIS_SUFFIX, COMMON_LABELS_SUFFIX, COMMON_KEY_SUFFIX)
"""The endings of exports that only show a result in another way, and that no input has."""
