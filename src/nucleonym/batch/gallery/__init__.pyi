from .collection import Gallery as Gallery
from .pictures import Scale as Scale
from .pictures import cell_pictures as cell_pictures
from .pictures import read_crops as read_crops
from .scoring import Scoring as Scoring
from .storage import Crop as Crop
from .storage import write_crops as write_crops
from .tiles import Tile as Tile
