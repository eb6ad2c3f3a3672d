from .stream import Found as Found
from .stream import find_volumes as find_volumes
