from .measurement import measure_nuclei as measure_nuclei
from .records import listed_worms as listed_worms
from .samples import write_sample as write_sample
from .screen import Outcome as Outcome
from .screen import Screen as Screen
from .screen import run_screen as run_screen
from .screen import update_summary as update_summary
from .settings import ScreenSettings as ScreenSettings
