from .bundles import SimulatedStack as SimulatedStack
from .bundles import simulate_bundle as simulate_bundle
from .worm import SimulatedWorm as SimulatedWorm
from .worm import simulate_worm as simulate_worm
