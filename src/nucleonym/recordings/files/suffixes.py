"""How the files of a recording are named."""

RECORDING_SUFFIX = ".recording"
TRACKS_SUFFIX = ".tracks.csv"
TRACES_SUFFIX = ".traces.csv"
VOLUMES_SUFFIX = ".volumes.csv"
HEAT_MAP_SUFFIX = ".traces.png"
