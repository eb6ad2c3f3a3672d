"""Following every nucleus of a recording through time, and measuring its trace."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
