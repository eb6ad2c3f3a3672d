from .midline import fit_midline as fit_midline
from .midline import geodesic_midline as geodesic_midline
from .midline import ordered_midline as ordered_midline
from .model import Posture as Posture
from .straightening import Straightening as Straightening
from .tracing import trace_midlines as trace_midlines
