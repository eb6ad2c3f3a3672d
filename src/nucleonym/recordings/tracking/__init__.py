"""Learning how one animal deforms, and following its nuclei from volume to volume."""

from nucleonym.recordings.tracking.linking import link
from nucleonym.recordings.tracking.mending import mend

__all__ = ["link", "mend"]
