from .bending import Bend as Bend
from .bending import bend_image as bend_image
from .bending import headings_of as headings_of
from .bending import random_headings as random_headings
from .bundles import SimulatedStack as SimulatedStack
from .bundles import simulate_bundle as simulate_bundle
from .worm import SimulatedWorm as SimulatedWorm
from .worm import simulate_worm as simulate_worm
