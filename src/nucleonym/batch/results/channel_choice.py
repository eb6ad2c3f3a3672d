"""Which channels are the stain and the colours, where a batch has to find that from the data."""

from pydantic import BaseModel, ConfigDict

Colours = tuple[int, int, int]


class ChannelEvidence(BaseModel):
    """What one scene shows by itself of the channels that neither names nor settings settle."""

    names: tuple[str, ...]
    """A title for each channel. Scenes with the same titles are taken to be recorded alike."""
    stain_scores: tuple[float, ...] = ()
    """Each channel's score as the nuclear stain, from `Specimen.stain_scores`."""
    colours: Colours | None = None
    """The colours that agreed best with the atlas, if they were sought and any did."""
    lacks_colours: bool = False
    """Whether the colours were sought and not found."""


class ChannelChoice(BaseModel):
    """The channels that a scene takes from its batch, in place of those that it would choose."""

    model_config = ConfigDict(frozen=True)

    stain: int | None = None
    colours: Colours | None = None
