"""Linking the 2D segments of a stack into 3D tubes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
