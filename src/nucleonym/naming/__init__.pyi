from .annotate import annotate_hypotheses as annotate_hypotheses
from .annotate import annotate_image as annotate_image
from .annotate import annotate_labels as annotate_labels
from .annotate import annotate_points as annotate_points
from .annotate import solve_again as solve_again
from .annotation import Annotation as Annotation
from .hands import pool_hands as pool_hands
from .specimens import annotate_specimen as annotate_specimen
