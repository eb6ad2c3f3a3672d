import dataclasses

import numpy as np
import pytest

import nucleonym as nn
from nucleonym import InputError
from nucleonym.review import NameTakenError, Review, State, load_project, save_project
from nucleonym.review.model import solved


def state(review, id):
    return review.now.states[review.now.row(id)]


def test_a_name_in_any_case_is_taken_from_its_automatic_owner(review):
    name = review.now.names[2]
    review.rename(1, f" {name.swapcase()} ")
    assert review.now.owners[name] == 1
    assert state(review, 1) == State.CHANGED
    assert not review.now.pinned(2)
    assert review.now.knock_on[2] == name


def test_a_pinned_name_is_taken_only_by_force_or_by_a_swap(review):
    first, second = review.now.names[1], review.now.names[2]
    review.confirm(2)
    assert state(review, 2) == State.CONFIRMED
    with pytest.raises(NameTakenError, match="nucleus 2"):
        review.rename(1, second)
    review.swap(1, 2)
    assert (review.now.names[1], review.now.names[2]) == (second, first)
    review.rename(1, first, force=True)
    assert not review.now.pinned(2)


def test_an_unknown_name_changes_nothing(review):
    with pytest.raises(InputError, match="no name 'nope'"):
        review.rename(1, "nope")
    assert not review.can_undo


def test_one_fix_mends_a_shifted_chain(annotation, tail):
    nuclei = annotation.nuclei
    chain = np.argsort(np.linalg.norm(nuclei.physical - nuclei.physical[0], axis=1))[:5]
    names = nuclei.names.copy()
    names[chain] = np.roll(names[chain], 1)
    review = Review(dataclasses.replace(annotation, nuclei=nuclei.replace(names=names)))
    review.rename(1, tail.nuclei.names[0])
    assert list(review.now.nuclei.names[chain]) == list(tail.nuclei.names[chain])
    assert set(review.now.knock_on) >= set(nuclei.ids[chain[1:]].tolist())


def test_a_cleared_name_stays_clear_until_it_is_unpinned(review):
    name = review.now.names[1]
    review.rename(1, "")
    assert state(review, 1) == State.UNNAMED
    review.unpin(1)
    assert review.now.names[1] == name


def test_an_absent_cell_is_given_to_none_and_is_not_missing(review):
    name = review.now.names[1]
    review.mark_absent(name.lower())
    assert name not in (*review.now.owners, *review.now.annotation.missing)
    review.mark_absent(name, absent=False)
    assert name in review.now.owners


def test_a_rejected_blob_stays_in_view_but_is_left_out_of_the_result(review):
    review.reject(1)
    assert state(review, 1) == State.REJECTED
    assert 1 not in review.annotation.nuclei.ids
    assert 1 not in review.annotation.labels


def test_confirming_one_of_a_doubtful_pair_settles_the_other_before_any_solving(annotation):
    confidence, alternatives = np.ones(48), np.full((48, 4), "", object)
    chances = np.zeros((48, 4))
    confidence[:2], chances[:2, 0], alternatives[:2, 0] = 0.6, 0.4, annotation.nuclei.names[[1, 0]]
    doubts = {"alternatives": alternatives, "alternative_probabilities": chances}
    review = Review(dataclasses.replace(annotation, confidence=confidence, **doubts))
    review.solves_at_once = False
    assert review.now.expected_errors == pytest.approx(0.8)
    review.confirm(1)
    assert review.now.expected_errors == pytest.approx(0)


def test_a_solution_that_comes_after_the_next_edit_is_dropped(review):
    review.solves_at_once = False
    review.confirm(1)
    late = solved(review.now)
    review.confirm(2)
    review.accept(late)
    assert review.now.pinned(2)
    review.accept(solved(review.now))
    assert review.now.solved
    review.undo()
    review.undo()
    assert not review.can_undo


@pytest.fixture(scope="module")
def head():
    atlas = nn.Atlas.builtin("adult-head")
    return nn.annotate_points(atlas.sample(np.random.default_rng(0)), atlas=atlas)


def test_exchanging_left_and_right_is_one_edit_that_lasts(head, tmp_path):
    review = Review(head)
    left = {id: name for id, name in review.now.names.items() if name in ("AVAL", "RMDL", "ASHL")}
    confirmed, typed = list(left)[:2]
    review.confirm(confirmed)
    review.rename(typed, left[typed][:-1] + "R")
    before = review.now
    review.choose_sides(exchange=True)
    save_project(review, tmp_path / "head.nucleonym")
    reopened = load_project(tmp_path / "head.nucleonym")
    reopened.rerun(Review(head))
    for now in (review.now, reopened.now):
        assert now.annotation.mirrored != head.mirrored
        assert now.annotation.handedness_note == ""
        assert all(now.names[id] == name[:-1] + "R" for id, name in left.items())
    review.undo()
    assert review.now is before


def test_two_exchanges_cancel_before_the_first_is_solved(head):
    review = Review(head)
    review.solves_at_once = False
    review.choose_sides(exchange=True)
    assert review.frozen().annotation.mirrored != head.mirrored
    review.choose_sides(exchange=True)
    assert review.frozen().annotation.mirrored == head.mirrored


def test_keeping_left_and_right_is_unsaved_work(head):
    review = Review(head)
    review.choose_sides(exchange=False)
    assert (review.unsaved, review.annotation.mirrored) == (True, head.mirrored)
    assert review.annotation.mirrored_probability == head.mirrored


def test_releasing_the_only_pin_of_a_table_is_unsaved_work(head):
    pinned = head.nuclei.replace(pinned=head.nuclei.ids == 1)
    review = Review(dataclasses.replace(head, nuclei=pinned))
    review.unpin(1)
    assert review.unsaved
