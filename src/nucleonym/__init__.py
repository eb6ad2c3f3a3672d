"""Find and name every nucleus of a *C. elegans* larva, and link 2D segments into 3D tubes."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so that importing is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
