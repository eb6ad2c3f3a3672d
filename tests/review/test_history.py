from nucleonym.review import History


def test_undo_and_redo_walk_the_states_and_stop_at_the_ends():
    history = History("a")
    history.push("b")
    history.push("c")
    assert [history.undo() for _ in range(3)] == ["b", "a", "a"]
    assert not history.can_undo
    assert [history.redo() for _ in range(3)] == ["b", "c", "c"]
    assert not history.can_redo


def test_a_new_step_drops_what_could_be_redone():
    history = History("a")
    history.push("b")
    history.undo()
    history.push("c")
    assert not history.can_redo
    assert history.undo() == "a"
