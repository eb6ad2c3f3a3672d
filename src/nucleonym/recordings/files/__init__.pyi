from .exporting import EXPORTERS as EXPORTERS
from .exporting import export as export
from .members import from_members as from_members
from .members import to_members as to_members
from .saving import open_recording as open_recording
from .saving import save_recording as save_recording
from .suffixes import RECORDING_SUFFIX as RECORDING_SUFFIX
from .suffixes import TRACKS_SUFFIX as TRACKS_SUFFIX
