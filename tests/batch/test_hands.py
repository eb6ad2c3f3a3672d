from dataclasses import replace

import pytest

from nucleonym import InputError, pipeline
from nucleonym.batch import ScreenSettings


@pytest.mark.parametrize(("others", "hand"), [([-9] * 9, False), ([-9, 9] * 2, None)])
def test_a_doubtful_animal_takes_the_hand_of_the_others(
    others, hand, run, write_centres, monkeypatch
):
    annotate, odds, given = pipeline.annotate, [0.3, *others], []

    def with_odds(specimen, atlas, settings, **options):
        number = int(specimen.source.path.stem)
        given.append((number, settings.naming.mirrored))
        [result] = annotate(specimen, atlas, settings, **options)
        return [replace(result, mirrored_log_odds=odds[number])]

    monkeypatch.setattr(pipeline, "annotate", with_odds)
    inputs = [write_centres(f"{number}.csv") for number in range(len(odds))]
    notes = run(inputs).outcomes[0].worm.notes
    assert str(run(inputs)) == f"{len(odds)} unchanged"
    assert given[len(odds) :] == ([] if hand is None else [(0, hand)])
    assert ("taken as not mirrored" in " ".join(notes)) == (hand is False)


def test_a_marker_leaves_the_evidence_of_the_hand(run, write_link):
    link = write_link("worm.ano")
    [plain] = run(link).outcomes
    [marked] = run(link, ScreenSettings(marker="1: intestine")).outcomes
    assert marked.worm.mirrored_log_odds == plain.worm.mirrored_log_odds != 0
    with pytest.raises(InputError, match="gutt"):
        run(link, ScreenSettings(marker="1: gutt"))
