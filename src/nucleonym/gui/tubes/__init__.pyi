from .dock import TubesDock as TubesDock
