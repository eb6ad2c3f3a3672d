"""How the files of a result are named."""

PROJECT_SUFFIX = ".nucleonym"
NAMES_SUFFIX = ".names.csv"
LABELS_SUFFIX = ".labels.tif"
OVERVIEW_SUFFIX = ".overview.png"
