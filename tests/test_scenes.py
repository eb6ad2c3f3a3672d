import numpy as np
import pytest

import nucleonym as nn
from nucleonym.pipeline import annotate_one_more, annotate_scene

ROW = np.array([0, 400, 0])


@pytest.fixture(scope="module")
def worms():
    rng = np.random.default_rng(1)
    return [nn.Atlas.builtin().sample(rng) for _ in range(4)]


def field(*worms, shift=0):
    """The worms in rows, from the top down."""
    centres = np.vstack([worm + row * ROW + shift for row, worm in enumerate(worms)])
    return nn.Specimen(nuclei=nn.Nuclei.at(centres))


def numbers_from_the_top(scene):
    in_rows = sorted(scene.animals, key=lambda animal: animal.nuclei.centres[:, 1].mean())
    return [animal.source.animal for animal in in_rows]


@pytest.fixture(scope="module")
def first(worms):
    return annotate_scene(field(*worms[:3]))


def test_an_animal_keeps_its_number_and_a_new_one_takes_none_that_was_used(worms, first):
    assert numbers_from_the_top(first) == [1, 2, 3]
    without_top = annotate_scene(field(worms[1], worms[2]), earlier=first.known)
    assert numbers_from_the_top(without_top) == [2, 3]
    alone = annotate_scene(field(worms[1], shift=17.3), earlier=without_top.known)
    assert numbers_from_the_top(alone) == [2]
    mixed = annotate_scene(field(worms[3], worms[0]), earlier=alone.known)
    assert numbers_from_the_top(mixed) == [4, 1]
    assert [known.number for known in mixed.known] == [1, 2, 3, 4]


def test_the_neighbours_of_one_reopened_animal_keep_their_numbers(worms, first):
    again = annotate_scene(field(*worms[:3]), earlier=[first.known[1]])
    assert numbers_from_the_top(again) == [1, 2, 3]


def test_a_lone_animal_stays_without_a_number(worms):
    alone = annotate_scene(field(worms[0]))
    assert numbers_from_the_top(annotate_scene(field(worms[1]), earlier=alone.known)) == [None]
    joined = annotate_scene(field(worms[1], worms[0]), earlier=alone.known)
    assert numbers_from_the_top(joined) == [2, None]


def test_a_given_midline_stays_with_its_animal_and_goes_to_no_other(worms, first):
    line = first.animals[1].midline[::10]
    drawn = annotate_one_more(field(*worms[:3]), line, earlier=first.known)
    assert numbers_from_the_top(drawn) == [2]

    again = annotate_scene(field(*worms[:3]), earlier=drawn.known)
    assert [animal.given_midline is not None for animal in again.animals] == [False, True, False]
    moved_up = annotate_scene(field(worms[1], worms[2]), earlier=drawn.known)
    assert numbers_from_the_top(moved_up) == [2, 3]
    assert moved_up.animals[1].given_midline is None
    assert "was not used" in moved_up.animals[0].notes[-1]


def test_a_refused_scene_gives_its_nuclei_unless_it_had_names(first):
    cloud = field(np.random.default_rng(0).uniform(0, 100, (60, 3)))
    refused = annotate_scene(cloud)
    [unnamed] = refused.results
    assert isinstance(refused.refusal, nn.PoorFitError)
    assert (len(unnamed.nuclei), unnamed.fitted, refused.animals) == (60, False, ())

    replaced = annotate_scene(cloud, earlier=first.known)
    assert (replaced.results, replaced.known) == ((), first.known)
    assert isinstance(replaced.refusal, nn.PoorFitError)
