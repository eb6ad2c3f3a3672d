"""The names of tracks: from a reference, from the input itself, or by position."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
