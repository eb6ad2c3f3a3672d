"""One choice of the stain and the colours for all the scenes that were recorded alike."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from nucleonym import detection, measurement
from nucleonym.atlas import Atlas
from nucleonym.batch.results.channel_choice import ChannelChoice, ChannelEvidence
from nucleonym.batch.results.record import Record
from nucleonym.nuclei import COLOURS
from nucleonym.pipeline import SceneResult
from nucleonym.settings import Settings
from nucleonym.specimen import Specimen

# A scene keeps its own stain if the batch's lights a share of its nuclei that is smaller by this
# much.
_CLEARLY_FEWER = 0.15
_AS_THE_REST = "as in the rest of its batch"


def channel_choices(records: list[Record]) -> dict[str, ChannelChoice]:
    """Return the `Record.channel_choice` of each scene, whichever runs the scenes came from."""
    pools = defaultdict(list)
    for record in records:
        if record.channel_evidence and not record.is_outdated:
            pools[record.channel_evidence.names].append((record.name, record.channel_evidence))
    choices = {record.name: ChannelChoice() for record in records}
    for pool in pools.values():
        scored = {name: np.array(own.stain_scores) for name, own in pool if own.stain_scores}
        stain = int(np.sum(list(scored.values()), axis=0).argmax())
        unlike = {name for name, own in scored.items() if own[stain] < own.max() - _CLEARLY_FEWER}
        alike = [(name, own) for name, own in pool if name not in unlike]
        votes = Counter(own.colours for _, own in alike if own.colours)
        colours = next((each for each, count in votes.items() if 2 * count > votes.total()), None)
        for name, own in alike:
            takes_stain = name in scored and scored[name].argmax() != stain
            takes_colours = own.lacks_colours or own.colours not in (None, colours)
            choices[name] = ChannelChoice(
                stain=stain if takes_stain else None, colours=colours if takes_colours else None
            )
    return choices


def with_chosen_stain(specimen: Specimen, choice: ChannelChoice) -> Specimen:
    """Return the specimen with its batch's stain, and a note on that in place of its own."""
    if choice.stain is None:
        return specimen
    notes = [note for note in specimen.notes if note != detection.stain_note(specimen)]
    chosen = detection.interpret(specimen.with_channel(choice.stain))
    return chosen.replace(notes=(*notes, detection.stain_note(chosen, _AS_THE_REST)))


def in_chosen_colours(
    name: Callable[[Specimen, Settings], SceneResult],
    specimen: Specimen,
    settings: Settings,
    choice: ChannelChoice,
) -> SceneResult:
    """Name a scene with its batch's colours, or else, if the atlas refuses those, with its own."""
    if choice.colours is not None:
        notes = (*specimen.notes, detection.colours_note(choice.colours, _AS_THE_REST))
        scene = name(specimen.replace(notes=notes), settings.with_colours(choice.colours))
        if scene.refusal is None:
            return scene
    return name(specimen, settings)


def channel_evidence(
    specimen: Specimen, scene: SceneResult, atlas: Atlas, settings: Settings
) -> ChannelEvidence | None:
    """Return what a scene that was named with these settings showed, if anything was left open."""
    count, colours = len(specimen.channels), None
    seeks_colours = (
        atlas.colours is not None
        and count >= len(COLOURS)
        and detection.colour_channels(specimen, settings.detection) is None
    )
    if not (seeks_colours or specimen.stain_scores):
        return None
    if seeks_colours and scene.animals:
        colours = scene.animals[0].settings.detection.colours
    return ChannelEvidence(
        names=tuple(measurement.channel_titles(specimen.channel_names, count)),
        stain_scores=specimen.stain_scores,
        colours=colours,
        lacks_colours=seeks_colours and colours is None,
    )
