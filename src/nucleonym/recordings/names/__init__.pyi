from .naming import name_tracks as name_tracks
from .reference import Reference as Reference
from .reference import ReferenceInput as ReferenceInput
from .reference import read_reference as read_reference
