from .recording import Recording as Recording
from .recording import TrackNames as TrackNames
from .tracks import Tracks as Tracks
from .volumes import Volumes as Volumes
