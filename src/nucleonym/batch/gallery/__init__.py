"""The same small picture of one cell from every worm of a results folder, without the inputs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
