import dataclasses

import numpy as np

from nucleonym.review import Review, Selection, State, least_confident_first
from nucleonym.review.listing import Filter, entries
from nucleonym.review.queue import choices


def ranked(annotation):
    review = Review(dataclasses.replace(annotation, confidence=np.linspace(1, 0.1, 48)))
    review.solves_at_once = False
    return review


def test_the_queue_skips_what_was_seen_and_comes_back_to_it(annotation):
    review = ranked(annotation)
    selection, seen = Selection(review), []
    for _ in range(49):
        selection.next()
        seen.append(selection.item)
    assert seen == [*range(48, 0, -1), 48]
    selection.back()
    assert selection.item == 1


def test_the_queue_leaves_out_pins_and_holds_missing_names(annotation):
    review = ranked(annotation)
    review.confirm(48)
    name = review.now.names[1]
    review.delete(1)
    queue = least_confident_first(review.now)
    assert 48 not in queue
    assert queue[0] == 47
    assert name in queue


def test_a_selected_name_follows_to_the_nucleus_that_gets_it(review):
    name, centre = review.now.names[1], review.now.position(1)
    selection = Selection(review)
    selection.select(name)
    assert selection.item == 1
    review.delete(1)
    assert selection.item is None
    review.mark_absent(name)
    selection.select(name)
    assert selection.item == name
    new = review.add(centre, name)
    assert selection.item == new


def test_alternatives_are_ranked_and_never_pinned_to_another(review):
    first = choices(review.now, 1)[0].name
    review.confirm(review.now.owners[first])
    offered = choices(review.now, 1)
    assert len(offered) == 4
    assert not {first, review.now.names[1]} & {choice.name for choice in offered}
    chances = [choice.probability for choice in offered]
    assert chances == sorted(chances, reverse=True)


def test_filters_combine(annotation):
    review = ranked(annotation)
    review.confirm(review.now.owners["PHAL"])

    def listed(**choices):
        return set(entries(review.now)["name"][Filter(**choices).passes(review.now)])

    assert listed(text="pha, phb") == {"PHAL", "PHAR", "PHBL", "PHBR"}
    assert listed(text="pha", state=State.AUTOMATIC, tissue="neuron") == {"PHAR"}
    assert listed(text="pha", tissue="glia") == set()
    assert listed(confidence=0.1) == {review.now.names[48]}
