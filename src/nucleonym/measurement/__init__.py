"""How bright each nucleus and its cytoplasm are in each channel, and whether the cell is on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
