"""Random edits, undos, saves and reopenings, checked against a plain list of states."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nucleonym import InputError
from nucleonym.review import Review, load_project, save_project
from nucleonym.specimen import Specimen

EDITS = ["confirm", "rename", "clear", "swap", "unpin", "reject", "absent", "add", "delete"]
EDITS += ["move", "merge", "split", "paint", "rerun"]
gestures = st.tuples(
    st.sampled_from([*EDITS, "undo", "undo", "redo", "redo", "reopen"]),
    st.integers(0, 7),
    st.integers(0, 7),
)


def edit(review, kind, first, second, annotation):
    """Make an edit. Returns the pins that it sets, and the ids whose pins it may undo."""
    now = review.now
    id, other = (int(now.nuclei.ids[row]) for row in (first, second))
    name, place = annotation.atlas.names[second], now.position(id) + np.array([0, 3, second - 4])
    if kind in ("confirm", "clear", "reject", "unpin", "split", "delete"):
        review.rename(id, "") if kind == "clear" else getattr(review, kind)(id)
        pins = {"confirm": {id: now.names[id]}, "clear": {id: ""}, "reject": {id: ""}}
        return pins.get(kind, {}), {id} if kind in ("unpin", "delete") else set()
    if kind == "rename":
        review.rename(id, name.lower())
        return {id: name}, set()
    if kind == "swap":
        review.swap(id, other)
        return {id: now.names[other], other: now.names[id]}, set()
    if kind == "absent":
        review.mark_absent(name)
        return {}, {now.owners.get(name)}
    if kind == "merge":
        review.merge(id, other)
        return {}, {other} if now.names[id] else {id, other}
    if kind == "paint":
        labels = now.masks.to_array()
        labels[tuple(slice(at, at + 2) for at in now.position(other).astype(int))] = id
        review.take_labels(labels)
    elif kind == "add":
        review.add(place)
    elif kind == "move":
        review.move(id, place)
    else:
        review.rerun(Review(annotation))
    return {}, set()


def pins_of(now):
    return {id: name for id, name in now.names.items() if now.pinned(id)}


@settings(max_examples=20)
@given(st.lists(gestures, min_size=8, max_size=16))
def test_names_stay_unique_pins_hold_and_states_return(annotation, tail, fingerprint, sequence):
    review = Review(annotation, Specimen((tail.image,)))
    states, cursor = [fingerprint(review)], 0
    for kind, first, second in sequence:
        before = review.now
        if kind == "undo":
            review.undo()
            cursor = max(cursor - 1, 0)
        elif kind == "redo":
            review.redo()
            cursor = min(cursor + 1, len(states) - 1)
        elif kind == "reopen":
            with tempfile.TemporaryDirectory() as folder:
                save_project(review, Path(folder, "worm.nucleonym"))
                review = load_project(Path(folder, "worm.nucleonym"))
            review.specimen, states, cursor = Specimen((tail.image,)), [states[cursor]], 0
        else:
            with suppress(InputError):
                new, released = edit(review, kind, first, second, annotation)
                kept = {id: name for id, name in pins_of(before).items() if id not in released}
                assert (kept | new).items() <= pins_of(review.now).items()
            if review.now is not before:
                cursor += 1
                states[cursor:] = [fingerprint(review)]
        now = review.now
        assert fingerprint(review) == states[cursor]
        assert len(now.owners) == np.count_nonzero(now.nuclei.names != "")
        assert not now.annotation.absent & now.owners.keys()
        assert sorted(now.masks.runs) == sorted(now.nuclei.ids)
    for state in reversed(states[:cursor]):
        review.undo()
        assert fingerprint(review) == state
