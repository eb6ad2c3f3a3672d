"""Building atlases from a lab's files, and scoring them on specimens with known names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
