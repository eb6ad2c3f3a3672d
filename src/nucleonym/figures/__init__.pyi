from .drawing import draw as draw
from .drawing import notes_of as notes_of
from .drawing import save_figure as save_figure
from .drawing import to_png as to_png
from .expression import Expression as Expression
from .expression import is_sure as is_sure
from .settings import FIGURE_SUFFIXES as FIGURE_SUFFIXES
from .settings import FigureSettings as FigureSettings
