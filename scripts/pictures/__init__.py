"""The manual's pictures, all of simulated samples: `xvfb-run -a python -m scripts.pictures`."""

import os

# The pictures neither depend on, nor change, the napari settings of whoever makes them.
os.environ["NAPARI_CONFIG"] = ""
