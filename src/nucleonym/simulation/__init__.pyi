from .worm import SimulatedWorm as SimulatedWorm
from .worm import simulate_worm as simulate_worm
