from .linking import link_tubes as link_tubes
from .linking import measure_tubes as measure_tubes
from .result import Tubes as Tubes
from .settings import TubeSettings as TubeSettings
