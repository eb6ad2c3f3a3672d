"""Facts about the cells of *C. elegans*: standard names, lineages, tissues and sets of cells."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
