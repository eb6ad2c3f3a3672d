from .cell_classes import cell_class as cell_class
from .info import ATLAS_SUFFIX as ATLAS_SUFFIX
from .info import AtlasInfo as AtlasInfo
from .model import Atlas as Atlas
