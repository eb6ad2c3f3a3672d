from .given_names import Conflict as Conflict
from .lending import lent_names as lent_names
from .search import Discovery as Discovery
from .search import discover_cells as discover_cells
