"""Images, tables and Vaa3D files: one set of readers for napari, the command and Python."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
