from .development.model import Development as Development
from .development.model import Stage as Stage
from .info import ATLAS_SUFFIX as ATLAS_SUFFIX
from .info import BUILTIN_ATLASES as BUILTIN_ATLASES
from .info import AtlasInfo as AtlasInfo
from .model import Atlas as Atlas
from .training_set import TrainingSet as TrainingSet
from .training_set import check_specimens as check_specimens
