import numpy as np
import pytest

from nucleonym import Atlas, InputError, Nuclei, read_nuclei
from nucleonym.atlas import check_specimens
from nucleonym.batch.evaluation import shuffled_and_turned


def worms(count):
    atlas, rng = Atlas.builtin(), np.random.default_rng(0)
    drawn = (Nuclei.at(atlas.sample(rng), names=atlas.names) for _ in range(count))
    return [shuffled_and_turned(worm, rng) for worm in drawn]


def renamed(worm, changes):
    return worm.replace(names=np.array([changes.get(name, name) for name in worm.names], object))


def exchanged(worm, *pairs):
    spelled = {name.upper(): name for name in worm.names}
    changes = {spelled[a]: spelled[b] for pair in pairs for a, b in (pair, pair[::-1])}
    return renamed(worm, changes)


def check_labels(specimens, base=None):
    return check_specimens(specimens, base).findings


def blamed(findings):
    return {(finding.specimen, finding.name.upper()) for finding in findings}


@pytest.mark.parametrize("count", [3, 12])
def test_sound_specimens_pass_in_any_pose_hand_and_scale(count):
    specimens = worms(count)
    specimens[1] = specimens[1].replace(centres=specimens[1].centres * (-0.1, 0.1, 0.1))
    specimens[2] = specimens[2].take(np.arange(300))
    assert check_labels(specimens) == []


@pytest.mark.parametrize("count", [3, 12])
def test_exchanged_names_are_found_and_only_they_are_cleared(count):
    specimens = worms(count)
    specimens[1] = exchanged(specimens[1], ("ADAL", "PVT"))
    findings = check_labels(specimens)
    assert blamed(findings) == {(1, "ADAL"), (1, "PVT")}
    cleared = np.isnan(check_specimens(specimens).centres[..., 0])
    assert cleared.sum(axis=1).tolist() == [0, 2] + [0] * (count - 2)


@pytest.mark.parametrize(("count", "usable"), [(4, 4), (12, 11)])
def test_a_mislabelled_specimen_is_dropped_only_if_there_are_plenty(count, usable):
    specimens = worms(count)
    specimens[2] = exchanged(specimens[2], ("ADAL", "PVT"), ("ALA", "PLML"))
    findings = check_labels(specimens)
    assert (2, "") in blamed(findings)
    assert len(check_specimens(specimens).usable) == usable


def test_shuffled_names_and_a_copy_are_left_out_even_if_first():
    specimens = worms(5)
    specimens[0] = specimens[0].replace(names=np.roll(specimens[0].names, 1))
    assert blamed(check_labels([*specimens, specimens[3]])) == {(0, ""), (5, "")}


def test_a_misspelt_name_is_found_with_the_name_that_was_meant():
    specimens = worms(4)
    specimens[3] = renamed(specimens[3], {"ADAL": "ADLA"})
    [finding] = check_labels(specimens)
    assert (finding.specimen, finding.name) == (3, "ADLA")
    assert finding.problem.endswith("ADAL")


def test_a_single_specimen_is_compared_with_the_atlas_that_it_is_to_adapt():
    [worm] = worms(1)
    assert check_labels([worm], Atlas.builtin()) == []
    shuffled = worm.replace(names=np.roll(worm.names, 1))
    with pytest.raises(InputError, match="Specimen 1: as a whole it does not fit the atlas"):
        Atlas.builtin().adapted([shuffled])


def test_a_copy_is_known_though_rounded_reordered_and_misspelt():
    specimens = worms(4)
    copy = renamed(specimens[1], {"ADAL": "ADLA"}).take(np.arange(500)[::-1])
    training = check_specimens([*specimens, copy.replace(centres=copy.centres.round(1))])
    assert [finding.problem for finding in training.findings] == ["it is a copy of Specimen 2"]
    assert training.without([4]).usable == [0, 2, 3]


@pytest.mark.parametrize(
    ("folder", "wrong"),
    [
        ("l1-tables/dev", ["T08G5.7_RW11640_20140403_0001", "sbp-1_XIL0201_20140326_0002"]),
        ("embryo-tables", ["20241009_JIM767_25_L5", "20241107_JIM767_25_L3"]),
    ],
)
def test_the_real_specimens_known_to_be_wrong_are_found_and_no_others(real_data, folder, wrong):
    paths = sorted((real_data / folder).iterdir())
    findings = check_labels([read_nuclei(path) for path in paths])
    found = [paths[finding.specimen].name for finding in findings if not finding.name]
    assert [name[: len(start)] for name, start in zip(found, wrong, strict=True)] == wrong


def test_a_pair_that_most_specimens_have_the_wrong_way_round_is_learned_as_its_mirror_pair():
    specimens = worms(20)
    mixed = [exchanged(worm, ("ASHL", "AIBL")) for worm in specimens[:12]] + specimens[12:]
    training = check_specimens(mixed)
    [convention] = [c for c in training.conventions if "ASHL" in c.names]
    assert set(convention.names) == {"ASHL", "AIBL"}
    assert convention.exchanged == tuple(range(12))
    assert not training.findings
    np.testing.assert_array_equal(training.rows, check_specimens(specimens).rows)


def test_a_pair_without_mirror_images_is_learned_as_most_specimens_have_it():
    rng = np.random.default_rng(0)
    body, names = rng.random((60, 3)) * [30, 40, 60], [f"n{number}" for number in range(60)]
    body[1], body[3] = body[0] + [0, 0, 4], body[2]
    centres = body + rng.normal(0, 0.6, (20, 60, 3))
    centres[:5, [0, 1]] = centres[:5, [1, 0]]
    # These two really lie in either order, and always pass each other on the same side.
    centres[:, 3] += np.outer(np.tile([1, -1], 10), [0, 0, 6]) + np.array([0, 2, 0])
    [found] = check_specimens([Nuclei.at(own, names=names) for own in centres]).conventions
    assert (found.names, found.exchanged) == (("n0", "n1"), (0, 1, 2, 3, 4))
