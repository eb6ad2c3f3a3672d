from .dock import RecordingDock as RecordingDock
from .registry import ViewerRecording as ViewerRecording
