"""A user's corrections, their undo history and the project file. None of it needs Qt."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
