from .window import launch as launch
