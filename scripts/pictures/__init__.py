"""The manual's pictures, all of simulated samples: `xvfb-run -a python -m scripts.pictures`."""

import os
import tempfile

# The pictures neither depend on, nor change, the settings and autosaves of whoever makes them.
os.environ["NAPARI_CONFIG"] = ""
_autosaves = tempfile.TemporaryDirectory()
os.environ["NUCLEONYM_AUTOSAVE"] = _autosaves.name
