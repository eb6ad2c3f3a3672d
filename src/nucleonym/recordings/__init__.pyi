from . import files as files
from .names import name_tracks as name_tracks
from .pipeline import track as track
from .recording import Recording as Recording
from .recording import TrackNames as TrackNames
from .tracks import Tracks as Tracks
from .volumes import Volumes as Volumes
