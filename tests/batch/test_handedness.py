"""Left and right across a batch. Each worm's own evidence is made up, and read from its name."""

from dataclasses import replace

import pytest

from nucleonym import InputError, io, pipeline, review
from nucleonym.batch import ScreenSettings, list_worms, update_summary


@pytest.fixture
def write(write_centres, monkeypatch):
    annotate_scene = pipeline.annotate_scene

    def with_odds(specimen, *arguments, **options):
        scene = annotate_scene(specimen, *arguments, **options)
        odds = float(specimen.source.path.stem.partition("_")[2])
        return replace(scene, animals=(replace(scene.animals[0], mirrored_log_odds=odds),))

    monkeypatch.setattr(pipeline, "annotate_scene", with_odds)
    return lambda *odds: [write_centres(f"{n}_{each}.csv", n) for n, each in enumerate(odds)]


def chances(out):
    worms = io.read_csv(out / "summary/worms.csv", text=("worm",))
    return worms["mirrored_probability"].tolist()


def test_the_others_are_a_prior_and_never_a_certainty(out, run, write):
    inputs = write(0, -9, -9, -9, -9)
    assert str(run(inputs)) == "5 named"
    assert 0.001 < chances(out)[0] < 0.1
    opened = review.open_results(out / "0_0.names.csv").annotation
    assert opened.settings.naming.mirrored is None
    assert opened.mirrored_probability == pytest.approx(chances(out)[0], abs=1e-3)
    assert str(run(inputs)) == "5 unchanged"


def test_a_mixed_batch_leaves_the_doubt_and_says_so(out, run, write):
    result = run(write(0, -9, 9))
    assert chances(out)[0] == 0.5
    assert result.notes[0].startswith("Left and right may be exchanged in 0_0")
    for file in ("summary/worms.csv", "report.html"):
        assert "Left and right are only 50% sure" in (out / file).read_text()


def test_downward_scans_are_pooled_as_mirror_images_of_the_others(out, run, write, monkeypatch):
    load = pipeline.load

    def first_two_downward(source, reading=None):
        specimen = load(source, reading)
        is_downward = specimen.source.path.stem[0] in "01"
        return specimen.replace(source=specimen.source.replace(z_reversed=is_downward))

    monkeypatch.setattr(pipeline, "load", first_two_downward)
    run(write(0, 9, 0, -9, -9))
    assert chances(out)[0] > 0.9
    assert chances(out)[2] < 0.1
    update_summary(out, mirrored=False)
    assert chances(out) == [1, 1, 0, 0, 0]


def test_it_makes_no_difference_which_worms_were_run_together(tmp_path, out, run, write, contents):
    inputs = write(0, -1, -9, -9)
    for path in inputs:
        run(path)
    together = contents(run(inputs, output=tmp_path / "together/out").folder)
    assert contents(out) == together


def test_one_settled_worm_speaks_for_the_rest(out, run, write):
    run(write(0, 0, 0))
    opened = review.open_results(out / "0_0.names.csv")
    opened.choose_sides(exchange=False)
    review.save_project(opened, opened.path)
    update_summary(out)
    assert chances(out)[0] == 0
    assert all(0 < chance < 0.15 for chance in chances(out)[1:])


def test_a_whole_batch_is_settled_until_its_data_change(out, run, write, write_centres):
    run(inputs := write(0, 0))
    update_summary(out, mirrored=False)
    assert chances(out) == [0, 0]
    assert not any(worm.has_doubtful_sides for worm in list_worms(out))
    assert str(run(inputs)) == "2 unchanged"
    run(write_centres(inputs[0].name, seed=5))
    assert chances(out)[0] > chances(out)[1] == 0


def test_a_marker_leaves_the_evidence_of_the_handedness(run, write_link):
    link = write_link("worm.ano")
    [plain] = run(link).outcomes
    [marked] = run(link, ScreenSettings(marker="1: intestine")).outcomes
    assert marked.worm.mirrored_log_odds == plain.worm.mirrored_log_odds != 0
    with pytest.raises(InputError, match="gutt"):
        run(link, ScreenSettings(marker="1: gutt"))
