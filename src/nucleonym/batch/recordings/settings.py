"""What users can choose about tracking into a results folder."""

from typing import Literal

from pydantic import Field

from nucleonym.settings import ReadingSettings, RecordingSettings, SubjectSettings


class _WholeReading(ReadingSettings):
    """How to read every time point of a file."""

    time: None = Field(default=None, exclude=True)


class TrackingSettings(RecordingSettings):
    """Everything but the reference and the atlas that the files of a recording depend on."""

    reading: ReadingSettings = _WholeReading()
    export: Literal["none", "nwb"] = Field(
        default="none", description="Also write each recording as NWB (.tracks.nwb)."
    )
    subject: SubjectSettings = SubjectSettings()

    def for_tracking(self) -> RecordingSettings:
        """Return the settings that the tracks and their names depend on."""
        stages = set(RecordingSettings.stages())
        return RecordingSettings(**self.model_dump(include=stages, exclude_defaults=True))
