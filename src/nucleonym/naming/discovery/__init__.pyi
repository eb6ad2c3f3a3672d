from .given_names import Conflict as Conflict
from .name_transfer import transferred_names as transferred_names
from .search import Discovery as Discovery
from .search import discover_cells as discover_cells
