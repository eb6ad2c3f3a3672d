"""Sparse graph matching: pair left nodes with right nodes at the lowest cost."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
